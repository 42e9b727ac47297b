---
- name: Set the kernel command line
  ccx.epyc.tune:
    role: kernel_cmdline
  register: __epyc_tune
