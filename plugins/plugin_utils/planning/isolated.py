# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of the workload CPUs are isolated."""

from __future__ import annotations

from ...module_utils.cpuset import CpuSet, to_list
from ...module_utils.errors import EpycError
from ..settings.generated.values import IsolatedRule
from .devices import find_device, node_of
from .layout import cpus_of
from .places import Place, grouped, nearest_place, workload_cores
from .planner import Planner, decision
from .reserved import reservation

# What `epyc_isolated` comes to where `epyc_isolation` is unset.
USUAL_KINDS = ("nohz_full", "rcu_nocbs", "managed_irq")


@decision
def chosen_cpus(planner: Planner) -> CpuSet:
    """Those of `epyc_isolated`; empty where it is unset."""
    if not (rule := planner.settings.get("isolated")) or planner.settings["isolation"] == "none":
        return frozenset()
    try:
        cpus = _listed(planner, rule["cpus"]) if "cpus" in rule else _counted(planner, rule)
    except EpycError as error:
        raise EpycError(f"epyc_isolated: {error}") from None
    planner.decide("isolated", to_list(cpus), planner.settings.source("isolated"))
    return cpus


def isolated_cpus(planner: Planner) -> CpuSet:
    kinds = planner.settings.get("isolation")
    if kinds == "none" or planner.settings.keyword("isolation"):
        return frozenset()
    return chosen_cpus(planner) or (
        reservation(planner).workload if kinds and reservation(planner).reserved else frozenset()
    )


def _usable(planner: Planner) -> Place:
    """The kernel keeps CPU 0 busy, reserved or not."""
    return [core for core in workload_cores(planner) if core != planner.layout.cores[0]]


def _listed(planner: Planner, value: object) -> CpuSet:
    cpus, usable = planner.layout.parse(value) - planner.layout.going_offline, _usable(planner)
    if not cpus or (others := cpus - cpus_of(usable)):
        wrong = f"CPUs {to_list(others)} are the host's, or not online" if cpus else "it names no CPU"
        raise EpycError(f"{wrong}; choose among {to_list(cpus_of(usable))}")
    if siblings := cpus_of([core for core in usable if cpus.intersection(core.threads)]) - cpus:
        raise EpycError(f"{to_list(cpus)} splits cores, leaving out the sibling threads {to_list(siblings)}")
    return cpus


def _counted(planner: Planner, rule: IsolatedRule) -> CpuSet:
    usable, per = _usable(planner), rule.get("per", "socket")
    groups: dict[str, Place] = {}
    if "near" in rule:
        if (node := node_of(planner, find_device(planner, rule["near"], "near"))) is None:
            raise EpycError(f"the firmware names no node for {rule['near']}; list the CPUs instead")
        usable, per = [core for core in nearest_place(planner, node) if core in usable], "node"
    for core in usable:
        groups.setdefault(f"{per} {getattr(core, per)}", []).append(core)
    chosen: Place = []
    for group, cores in (groups or {"the host": []}).items():
        # From the end, and first the CCXs that the host has no part in.
        l3s = sorted(grouped(cores, "l3"), key=lambda l3: len(l3) == len(planner.layout.ccxs[l3[0].ccx].cores))[::-1]
        unit, count = ("ccxs", rule["ccxs"]) if "ccxs" in rule else ("cores", rule["cores"])
        parts = l3s if unit == "ccxs" else [[core] for l3 in l3s for core in reversed(l3)]
        if count > len(parts):
            raise EpycError(f"{group} has {len(parts)} {unit} for workloads, fewer than {count}")
        chosen += [core for part in parts[:count] for core in part]
    return cpus_of(chosen)
