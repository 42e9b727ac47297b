# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reboot
short_description: Reboot a host that needs it, with a fallback
version_added: 1.0.0
description:
  - A new kernel command line is booted once, and becomes the default only after the host returns and verifies.
  - Hosts go one at a time, and the first failure stops the rest.
  - It refuses the controller, and a host with running guests, containers, jobs or pods.
  - Use it through the role or the playbook C(ccx.epyc.reboot), which also run the drain hooks.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: none
options:
  step:
    description:
      - V(survey) says whether a reboot is due, and makes the last good line the default meanwhile.
      - V(check) finds the hooks, and refuses before they run.
    type: str
    choices: [survey, check, reboot]
    default: reboot
  mode:
    description:
      - Who asks for the reboot. Under V(role) and V(after_role), the hosts of the play take turns by themselves.
      - V(rollout), V(after_site) and V(after_revert) are for the playbooks, which set C(serial).
      - A change that is staged in the BIOS is a reason to reboot only under V(role) and V(rollout).
    type: str
    choices: [role, after_role, rollout, after_site, after_revert]
    default: role
    version_added: 1.1.0
  asked:
    description: If false, only finish a trial boot that an interrupted run left unconfirmed.
    type: bool
    default: true
  reasons:
    description: Reasons for a reboot that the host's facts do not show, by name.
    type: dict
    default: {}
  drained:
    description: Whether the drain hook has just run.
    type: bool
    default: true
    version_added: 1.1.0
  resume:
    description: The RV(resume) of the call before.
    type: dict
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Reboot if anything waits for it
  ccx.epyc.reboot:
"""

RETURN = r"""
rebooted:
  description: Whether the host was rebooted.
  returned: success, and when a reboot fails
  type: bool
reasons:
  description: What waited for the reboot, and why.
  returned: success
  type: dict
resume:
  description: Where to go on after a drain.
  returned: when there is a drain hook, and work has started that a further reboot would cut off
  type: dict
trial:
  description: Whether a new command line passed a trial boot.
  returned: after a reboot
  type: bool
verify:
  description: The totals of the check after the reboot, and a line for each item that is not C(ok).
  returned: after a reboot
  type: list
  elements: str
"""
