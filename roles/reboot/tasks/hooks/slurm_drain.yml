---
- name: Keep new jobs off the node, and wait for its jobs to end
  ccx.epyc.drain:
    tool: slurm
    step: drain
    node: "{{ slurm_node | default(inventory_hostname_short) }}"
