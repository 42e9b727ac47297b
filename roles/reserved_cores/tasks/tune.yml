---
- name: Reserve cores for the host
  ccx.epyc.tune:
    role: reserved_cores
  register: __epyc_tune
