# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: trial
short_description: Take one step of a trial boot (internal)
version_added: 1.0.0
description:
  - The host's side of M(ccx.epyc.reboot). Use that; these options may change.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.sysroot
attributes:
  check_mode:
    support: partial
    details: Only O(step=inspect) runs.
  diff_mode:
    support: none
options:
  step:
    description:
      - V(inspect) says what stands in the way of a trial, and V(hold) makes the last good line the default.
      - V(generalise) takes the arguments that depend on the layout off both lines, ahead of a BIOS change.
      - V(arm) has the next boot try the new line, and V(settle) waits for start-up to finish.
      - V(confirm) makes the new line the default, and V(reject) marks it as failed.
    type: str
    choices: [inspect, hold, generalise, arm, settle, confirm, reject]
    required: true
  seconds:
    description: For V(arm), how long the trial boot waits to be confirmed. For V(settle), the longest wait.
    type: int
  plain:
    description: For V(arm), whether to make the new line the default where no trial is possible.
    type: bool
    default: false
  kexec:
    description: For V(inspect) and V(arm), whether kexec may stand in for a loader that cannot boot an entry once.
    type: bool
    default: false
    version_added: 1.1.0
  force:
    description: For V(arm), whether the timer that ends the trial reboots under running work.
    type: bool
    default: false
    version_added: 1.1.0
  cause:
    description: For V(reject), what went wrong.
    type: str
"""

EXAMPLES = r"""
- name: Ask whether a trial boot is possible
  ccx.epyc.trial:
    step: inspect
"""

RETURN = r"""
obstacle:
  description: Why the new line cannot be booted just once; null if it can, or if there is no new line.
  returned: for V(inspect) and V(arm)
  type: str
armed:
  description: Whether the next boot is a trial.
  returned: for V(arm)
  type: bool
by_kexec:
  description: Whether the trial must be started by C(systemctl kexec).
  returned: for V(inspect) and V(arm)
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import answer
from ..module_utils.trial_steps import STEPS, take


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "choices": list(STEPS), "required": True},
            "seconds": {"type": "int"},
            "plain": {"type": "bool", "default": False},
            "kexec": {"type": "bool", "default": False},
            "force": {"type": "bool", "default": False},
            "cause": {"type": "str"},
            "sysroot": {"type": "path", "default": "/"},
        },
        required_if=[("step", "arm", ["seconds"]), ("step", "settle", ["seconds"]), ("step", "reject", ["cause"])],
        supports_check_mode=True,
    )
    if module.check_mode and module.params["step"] != "inspect":
        module.exit_json(skipped=True, msg="check mode")
    answer(module, lambda host: take(host, module.params))


if __name__ == "__main__":
    main()
