---
- name: Return the node to service
  ansible.builtin.command:
    argv: [scontrol, update, "NodeName={{ slurm_node | default(inventory_hostname_short) }}", State=RESUME]
  changed_when: true
