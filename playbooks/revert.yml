---
- name: Put back what was there before the first run
  hosts: "{{ epyc_hosts | default('all') }}"
  gather_facts: false
  become: "{{ epyc_sysroot | default('/', true) == '/' }}"
  tasks:
    - name: Revert
      ccx.epyc.revert:
      register: __epyc_revert

    - name: Say whether the host needs a reboot
      ansible.builtin.set_fact:
        epyc_reboot_required: "{{ __epyc_revert.reboot_required }}"

    - name: Show what waits for a reboot
      ansible.builtin.debug:
        msg: "{{ __epyc_revert.pending if epyc_reboot_required else 'No reboot is needed.' }}"
