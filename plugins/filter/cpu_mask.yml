---
# SPDX-License-Identifier: GPL-3.0-or-later
DOCUMENTATION:
  name: cpu_mask
  short_description: Write a CPU set as a kernel hex mask
  version_added: 1.0.0
  author: The ccx.epyc maintainers
  description:
    - Gives the notation of C(smp_affinity), C(rps_cpus) and C(xps_cpus),
      which is groups of 32 bits, highest first, without C(0x).
  extends_documentation_fragment:
    - ccx.epyc.cpu_set

EXAMPLES: |
  - name: Mask CPUs on both sides of 32
    ansible.builtin.debug:
      msg: "{{ '0-3,32' | ccx.epyc.cpu_mask }}"
    # => 1,0000000f

RETURN:
  _value:
    description: The mask, such as V(1,0000000f). It is V(0) for no CPUs.
    type: str
