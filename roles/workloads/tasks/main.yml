---
- name: Tune
  ansible.builtin.import_tasks: tune.yml

- name: Write the launch settings on the controller
  ccx.epyc.workload_files:

- name: Report a pending reboot
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: flag
