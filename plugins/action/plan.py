# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans a whole host, and writes the plan on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.errors import explain
from ..plugin_utils import host_file
from ..plugin_utils.action import EpycAction
from ..plugin_utils.planning.roles import report_files, whole_plan
from ..plugin_utils.summary import describe_plan
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    def act(self, target: Target, args: dict[str, Any]) -> Result:
        planner = target.planner(whole_host=True)
        plan = whole_plan(planner)
        result = {"changed": False, "plan": plan, "summary": describe_plan(planner.facts, plan)}
        if target.check_mode:
            return result
        try:
            folder = self.report_dir(target.settings)
            path = host_file.write(folder, self.host_name, planner.facts, plan, report_files(planner))
        except OSError as error:
            if not self.in_site:
                raise
            return {**result, "notices": [f"the plan was not saved on the controller: {explain(error)}"]}
        return {**result, "path": str(path)}
