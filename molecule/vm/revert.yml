---
- name: Undo the tuning
  ansible.builtin.import_playbook: ccx.epyc.revert
