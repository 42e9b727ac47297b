---
platforms:
  - name: ccx-epyc-molecule
driver:
  options:
    ansible_connection_options:
      ansible_connection: containers.podman.podman
ansible:
  playbooks:
    side_effect: foreign.yml
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - check
    - verify tests/checked
    - side_effect
    - verify tests/foreign
    - converge
    - idempotence
    - verify tests/tuned
    - destroy
