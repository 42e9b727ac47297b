# SPDX-License-Identifier: GPL-3.0-or-later
"""Moves work off a host, or returns the host to service."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.drain import steps
from ..plugin_utils.action import EpycAction
from ..plugin_utils.reboot.hooks import run_shipped
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = steps.ARGUMENTS
    SETTINGS = ("sysroot", "reboot_drain_timeout", "reboot_delete_emptydir")

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        if target.check_mode:
            return {"skipped": True, "msg": "check mode"}
        return run_shipped(target, args)
