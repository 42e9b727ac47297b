# SPDX-License-Identifier: GPL-3.0-or-later
"""The entries of `epyc_sysctl` and `epyc_sysfs`: a subject for each, so that two plays can each set their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item
from ...module_utils.resources.value import ValueItem
from ..planning.planner import Planner, RolePlan, Subject
from ..settings.declared.values import sysctl_path
from ..settings.setting import Keyword

_KEYWORDS = {word.value: word for word in Keyword}


def plan_values(
    planner: Planner, role: str, name: Literal["sysctl", "sysfs"], at_boot: Callable[[str, str], list[Item]]
) -> RolePlan:
    """`at_boot` gives, for a key and its value, the items that bring it back."""
    asked = planner.settings["sysctl"] if name == "sysctl" else planner.settings["sysfs"]
    if isinstance(asked, Keyword):
        recorded = planner.facts["state"]["applied"].get(role, {})
        return {subject: asked for subject in recorded if subject.startswith(f"{name}:")}
    plan: RolePlan = {}
    for key, value in (asked or {}).items():
        path, is_expected = sysctl_path(key) if name == "sysctl" else key, planner.settings.is_explicit_entry(name, key)
        item = ValueItem(kind="value", name=path, value=value, is_expected=is_expected)
        plan[f"{name}:{key}"] = _KEYWORDS.get(value) or Subject([item, *at_boot(key, value)])
    planned = {key for key, value in (asked or {}).items() if value not in _KEYWORDS}
    for stem in ("vm.dirty", "vm.dirty_background"):
        if planned >= {f"{stem}_bytes", f"{stem}_ratio"}:
            raise EpycError(f"epyc_sysctl: {stem}_bytes and {stem}_ratio each zero the other; make one of them absent")
    if asked:
        planner.decide(name, " ".join(f"{key}={value}" for key, value in asked.items()), planner.settings.reason(name))
    return plan
