---
- name: Keep new jobs off the node
  ansible.builtin.command:
    argv:
      - scontrol
      - update
      - NodeName={{ slurm_node | default(inventory_hostname_short) }}
      - State=DRAIN
      - Reason=Reboot by ccx.epyc
  changed_when: true

- name: Wait for its jobs to end, for up to a day
  ansible.builtin.command:
    argv: [squeue, --noheader, --all, "--nodelist={{ slurm_node | default(inventory_hostname_short) }}", --format=%i]
  register: __epyc_jobs
  changed_when: false
  until: __epyc_jobs.rc == 0 and not __epyc_jobs.stdout
  retries: 2880
  delay: 30
