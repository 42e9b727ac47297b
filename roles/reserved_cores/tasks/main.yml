---
- name: Reserve cores for the host
  ccx.epyc.tune:
    role: reserved_cores

- name: Report a pending reboot, and reboot if asked
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: conclude
