---
- name: Set the kernel command line
  ccx.epyc.tune:
    role: kernel_cmdline

- name: Report a pending reboot, and reboot if asked
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: conclude
