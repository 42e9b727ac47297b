---
- name: Place and tune the guests
  ccx.epyc.tune:
    role: guests
  register: guests_result

- name: List the guests that run without their tuning
  ansible.builtin.set_fact:
    guests_to_restart: >-
      {{ guests_result.outcomes | selectattr('found', 'eq', 'needs a restart')
         | map(attribute='item') | map('regex_replace', '^guest ', '') | list }}
