---
- name: Tune the host
  ansible.builtin.import_playbook: ccx.epyc.site

- name: Compare the flag with the running kernel
  hosts: all
  gather_facts: false
  tasks:
    - name: Read the command line
      ansible.builtin.raw: cat /proc/cmdline
      register: running
      changed_when: false

    - name: A reboot is asked for before the first one, and never after it
      ansible.builtin.assert:
        that: epyc_reboot_required == ("loglevel=6" not in running.stdout.split())
