---
- name: List the running domains that would not survive being stopped
  ansible.builtin.command: virsh --connect qemu:///system list --transient --name
  register: __epyc_transient
  changed_when: false
  failed_when: __epyc_transient.rc != 0 or __epyc_transient.stdout | trim | length > 0

- name: List the running domains
  ansible.builtin.command: virsh --connect qemu:///system list --uuid
  register: __epyc_domains
  changed_when: false

- name: Save each one to disk
  ansible.builtin.command:
    argv: [virsh, --connect, "qemu:///system", managedsave, "{{ item }}"]
  loop: "{{ __epyc_domains.stdout.split() }}"
  changed_when: true
