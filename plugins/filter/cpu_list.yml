---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_list
  short_description: Write a CPU set as a kernel list
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Sorts and merges the CPUs into the notation of C(isolcpus=), C(taskset -c) and systemd's C(AllowedCPUs=).
  extends_documentation_fragment:
    - ccx.epyc.cpu_set

EXAMPLES: |
  - name: Tidy a typed set
    ansible.builtin.debug:
      msg: "{{ '3, 0-2 8' | ccx.epyc.cpu_list }}"
    # => 0-3,8

  - name: Join the CPUs of several CCXs
    ansible.builtin.debug:
      msg: "{{ ['0-3,128-131', '4-7,132-135'] | ccx.epyc.cpu_list }}"
    # => 0-7,128-135

  - name: Write N out in full
    ansible.builtin.debug:
      msg: "{{ '4-N' | ccx.epyc.cpu_list(last=63) }}"
    # => 4-63

RETURN:
  _value:
    description: The list, such as V(0-3,128-131). It is empty for no CPUs.
    type: str
