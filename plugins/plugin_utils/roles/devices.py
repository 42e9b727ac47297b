# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `devices`. Its rules are matched on the host, at boot and whenever a device appears."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

from ...module_utils.irq.policy import SELECTORS
from ...module_utils.record.model import Item
from ...module_utils.resources.disks import DiskRule, DisksItem
from ...module_utils.resources.functions import VfioItem, VfsItem, VfsRule
from ...module_utils.resources.nic import NicRule, NicsItem
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR
from ..planning import items
from ..planning.planner import Planner, RolePlan, Subject
from ..settings.generated.values import SettingName
from ..settings.setting import Keyword
from .any_value import plan_values
from .irq_affinity import serving_policy

_ROLE = "devices"
_WATCH = "epyc-devices.path"
_Rules = Sequence[Mapping[str, Any]]


def plan_devices(planner: Planner) -> RolePlan:
    def subject(planned: list[Item]) -> Subject:
        return Subject([*planned, *_returning(planner)] if planned else [])

    def disks(rules: _Rules) -> Subject:
        _decide(planner, "disks", rules)
        return subject([DisksItem(kind="disks", name="queues", rules=cast(list[DiskRule], rules))] if rules else [])

    def vfio(addresses: list[str]) -> Subject:
        return subject([VfioItem(kind="vfio", name="functions", addresses=addresses, rules=[])] if addresses else [])

    nics = planner.settings["nics"]
    return {
        # Apart from the queues, which hold CPU numbers: the functions must return at a boot into another layout too.
        "nics:vfs": nics if nics is None or isinstance(nics, Keyword) else subject(_functions(nics)),
        "vfio": planner.subject("vfio", vfio),
        "nics": planner.subject("nics", lambda rules: _nics(planner, rules)),
        "disks": planner.subject("disks", disks),
        **plan_values(planner, _ROLE, "sysfs", lambda _key, _value: _returning(planner)),
    }


def _decide(planner: Planner, name: SettingName, rules: _Rules) -> None:
    shown = "; ".join(" ".join(f"{key}={value}" for key, value in rule.items()) for rule in rules)
    planner.decide(name, shown or "none", planner.settings.reason(name))


def _patterns(rule: Mapping[str, Any]) -> dict[str, Any]:
    return {key: rule[key] for key in SELECTORS if key in rule}


def _functions(given: _Rules) -> list[Item]:
    rules = [
        cast(VfsRule, {**_patterns(rule), "count": rule["vfs"], "vfio": rule.get("vfio_vfs", [])})
        for rule in given
        if "vfs" in rule
    ]
    planned: list[Item] = [VfsItem(kind="vfs", name="counts", rules=rules)] if rules else []
    if any(rule["vfio"] for rule in rules):
        planned.append(VfioItem(kind="vfio", name="functions", addresses=[], rules=rules))
    return planned


def _nics(planner: Planner, given: _Rules) -> Subject:
    _decide(planner, "nics", given)
    rules = [
        cast(NicRule, {**_patterns(rule), "values": values})
        for rule in given
        if (values := {key: value for key, value in rule.items() if key not in (*SELECTORS, "vfs", "vfio_vfs")})
    ]
    if not rules:
        return Subject([])
    follows_cpus = any(rule["values"].get("queues") == "auto" for rule in rules)
    policy: Mapping[str, Any] = serving_policy(planner) if follows_cpus else {}
    item = cast(NicsItem, {**policy, "kind": "nics", "name": "values", "nics": rules})
    return Subject([item, *_returning(planner)], per_layout=follows_cpus)


def _returning(planner: Planner) -> list[Item]:
    """udev leaves a mark, for which a path unit starts ours. A start by udev would be lost on a unit that runs."""
    return [
        *items.boot_unit(planner, _ROLE, "sysinit.target"),
        *items.not_in_initramfs(planner),
        items.file("/etc/udev/rules.d/99-epyc-devices.rules", f"{_ROLE}/udev.rules.j2"),
        items.file(f"{UNIT_DIR}/{_WATCH}", f"{_ROLE}/{_WATCH}.j2", then=[DAEMON_RELOAD]),
        items.unit(_WATCH, "running", wanted_by="paths.target"),
    ]
