---
- name: Stage BIOS settings
  ccx.epyc.bios:
  register: __epyc_bios

- name: Show the BIOS settings
  ansible.builtin.debug:
    msg: "{{ __epyc_bios.summary }}"

- name: Say whether the host needs a reboot
  ansible.builtin.set_fact:
    epyc_reboot_required: "{{ __epyc_bios.reboot_required or epyc_reboot_required | default(false) | bool }}"
