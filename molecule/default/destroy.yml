---
- name: Remove the container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run podman rm
      ansible.builtin.command: podman --runtime runc rm --force --ignore --time 0 {{ item.name }}
      loop: "{{ molecule_yml.platforms }}"
      register: removed
      changed_when: removed.stdout != ""
