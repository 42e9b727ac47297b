# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `reserved_cores`."""

from __future__ import annotations

from ...module_utils.cgroups import WORKLOAD_SLICE
from ...module_utils.cpuset import to_list
from ...module_utils.record.model import Item
from ...module_utils.resources.confinement import stand_down_drop_in
from ...module_utils.resources.mask import MaskItem
from ..planning import items
from ..planning.housekeeping import housekeeping_cpus
from ..planning.planner import Planner, RolePlan, Subject
from ..planning.reserved import reservation, reserved_memo
from ..settings.setting import Keyword
from .confinement import plan_confinement, workload_slice

_OWN_BIN = "/etc/epyc/bin"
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
    masks = [MaskItem(kind="mask", name=path, cpus=housekeeping) for path in _MASKS if housekeeping]
    planned = [*masks, workload_slice(planner), *_runner(planner, to_list(cpus.workload)), *boot_unit]
    return Subject(planned, per_layout=True, memo=reserved_memo(planner))


def _runner(planner: Planner, cpus: str) -> list[Item]:
    """`epyc-run` holds this host's CPU numbers, so it goes in a folder that no other host sees."""
    folder = planner.facts["state"]["system"]["bin_dir"]
    script = items.file(
        f"{folder or _OWN_BIN}/epyc-run",
        "reserved_cores/epyc-run.j2",
        mode=0o755,
        cpus=cpus,
        slice=WORKLOAD_SLICE,
        stood_down=stand_down_drop_in(WORKLOAD_SLICE),
    )
    if folder:
        return [script]
    planner.note(f"/usr is read-only or shared, so epyc-run is in {_OWN_BIN}: on a login's PATH, but not on sudo's.")
    return [script, items.file("/etc/profile.d/epyc.sh", "reserved_cores/profile.sh.j2", folder=_OWN_BIN)]
