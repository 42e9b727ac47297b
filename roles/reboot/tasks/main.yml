---
# Our playbooks and roles pass the action's arguments in __epyc_reboot.
- name: See whether a reboot is needed and allowed
  ccx.epyc.reboot:
    step: check
    mode: "{{ __epyc_reboot.mode | default(omit) }}"
    asked: "{{ __epyc_reboot.asked | default(omit) }}"
    reasons: "{{ __epyc_reboot.reasons | default(omit) }}"
  register: __epyc_reboot_check

- name: Drain
  ansible.builtin.include_tasks: "{{ __epyc_reboot_check.hooks.drain }}"
  when: __epyc_reboot_check.due and 'drain' in __epyc_reboot_check.hooks

- name: Reboot and verify
  ccx.epyc.reboot:
    mode: "{{ __epyc_reboot.mode | default(omit) }}"
    asked: "{{ __epyc_reboot.asked | default(omit) }}"
    reasons: "{{ __epyc_reboot.reasons | default(omit) }}"
  register: __epyc_reboot_done
  when: __epyc_reboot_check.due

- name: Undrain
  ansible.builtin.include_tasks: "{{ __epyc_reboot_check.hooks.undrain }}"
  when: __epyc_reboot_check.due and 'undrain' in __epyc_reboot_check.hooks and __epyc_reboot_done is succeeded

- name: Say whether the host still needs a reboot
  ansible.builtin.set_fact:
    epyc_reboot_required: >-
      {{ ansible_facts.epyc.state.pending | length > 0
         or (not __epyc_reboot_check.due and __epyc_reboot_check.reasons | length > 0) }}
