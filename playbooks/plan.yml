---
- name: Plan each host, changing none
  hosts: "{{ epyc_hosts | default('all') }}"
  gather_facts: false
  become: "{{ epyc_sysroot | default('/', true) == '/' }}"
  # The fleet's files are written once, after every host.
  strategy: linear
  vars:
    __epyc_playbook: plan
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: ccx.epyc.plan
        rolespec_validate: false
      tags: plan

    - name: Write Slurm's files for the fleet  # noqa: run-once[task]
      ccx.epyc.slurm_files:
      register: __epyc_slurm
      run_once: true
      tags: plan

    - name: Show where they are  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ __epyc_slurm.summary }}"
      run_once: true
      when: __epyc_slurm.summary | length > 0
      tags: plan
