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
  in_turn:
    description: Only say what each role's request would do, if they were applied one after the other.
    type: bool
    default: false
  refusal:
    description: With O(verify), why there is no plan to compare with.
    type: str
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

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import answer
from ..module_utils.host import Host


def main() -> None:
    module = AnsibleModule(
        {
            "request": {"type": "dict"},
            "boot_id": {"type": "str"},
            "verify": {"type": "bool", "default": False},
            "in_turn": {"type": "bool", "default": False},
            "refusal": {"type": "str"},
            "textfile": {"type": "str"},
            "sysroot": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )

    def work(host: Host) -> dict[str, Any]:
        # Imported here, since every call compiles what it imports, and reading needs none of the writers.
        if module.params["request"] is None:
            from ..module_utils.state.snapshot import read_facts

            return {"ansible_facts": {"epyc": read_facts(host)}}
        from ..module_utils.service import change

        return change(host, module.params, module.check_mode, module._diff)

    answer(module, work)


if __name__ == "__main__":
    main()
