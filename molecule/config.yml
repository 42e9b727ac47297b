---
# Shared by every scenario.
prerun: false
dependency:
  enabled: false
driver:
  name: default
  options:
    managed: false
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
      inject_facts_as_vars: false
      internal_poll_interval: 0.05
      interpreter_python: /usr/bin/python3
    connection:
      pipelining: true
verifier:
  name: testinfra
  options:
    v: true
