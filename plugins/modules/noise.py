#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: noise
short_description: Count what interrupts some CPUs
version_added: 1.0.0
description:
  - Watches the CPUs, and counts each interrupt and each run of a task there. It changes nothing.
  - M(ccx.epyc.verify) calls it for the isolated CPUs where C(epyc_verify_noise_seconds) is set.
author: The ccx.epyc maintainers (!UNKNOWN)
options:
  cpus:
    description: The CPUs, as in V(4-7,132-135).
    type: str
    required: true
  seconds:
    description: For how long.
    type: int
    default: 10
  sysroot:
    description: A directory that stands for the host.
    type: path
    default: /
"""

EXAMPLES = r"""
- name: See what disturbs two cores
  ccx.epyc.noise:
    cpus: 4-5
"""

RETURN = r"""
noise:
  description: Each C(source) with its C(count) and its C(cpus), the most frequent first.
  returned: success
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.audit.noise import sample
from ..module_utils.cpuset import parse
from ..module_utils.entry import answer


def main() -> None:
    arguments = {
        "cpus": {"type": "str", "required": True},
        "seconds": {"type": "int", "default": 10},
        "sysroot": {"type": "path", "default": "/"},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    answer(module, lambda host: {"noise": sample(host, parse(module.params["cpus"]), module.params["seconds"])})


if __name__ == "__main__":
    main()
