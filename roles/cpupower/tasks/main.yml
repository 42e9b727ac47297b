---
- name: Set frequency and idle states
  ccx.epyc.tune:
    role: cpupower

- name: Report a pending reboot, and reboot if asked
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: conclude
