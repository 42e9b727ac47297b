---
- name: Read which boot the host is in
  ansible.builtin.command: cat /proc/sys/kernel/random/boot_id
  register: __epyc_boot_id
  changed_when: false

- name: Uncordon the node once it is ready, unless someone else cordoned it
  ccx.epyc.drain:
    tool: kubernetes
    step: undrain
    node: "{{ kubernetes_node | default(inventory_hostname) }}"
    boot_id: "{{ __epyc_boot_id.stdout }}"
  delegate_to: localhost
  become: false
  vars:
    # An inventory's value would override the keyword.
    ansible_become: false
