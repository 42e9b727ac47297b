---
- name: Return the node to service, unless someone else took it out
  ccx.epyc.drain:
    tool: slurm
    step: undrain
    node: "{{ slurm_node | default(inventory_hostname_short) }}"
