---
- name: Install launch settings and bind services
  ccx.epyc.tune:
    role: workloads
  register: __epyc_tune
