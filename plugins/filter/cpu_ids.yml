---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_ids
  short_description: List the CPU numbers of a set
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Expands a CPU set for loops and for tools that take no ranges.
  extends_documentation_fragment:
    - ccx.epyc.cpu_set

EXAMPLES: |
  - name: Name every CPU
    ansible.builtin.debug:
      msg: "{{ '0-2,8' | ccx.epyc.cpu_ids | join(' ') }}"
    # => 0 1 2 8

RETURN:
  _value:
    description: The CPU numbers in ascending order.
    type: list
    elements: int
