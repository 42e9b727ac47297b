#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: audit
short_description: Look for tuning faults on a host, for the report
version_added: 1.0.0
description:
  - Reads the host's layout, plans and verifies it, and looks for findings. It needs no profile, and changes no host.
  - Saves the result in C(HOST.json) under C(epyc_report_dir), for M(ccx.epyc.report). That includes a host that is
    unreachable or cannot be read, on which the task then fails as any other would.
  - Settings that are refused give a warning, and the host is audited as if it had none.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Fail on any severe finding
  ccx.epyc.audit:
  register: audited
  failed_when: audited is failed or 'high' in audited.findings | map(attribute='severity')
"""

RETURN = r"""
status:
  description: C(read), C(refused), C(failed) or C(unreachable).
  returned: unless C(epyc_report_dir) or C(epyc_sysroot) is at fault
  type: str
findings:
  description: Each finding's C(id), C(severity), C(title), C(evidence), C(cost) and C(mend), the worst first.
  returned: with RV(status)
  type: list
  elements: dict
summary:
  description: The layout, and a line for each finding.
  returned: with RV(status)
  type: list
  elements: str
path:
  description: The host's JSON file on the controller.
  returned: with RV(status), outside check mode
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.audit.readings import read_for_audit
from ..module_utils.entry import answer


def main() -> None:
    """The host's side of the action of this name, which passes `epyc_sysroot`."""
    module = AnsibleModule({"sysroot": {"type": "path", "default": "/"}}, supports_check_mode=True)
    answer(module, read_for_audit)


if __name__ == "__main__":
    main()
