---
- name: Install launch settings and bind services
  ccx.epyc.tune:
    role: workloads

- name: Write the launch settings on the controller, where site has not done so
  ccx.epyc.workload_files:
  when: __epyc_site is not defined
