---
- name: Stage BIOS settings on each host's BMC
  hosts: "{{ epyc_hosts | default('all') }}"
  gather_facts: false
  become: false
  vars:
    __epyc_playbook: bios
  tasks:
    - name: BIOS
      ansible.builtin.import_role:
        name: ccx.epyc.bios
        rolespec_validate: false
