---
- name: Cordon the node and evict its pods, with the controller's kubectl
  ansible.builtin.command:
    argv: [kubectl, drain, "{{ kubernetes_node | default(inventory_hostname) }}", --ignore-daemonsets, --timeout=30m]
  delegate_to: localhost
  become: false
  changed_when: true
