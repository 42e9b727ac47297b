---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_from_mask
  short_description: Read a hex CPU mask
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Turns a mask as the kernel or C(taskset) prints it into a kernel list.
  options:
    _input:
      description:
        - Hex digits, with or without C(0x) and commas between groups of 32 bits.
        - Quote it. A number is refused, since YAML reads V(10), V(010) and V(0x10) in three different bases.
      type: str
      required: true

EXAMPLES: |
  - name: Read an IRQ's affinity
    ansible.builtin.debug:
      msg: "{{ '00000001,0000000f' | ccx.epyc.cpu_from_mask }}"
    # => 0-3,32

RETURN:
  _value:
    description: The CPUs, as a kernel list.
    type: str
