# SPDX-License-Identifier: GPL-3.0-or-later
"""Measures a host under a label, and compares two labels."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import EpycAction
from ..plugin_utils.benchmark.session import benchmark
from ..plugin_utils.benchmark.store import Store
from ..plugin_utils.target import Result, Target


class ActionModule(EpycAction):
    def act(self, target: Target, args: dict[str, Any]) -> Result:
        return benchmark(target, Store(self.report_dir(target.settings), self.host_name))
