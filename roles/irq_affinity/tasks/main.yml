---
- name: Place interrupts
  ccx.epyc.tune:
    role: irq_affinity

- name: Report a pending reboot, and reboot if asked
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: conclude
