---
- name: Tune the host
  ansible.builtin.import_playbook: ccx.epyc.site
  vars:
    epyc_profile: virtualization
    # Slices need cgroup v2, which this machine may not have. The guest scenario covers them.
    epyc_confine: services
    epyc_max_cstate: 1
    epyc_kernel_args: ['acpi_osi="Windows 2020"']
