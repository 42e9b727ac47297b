---
- name: Place interrupts
  ccx.epyc.tune:
    role: irq_affinity
  register: __epyc_tune
