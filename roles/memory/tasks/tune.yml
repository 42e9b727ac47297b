---
- name: Tune memory management
  ccx.epyc.tune:
    role: memory
  register: __epyc_tune
