---
- name: Prepare the container
  hosts: all
  gather_facts: false
  tasks:
    - name: Stop unless the kernel, which is this machine's, is out of reach
      ansible.builtin.command: findmnt --noheadings --options ro --target {{ item }}
      loop: [/sys/kernel/mm, /sys/devices, /proc/sys, /proc/irq]
      changed_when: false

    - name: Let the real update-grub run with no disk to probe
      ansible.builtin.copy:
        src: /opt/grub-probe
        dest: /usr/sbin/grub-probe
        remote_src: true
        mode: "0755"

    - name: Mark the time after which files count as changed
      ansible.builtin.file:
        path: /tmp/prepared
        state: touch
        mode: "0644"
