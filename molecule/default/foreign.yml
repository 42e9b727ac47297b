---
- name: Use one role alone, as someone else's play would
  hosts: all
  gather_facts: false
  roles:
    - role: ccx.epyc.kernel_cmdline
      epyc_thp: madvise

- name: Use it again from another play, with another setting
  hosts: all
  gather_facts: false
  tasks:
    - name: Add an argument
      ansible.builtin.include_role:
        name: ccx.epyc.kernel_cmdline
      vars:
        epyc_kernel_args: [loglevel=5]
