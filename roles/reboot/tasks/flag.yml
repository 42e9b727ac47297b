---
- name: Say whether the host needs a reboot
  ansible.builtin.set_fact:
    epyc_reboot_required: "{{ __epyc_tune.reboot_required }}"
