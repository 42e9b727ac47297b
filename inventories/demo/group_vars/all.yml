---
demo_dir: "{{ inventory_dir }}/../../.cache/demo"

ansible_connection: local
ansible_pipelining: true
ansible_python_interpreter: "{{ ansible_playbook_python }}"
epyc_sysroot: "{{ demo_dir }}/hosts/{{ inventory_hostname }}"
epyc_report_dir: "{{ demo_dir }}/report"
