# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain_step
short_description: Take a drain or an undrain as far as it goes now (internal)
version_added: 1.1.0
description:
  - The host's side of M(ccx.epyc.drain). Use that; these options may change.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.sysroot
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
options:
  tool:
    description: As in M(ccx.epyc.drain).
    type: str
    choices: [slurm, kubernetes, libvirt]
    required: true
  step:
    description: As in M(ccx.epyc.drain).
    type: str
    choices: [drain, undrain]
    required: true
  node:
    description: As in M(ccx.epyc.drain).
    type: str
  boot_id:
    description: As in M(ccx.epyc.drain).
    type: str
  seconds:
    description: How long C(kubectl drain) may take.
    type: int
    required: true
  delete_emptydir:
    description: Whether pods with an emptyDir are evicted.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Ask the domains to shut down, without waiting
  ccx.epyc.drain_step:
    tool: libvirt
    step: drain
    seconds: 1
"""

RETURN = r"""
awaited:
  description: What has not happened yet; null once the step is complete.
  returned: success
  type: str
notices:
  description: Warnings for the operator.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.drain.steps import ARGUMENTS, take
from ..module_utils.entry import answer


def main() -> None:
    module = AnsibleModule(
        {
            **ARGUMENTS,
            "seconds": {"type": "int", "required": True},
            "delete_emptydir": {"type": "bool", "default": False},
            "sysroot": {"type": "path", "default": "/"},
        }
    )
    answer(module, lambda host: dict(take(host, module.params)))


if __name__ == "__main__":
    main()
