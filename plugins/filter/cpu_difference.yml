---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_difference
  short_description: Take CPUs out of a set
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Gives the CPUs of the input that are in none of the other sets.
  extends_documentation_fragment:
    - ccx.epyc.cpu_set
  positional: _others
  options:
    _others:
      description: The sets to take away. Each is an argument of its own, in any form that the input takes.
      type: list
      elements: raw

EXAMPLES: |
  - name: Leave out one core
    ansible.builtin.debug:
      msg: "{{ '0-15' | ccx.epyc.cpu_difference('0,8') }}"
    # => 1-7,9-15

RETURN:
  _value:
    description: The remaining CPUs, as a kernel list.
    type: str
