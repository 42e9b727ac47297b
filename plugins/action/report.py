# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes the fleet's page from what `audit` saved for each host, in this run or in the runs that are merged."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import EpycAction
from ..plugin_utils.invocation import Invocation
from ..plugin_utils.other_hosts.kinds import HostKind
from ..plugin_utils.report.fleet import read_fleet
from ..plugin_utils.report.merge import merge_fleet
from ..plugin_utils.report.page import write_page
from ..plugin_utils.report.summary import describe_fleet
from ..plugin_utils.settings.resolve import Settings
from ..plugin_utils.target import Result, Target

_NO_PAGE = "Check mode writes no page; without it, no host is changed either."


class ActionModule(EpycAction):
    SETTINGS = ("sysroot", "report_dir", "report_merge")
    _requires_connection = False
    SERVES = tuple(HostKind)

    def kind_of_host(self, settings: Settings) -> HostKind:
        """It contacts no host, and a doubt about the one that it runs for must not cost the page."""
        return HostKind.LINUX

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        folder = self.report_dir(target.settings)
        if merged := target.settings.get("report_merge"):
            # This run's inventory is not that of the hosts.
            fleet, invocation = merge_fleet(merged), Invocation()
        elif target.check_mode:
            return {"changed": False, "summary": [_NO_PAGE]}
        else:
            in_play, inventory = self.task_vars["ansible_play_hosts_all"], self.task_vars["groups"]["all"]
            fleet = read_fleet(folder, map(str, in_play), map(str, inventory), self.play_id)
            invocation = self.invocation
        if target.check_mode:
            return {"changed": False, "summary": [*describe_fleet(fleet), _NO_PAGE]}
        path = write_page(folder, fleet, invocation)
        return {
            "changed": False,
            "path": str(path),
            "hosts_read": sum(row.variant is not None and not row.earlier for row in fleet.rows),
            "summary": [*describe_fleet(fleet), f"The report is {path}"],
        }
