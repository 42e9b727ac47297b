---
- name: Verify the host
  ansible.builtin.import_playbook: ccx.epyc.verify
