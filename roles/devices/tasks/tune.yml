---
- name: Set NICs, disks and PCI functions
  ccx.epyc.tune:
    role: devices
  register: __epyc_tune
