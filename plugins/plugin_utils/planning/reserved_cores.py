# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `reserved_cores`."""

from __future__ import annotations

from ...module_utils.cgroups import WORKLOAD_SLICE
from ...module_utils.change.record import Item
from ...module_utils.cpuset import to_list
from ...module_utils.resources.confinement import stand_down_drop_in
from ..settings.setting import Keyword
from . import items
from .confinement import plan_confinement, workload_slice
from .housekeeping import housekeeping_cpus
from .planner import Planner, RolePlan, Subject
from .reserved import reservation

_MASKS = ("/sys/devices/virtual/workqueue/cpumask", "/proc/irq/default_smp_affinity")


def plan_reserved_cores(planner: Planner) -> RolePlan:
    if planner.is_xen_host:
        # All of dom0 runs on the reserved cores, and its kernel does not know their numbers.
        return {}
    boot_unit = items.boot_unit(planner, "reserved_cores", wanted_by="sysinit.target")
    return {"reserved": _reserved(planner, boot_unit), "confine": plan_confinement(planner, boot_unit)}


def _reserved(planner: Planner, boot_unit: list[Item]) -> Subject | Keyword | None:
    rule, cpus = planner.settings["reserved"], reservation(planner)
    if rule is None or isinstance(rule, Keyword):
        return rule
    if not cpus.reserved:
        return Keyword.ABSENT
    housekeeping = to_list(housekeeping_cpus(planner))
    masks = [{"kind": "mask", "name": path, "cpus": housekeeping} for path in _MASKS if housekeeping]
    runner = items.file(
        "/usr/local/bin/epyc-run",
        "reserved_cores/epyc-run.j2",
        mode=0o755,
        cpus=to_list(cpus.workload),
        slice=WORKLOAD_SLICE,
        stood_down=stand_down_drop_in(WORKLOAD_SLICE),
    )
    return Subject(
        [*masks, workload_slice(planner), runner, *boot_unit], per_layout=True, memo={"cpus": to_list(cpus.reserved)}
    )
