#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: change
short_description: Apply or verify planned items on a host (internal)
version_added: 1.0.0
description:
  - The host's side of M(ccx.epyc.tune), M(ccx.epyc.verify) and M(ccx.epyc.revert). Use those; its options may change.
  - It records each original value under C(/var/lib/epyc) before it writes, and reads every write back.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.sysroot
attributes:
  diff_mode:
    support: full
options:
  request:
    description: For each role, the subjects to apply and to undo. Without it, this does as M(ccx.epyc.topology_facts).
    type: dict
  boot_id:
    description: The boot in which the facts were read. In any other, nothing is done.
    type: str
  verify:
    description: Only report how each item stands.
    type: bool
    default: false
  textfile:
    description: With O(verify), a file for node_exporter.
    type: str
"""

EXAMPLES = r"""
- name: Undo all that the role memory did
  ccx.epyc.change:
    request:
      memory:
        prune: true
"""

RETURN = r"""
outcomes:
  description: Each item's C(role), C(item), C(status), C(wanted), C(found) and C(detail).
  returned: success
  type: list
  elements: dict
not_run:
  description: The commands that were left out on a sysroot, or where systemd is not running.
  returned: when applying
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.errors import EpycError, explain
from ..module_utils.service import change
from ..module_utils.sysroot import open_host


def main() -> None:
    module = AnsibleModule(
        {
            "request": {"type": "dict"},
            "boot_id": {"type": "str"},
            "verify": {"type": "bool", "default": False},
            "textfile": {"type": "str"},
            "sysroot": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    try:
        result = change(open_host(module.params["sysroot"]), module.params, module.check_mode, module._diff)
    except (EpycError, OSError) as error:
        module.fail_json(msg=explain(error))
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
