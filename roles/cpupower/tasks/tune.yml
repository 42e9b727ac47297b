---
- name: Set frequency and idle states
  ccx.epyc.tune:
    role: cpupower
  register: __epyc_tune
