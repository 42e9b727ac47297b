# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the kernel's own work (default IRQ affinity, unbound workqueues) gathers on the reserved cores."""

from __future__ import annotations

from ...module_utils.cpuset import CpuSet, parse
from .planner import Planner, decision
from .reserved import reservation

# A node of these that answers late, because its few cores are crowded, gets fenced.
_FENCED_WHEN_LATE = ("ceph", "corosync")


def crowding_risk(planner: Planner) -> str:
    """Why a profile must not confine services or gather IRQs here; empty if it may."""
    present = [name for name in _FENCED_WHEN_LATE if name in planner.facts["state"]["work"]["present"]]
    return f"{' and '.join(present)} can get this host fenced when a crowded core delays it" if present else ""


def kubelet_reserves(planner: Planner) -> bool:
    """Whether kubelet keeps its exclusive pods off our reserved cores, or is about to."""
    if planner.settings["kubelet"].get("apply") and planner.facts["state"]["work"]["kubelet"]["unit"]:
        return True
    listed = planner.facts["state"]["work"]["kubelet_reserved"]
    return listed is not None and parse(listed) >= reservation(planner).reserved


def kubelet_obstacle(planner: Planner) -> str:
    """Why the profile `kubernetes` must wait; empty under other profiles."""
    profile = planner.settings.profile
    if "kubernetes" in (profile.name, *profile.ancestors) and not kubelet_reserves(planner):
        return "kubelet does not reserve these CPUs yet, so pods may be pinned to them"
    return ""


@decision
def housekeeping_cpus(planner: Planner) -> CpuSet:
    """The reserved CPUs, or none where a profile yields."""
    if planner.is_xen_host:
        # All of dom0 runs on them.
        return frozenset()
    reserved, obstacle = reservation(planner).reserved, crowding_risk(planner) or kubelet_obstacle(planner)
    if reserved and obstacle and not planner.settings.is_explicit("reserved"):
        planner.decide("housekeeping", "all CPUs", f"{obstacle}; set epyc_reserved to decide")
        return frozenset()
    return reserved
