---
- name: Say whether the host needs a reboot
  ansible.builtin.set_fact:
    epyc_reboot_required: "{{ ansible_facts.epyc.state.pending | length > 0 }}"

- name: Reboot if asked
  ansible.builtin.include_tasks: main.yml
  vars:
    __epyc_reboot_asked: "{{ ansible_facts.epyc_reboot_request.asked }}"
  when: __epyc_site is not defined and ansible_facts.epyc_reboot_request.due | default(false)
