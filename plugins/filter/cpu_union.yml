---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_union
  short_description: Join CPU sets
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Gives the CPUs that are in any of the sets.
  extends_documentation_fragment:
    - ccx.epyc.cpu_set
  positional: _others
  options:
    _others:
      description: The sets to add. Each is an argument of its own, in any form that the input takes.
      type: list
      elements: raw

EXAMPLES: |
  - name: Add two sets to one
    ansible.builtin.debug:
      msg: "{{ '0-3' | ccx.epyc.cpu_union('4-7', 16) }}"
    # => 0-7,16

RETURN:
  _value:
    description: The union, as a kernel list.
    type: str
