---
- name: Wait until the node is ready
  ansible.builtin.command:
    argv:
      - kubectl
      - wait
      - --for=condition=Ready
      - --timeout=10m
      - node/{{ kubernetes_node | default(inventory_hostname) }}
  delegate_to: localhost
  become: false
  changed_when: false

- name: Uncordon the node
  ansible.builtin.command:
    argv: [kubectl, uncordon, "{{ kubernetes_node | default(inventory_hostname) }}"]
  delegate_to: localhost
  become: false
  changed_when: true
