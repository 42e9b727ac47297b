---
- name: Tune
  ansible.builtin.import_tasks: tune.yml

- name: Report a pending reboot
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: flag
