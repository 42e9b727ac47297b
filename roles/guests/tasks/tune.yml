---
- name: Place and tune the guests
  ccx.epyc.tune:
    role: guests
  register: __epyc_tune

- name: List the guests that run without their tuning
  ansible.builtin.set_fact:
    guests_to_restart: >-
      {{ __epyc_tune.outcomes | selectattr('code', 'eq', 'needs_restart')
         | map(attribute='item') | map('regex_replace', '^guest ', '') | list }}
