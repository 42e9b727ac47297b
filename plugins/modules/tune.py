#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tune
short_description: Plan one role's subjects and apply them
version_added: 1.0.0
description:
  - Reads the host's facts unless this play has, plans, and applies the result in one module call.
  - Every host role of the collection is this action. The roles also set C(epyc_reboot_required), and reboot if asked.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: full
options:
  role:
    description: Whose subjects to apply.
    type: str
    required: true
    choices: [kernel_cmdline, memory, cpupower, devices, irq_affinity, reserved_cores, guests, workloads]
"""

EXAMPLES = r"""
- name: Turn transparent huge pages off
  ccx.epyc.tune:
    role: memory
  vars:
    epyc_thp: never
"""

RETURN = r"""
outcomes:
  description: Each item's C(role), C(item), C(status), C(wanted), C(found) and C(detail).
  returned: success
  type: list
  elements: dict
not_run:
  description: The commands that were left out on a sysroot, or where systemd is not running.
  returned: when the host was called
  type: list
  elements: str
"""
