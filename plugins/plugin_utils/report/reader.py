# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns each `HOST.json` into a row. A file that cannot be used costs only its own host."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils.errors import EpycError, explain
from ...module_utils.outcome import NOT_APPLIED, OK, PENDING_REBOOT
from ...module_utils.state.model import Facts
from .. import host_file
from ..stored import Damaged
from . import steps
from .audit import FAILED, READ, REFUSED, UNREACHABLE
from .causes import Cause, causes_of
from .chart import chart_of
from .findings.model import Finding
from .model import Group, Row, Variant
from .overlay import overlay_of
from .saved import check_saved, check_search
from .shape import Shape
from .steps import Step

_STEP_OF = {UNREACHABLE: steps.REACH, FAILED: steps.RETRY, REFUSED: steps.CORRECT}
# By the key of the facts that only such a host has.
_SYSTEMS = {"esxi": "ESXi", "windows": "Windows"}


def unread(name: str, step: Step, error: str) -> Row:
    return Row(name, [Cause(step, why=error)], error=error)


class Reader:
    """Its rows share their groups and variants. With `run`, hosts of any other run are marked as read earlier."""

    def __init__(self, run: str | None) -> None:
        self._run = run
        self._groups: dict[str, list[Group]] = defaultdict(list)
        self._variants: dict[tuple[Group, str], Variant] = {}

    def read(self, name: str, path: Path) -> Row | None:
        """None where there is no file, or one that is no host's."""
        try:
            if not (saved := host_file.read(path)) and path.exists():
                raise Damaged("is cut short, or no JSON", "it")
            if "report" in saved:
                check_saved(saved)
                return self._row(name, saved)
        except Damaged as error:
            return unread(name, steps.REPLACE, f"Its JSON file is damaged: {error}.")
        except (EpycError, OSError) as error:
            return unread(name, steps.RETRY, explain(error))
        return unread(name, steps.READ_HOST, "Only other playbooks have read it.") if "host" in saved else None

    def _row(self, name: str, saved: Mapping[str, Any]) -> Row:
        report, status = saved["report"], saved["report"]["status"]
        row = Row(name, error=report["error"]) if status == READ else unread(name, _STEP_OF[status], report["error"])
        row.time, row.earlier = report["time"], self._run not in (None, report["run"])
        row.inventory_groups = report.get("groups", [])
        if status in (READ, REFUSED):
            facts, plan = saved["facts"], {} if status == REFUSED else saved["plan"]
            row.profile, row.not_checked = plan.get("profile", ""), report["not_checked"]
            row.findings = [Finding(*(finding[key] for key in Finding._fields)) for finding in report["findings"]]
            row.system = next((system for key, system in _SYSTEMS.items() if key in facts), "")
            row.devices = sorted({device["kind"] for device in facts["devices"]})
            row.guests = _guest_names(facts, plan)
            if status == READ:
                _judge(row, saved)
            caveat = next((state for state in (NOT_APPLIED, PENDING_REBOOT) if state in row.states), "")
            row.variant = self._variant(facts, plan, caveat)
        if "autotune" in saved:
            try:
                check_search(saved)
                row.chart = chart_of(saved["autotune"])
            except Damaged as error:
                row.not_checked = [*row.not_checked, f"autotune's result ({error}; run ccx.epyc.autotune again)"]
        return row

    def _variant(self, facts: Facts, plan: Mapping[str, Any], caveat: str) -> Variant:
        shape = Shape(facts)
        alike = self._groups[shape.key]
        if not (group := next((group for group in alike if group.shape.has_memory_of(shape)), None)):
            alike.append(group := Group(shape))
        overlay = overlay_of(facts, plan)
        decisions = [(made["subject"], made["value"], made["reason"]) for made in plan.get("decisions", [])]
        if plan.get("kernel_args"):
            decisions.append(("command line", "\n".join(plan["kernel_args"]), "what these decisions come to"))
        parts = plan.get("profile", ""), overlay, decisions, [*facts["notes"], *plan.get("notes", [])], caveat
        return self._variants.setdefault((group, json.dumps(parts)), Variant(group, *parts))


def _judge(row: Row, saved: Mapping[str, Any]) -> None:
    verify, was_tuned = saved.get("verify"), bool(saved["facts"]["state"]["applied"])
    if row.system == _SYSTEMS["windows"]:
        row.quiet_state = steps.READ_ONLY
    elif verify:
        row.causes = causes_of(verify["items"], was_tuned, is_esxi=row.system == _SYSTEMS["esxi"])
        row.quiet_state = OK if verify["items"] else steps.NO_PLAN
    elif was_tuned or saved["plan"]["decisions"]:
        row.causes = [Cause(steps.VERIFY, why=row.error or "Its plan has changed since it was read.")]
    else:
        row.quiet_state = steps.NO_PLAN


def _guest_names(facts: Mapping[str, Any], plan: Mapping[str, Any]) -> list[str]:
    """Those that are planned, and all others on the host."""
    state = facts["state"]
    lists = [
        state.get("virt", {}).get("defined"),
        state.get("work", {}).get("guests"),
        facts.get("esxi", {}).get("vms"),
    ]
    return list(dict.fromkeys(guest["name"] for guests in (plan.get("guests"), *lists) for guest in guests or []))
