---
- name: Boot a guest with two nodes, SMT and a NIC on node 1
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Build the disk if need be, and wait for the boot
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tools.testhosts, up, --machine, smt, --name, "{{ item.name }}"]
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
