---
- name: Tune each host for its profile
  hosts: "{{ epyc_hosts | default('all') }}"
  gather_facts: false
  become: "{{ epyc_sysroot | default('/', true) == '/' }}"
  vars:
    __epyc_site: true
  tasks:
    - name: Plan, so that every refusal comes before the first write
      ansible.builtin.import_role:
        name: ccx.epyc.plan
        rolespec_validate: false
      tags: always

    - name: Kernel command line
      ansible.builtin.import_role:
        name: ccx.epyc.kernel_cmdline
        rolespec_validate: false
      tags: kernel_cmdline

    - name: Memory
      ansible.builtin.import_role:
        name: ccx.epyc.memory
        rolespec_validate: false
      tags: memory

    - name: Frequency and idle states
      ansible.builtin.import_role:
        name: ccx.epyc.cpupower
        rolespec_validate: false
      tags: cpupower

    - name: Interrupts
      ansible.builtin.import_role:
        name: ccx.epyc.irq_affinity
        rolespec_validate: false
      tags: irq_affinity

    - name: Reserved cores
      ansible.builtin.import_role:
        name: ccx.epyc.reserved_cores
        rolespec_validate: false
      tags: reserved_cores

    - name: Launch settings and bound services
      ansible.builtin.import_role:
        name: ccx.epyc.workloads
        rolespec_validate: false
      tags: workloads
