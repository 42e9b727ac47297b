---
platforms:
  - name: molecule
driver:
  options:
    ansible_connection_options:
      ansible_connection: ssh
      ansible_ssh_common_args: -F "${MOLECULE_PROJECT_DIRECTORY}/.cache/guests/molecule/ssh_config"
      ansible_ssh_timeout: "60"
provisioner:
  inventory:
    group_vars:
      all:
        epyc_profile: virtualization
        epyc_hugepages:
          - {size: 2M, nodes: {0: 16, 1: 48}}
        # The rest takes effect at once; this needs the reboot.
        epyc_kernel_args: [loglevel=6]
ansible:
  playbooks:
    # Without a default, molecule skips the side effects that are named below.
    side_effect: reboot.yml
scenario:
  test_sequence:
    - destroy
    - create
    - converge
    - side_effect reboot.yml
    - verify tests/tuned
    - idempotence
    - side_effect check.yml
    - side_effect revert.yml
    - verify tests/reverted
    - destroy
