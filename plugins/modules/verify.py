#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify
short_description: Check that the plan holds on a host
version_added: 1.0.0
description:
  - Checks every planned or recorded item by its effect in the kernel and for the next boot. It changes no tuning.
  - Fails on drift, and on a pending reboot if C(epyc_verify_fail_on_pending) is true.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Verify
  ccx.epyc.verify:
"""

RETURN = r"""
state:
  description: C(ok), C(pending_reboot) or C(drift).
  returned: when the host answered
  type: str
counts:
  description: The number of items in each state.
  returned: when the host answered
  type: dict
summary:
  description: The totals, and a line for each item that is not C(ok).
  returned: success
  type: list
  elements: str
outcomes:
  description: Each item's C(role), C(item), C(status), C(wanted), C(found) and C(detail).
  returned: success
  type: list
  elements: dict
"""
