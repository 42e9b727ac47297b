---
- name: Start an unprivileged container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Build the image
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tools.testhosts, container-image]
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      register: image
      changed_when: "'Building' in image.stderr"

    # crun refuses hybrid cgroup layouts, and podman's default limits are more than some sandboxes grant.
    - name: Run the container
      ansible.builtin.command: >-
        podman --runtime runc run --detach --name {{ item.name }} --network none --systemd=false
        --ulimit nofile=4096:4096 --ulimit nproc=4096:4096 {{ image.stdout }} sleep infinity
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
