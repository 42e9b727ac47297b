---
- name: Tune memory management
  ccx.epyc.tune:
    role: memory

- name: Report a pending reboot, and reboot if asked
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: conclude
