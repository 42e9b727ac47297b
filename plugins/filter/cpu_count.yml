---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_count
  short_description: Count the CPUs of a set
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Counts hardware threads. A CPU named twice counts once.
  extends_documentation_fragment:
    - ccx.epyc.cpu_set

EXAMPLES: |
  - name: Count a CCX's threads
    ansible.builtin.debug:
      msg: "{{ '0-3,128-131' | ccx.epyc.cpu_count }}"
    # => 8

RETURN:
  _value:
    description: The number of CPUs.
    type: int
