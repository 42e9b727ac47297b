---
- name: Tune the host again, this time allowing the reboot
  ansible.builtin.import_playbook: ccx.epyc.site
  vars:
    epyc_reboot: true
