---
- name: Drain
  ansible.builtin.include_tasks: "{{ __epyc_reboot_check.hooks.drain }}"
  when:
    - "'drain' in __epyc_reboot_check.hooks"
    - __epyc_reboot_check.drain_first or 'resume' in __epyc_reboot_done

- name: Reboot and verify
  ccx.epyc.reboot:
    mode: "{{ __epyc_reboot.mode | default(omit) }}"
    asked: "{{ __epyc_reboot.asked | default(omit) }}"
    reasons: "{{ __epyc_reboot.reasons | default(omit) }}"
    drained: "{{ __epyc_reboot_check.drain_first or 'resume' in __epyc_reboot_done }}"
    resume: "{{ __epyc_reboot_done.resume | default(omit) }}"
  register: __epyc_reboot_done

- name: Drain again, for a further reboot
  ansible.builtin.include_tasks: turn.yml
  when: "'resume' in __epyc_reboot_done"
