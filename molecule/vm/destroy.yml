---
- name: Discard the guest
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Power off
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tools.testhosts, down, --name, "{{ item.name }}"]
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
