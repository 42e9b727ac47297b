# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks every planned item by its effect."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import host_file
from ..plugin_utils.action import EpycAction
from ..plugin_utils.planning.roles import whole_plan
from ..plugin_utils.target import Result, Target
from ..plugin_utils.verdict import judge


class ActionModule(EpycAction):
    def act(self, target: Target, args: dict[str, Any]) -> Result:
        result = target.verify()
        if result.get("failed"):
            return result
        verdict = judge(result["outcomes"])
        if not target.check_mode:
            plan = whole_plan(target.planner(whole_host=True))
            section = {"state": verdict.state, "counts": verdict.counts, "items": result["outcomes"]}
            host_file.write(self.report_dir(target.settings), self.host_name, target.facts(), plan, verify=section)
        result.update(state=verdict.state, counts=verdict.counts, summary=verdict.lines)
        if verdict.fails(on_pending=target.settings["verify_fail_on_pending"]):
            return {"failed": True, "state": verdict.state, "counts": verdict.counts, "msg": "\n".join(verdict.lines)}
        return result
