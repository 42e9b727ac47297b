---
- name: Report a pending reboot
  ansible.builtin.import_tasks: flag.yml

- name: Reboot if asked
  ansible.builtin.include_tasks: main.yml
  vars:
    __epyc_reboot:
      mode: after_role
      asked: "{{ __epyc_tune.reboot.asked }}"
  when: __epyc_tune.reboot.due
