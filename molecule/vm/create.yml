---
- name: Boot a Debian 13 guest with two nodes, SMT and a NIC on node 1
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Build the disk if need be, and wait for the boot
      ansible.builtin.command:
        cmd: >-
          {{ ansible_playbook_python | quote }} -m tools.testhosts up
          --recipe debian13 --machine smt --name {{ item.name | quote }}
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
