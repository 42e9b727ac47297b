---
- name: Tune
  ansible.builtin.import_tasks: tune.yml

- name: Write the launch settings on the controller
  ccx.epyc.workload_files:

- name: Report a pending reboot
  ansible.builtin.import_role:
    name: ccx.epyc.reboot
    tasks_from: flag

- name: Restart kubelet if its new settings wait for that
  ansible.builtin.include_role:
    name: ccx.epyc.reboot
    rolespec_validate: false
  vars:
    __epyc_reboot:
      mode: after_role
      asked: false
  when: __epyc_tune.reboot.restarts
