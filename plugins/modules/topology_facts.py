#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: topology_facts
short_description: Read a host's sockets, NUMA nodes, CCXs, cores and devices
version_added: 1.0.0
description:
  - Reads sysfs and procfs, and sets C(ansible_facts.epyc). It needs neither hwloc nor numactl.
  - Guests and machines that are not EPYC work too. What cannot be known is null.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.sysroot
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Read the layout
  ccx.epyc.topology_facts:

- name: Show the CPUs of the first CCX
  ansible.builtin.debug:
    msg: "{{ ansible_facts.epyc.ccxs[0].cpus }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    epyc:
      description: The layout. CPU sets are kernel lists, such as C(0-3,128-131).
      type: dict
      contains:
        cpu:
          description: C(model_name), C(family), C(model), C(is_epyc), C(codename), C(zen), C(march) and more.
          type: dict
        cpus:
          description: The online CPUs.
          type: str
        offline_cpus:
          description: The offline CPUs.
          type: str
        threads_per_core:
          description: The most online threads that a core has.
          type: int
        virtual:
          description: Whether this is a guest.
          type: bool
        nps:
          description: NUMA nodes per socket, as inferred.
          type: int
        l3_as_numa:
          description: Whether the BIOS shows each L3 as a node, as inferred.
          type: bool
        sockets:
          description: Each socket's C(id) and C(cpus).
          type: list
          elements: dict
        nodes:
          description: Each node's C(id), C(cpus), C(socket), C(memory_mb), C(distances) and C(hugepages).
          type: list
          elements: dict
        ccxs:
          description: Each core complex's C(id), C(cpus), C(node), C(socket), C(ccd) and C(l3_kb).
          type: list
          elements: dict
        cores:
          description: Each core's C(cpus) and C(ccx).
          type: list
          elements: dict
        devices:
          description: NICs, InfiniBand adapters, NVMe drives and GPUs, with C(address), C(kind), C(names), C(node) and C(irqs).
          type: list
          elements: dict
        state:
          description: What the planner needs besides, such as the power drivers, running work and what was applied.
          type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import answer
from ..module_utils.state.snapshot import read_facts


def main() -> None:
    module = AnsibleModule({"sysroot": {"type": "path", "default": "/"}}, supports_check_mode=True)
    answer(module, lambda host: {"ansible_facts": {"epyc": read_facts(host)}})


if __name__ == "__main__":
    main()
