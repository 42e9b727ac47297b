---
- name: Reboot through GRUB's default entry
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Reboot, and wait for the boot to finish
      ansible.builtin.reboot:
        reboot_timeout: 900
        test_command: systemctl is-system-running --wait | grep -E 'running|degraded'
