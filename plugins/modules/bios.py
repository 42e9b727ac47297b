#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: bios
short_description: Stage BIOS settings over Redfish
version_added: 1.0.0
description:
  - Reads the current and pending values from the BMC at C(epyc_bmc_address), checks the C(epyc_bios_*) settings
    against its attribute registry, and stages what differs. Other pending changes stay.
  - It runs on the controller, never contacts the host, and does not reset the machine.
  - What it leaves staged is recorded in C(epyc_bios_record_dir), for a reboot at which the BMC cannot tell.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
"""

EXAMPLES = r"""
- name: Stage four nodes per socket
  ccx.epyc.bios:
  vars:
    epyc_bios_nps: 4
    epyc_bmc_address: bmc1.example.org
    epyc_bmc_username: admin
    epyc_bmc_password: "{{ vault_bmc_password }}"
"""

RETURN = r"""
vendor:
  description: Whose attribute names were used.
  returned: when the BMC was asked
  type: str
attributes:
  description: Each attribute's C(name), C(current) and C(wanted) value, C(status) and C(reason).
  returned: success
  type: list
  elements: dict
reboot_required:
  description: Whether a wanted value waits for the machine's next start.
  returned: success
  type: bool
summary:
  description: A line for each attribute.
  returned: success
  type: list
  elements: str
"""
