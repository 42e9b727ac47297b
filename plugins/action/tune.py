# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans one role's subjects and applies them in one trip."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.action import EpycAction
from ..plugin_utils.reboot import rules
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"role": {"type": "str", "required": True}}

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        asked = target.settings["reboot"]
        # The controller gets no trial boot, so its line must not wait for one.
        on_trial = asked and not rules.is_controller(target.facts()["state"])
        result = target.tune(str(args["role"]), self.in_site, on_trial)
        request = {"asked": asked, "due": rules.is_due(target.facts()["state"], asked)}
        return {**result, "ansible_facts": {"epyc_reboot_request": request}}
