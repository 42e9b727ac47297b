# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts back what was there before the first run, from the host's record alone."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.action import EpycAction
from ..plugin_utils.settings.setting import HOST_ROLES
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"roles": {"type": "list", "elements": "str", "choices": list(HOST_ROLES)}}
    # A mistake in the settings that tuned the host must not stand in the way of undoing them.
    SETTINGS = ("sysroot", "revert_roles", "reboot")

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        result = target.revert([str(role) for role in args["roles"] or target.settings["revert_roles"] or HOST_ROLES])
        asked = target.settings["reboot"]
        request = {"asked": asked, "due": asked and result["reboot_required"]}
        return {**result, "ansible_facts": {"epyc_reboot_request": request}}
