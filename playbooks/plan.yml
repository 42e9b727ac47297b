---
- name: Plan each host, changing none
  hosts: "{{ epyc_hosts | default('all') }}"
  gather_facts: false
  become: "{{ epyc_sysroot | default('/', true) == '/' }}"
  vars:
    __epyc_playbook: plan
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: ccx.epyc.plan
        rolespec_validate: false
      tags: plan
