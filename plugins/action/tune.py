# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans one role's subjects and applies them in one trip."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.action import EpycAction
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"role": {"type": "str", "required": True}}

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        return target.tune(str(args["role"]), whole_host=self.in_site)
