---
- name: List the saved domains that did not start by themselves
  ansible.builtin.command: virsh --connect qemu:///system list --inactive --with-managed-save --uuid
  register: __epyc_domains
  changed_when: false

- name: Resume each one
  ansible.builtin.command:
    argv: [virsh, --connect, "qemu:///system", start, "{{ item }}"]
  loop: "{{ __epyc_domains.stdout.split() }}"
  changed_when: true
