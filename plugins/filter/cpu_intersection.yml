---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_intersection
  short_description: Find the CPUs that sets share
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Gives the CPUs that are in every one of the sets.
  extends_documentation_fragment:
    - ccx.epyc.cpu_set
  positional: _others
  options:
    _others:
      description: The sets to compare with. Each is an argument of its own, in any form that the input takes.
      type: list
      elements: raw

EXAMPLES: |
  - name: Keep the part of a set that lies on one node
    ansible.builtin.debug:
      msg: "{{ '4-63' | ccx.epyc.cpu_intersection('0-15,32-47') }}"
    # => 4-15,32-47

RETURN:
  _value:
    description: The shared CPUs, as a kernel list.
    type: str
