# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a host's launch settings on the controller."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import host_file
from ..plugin_utils.action import EpycAction
from ..plugin_utils.roles.workloads import workload_files
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    # The files follow from the layout, and the role has just read that.
    trusts_facts = True

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        folder = self.report_dir(target.settings) / host_file.stem(self.host_name)
        files = workload_files(target.planner(whole_host=False))
        if not target.check_mode:
            for name, text in files.items():
                host_file.write_text(folder / name, text)
        return {"changed": False, "paths": [str(folder / name) for name in files]}
