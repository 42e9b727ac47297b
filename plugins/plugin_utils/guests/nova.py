# SPDX-License-Identifier: GPL-3.0-or-later
"""The plan as Nova's CPU sets. Nova places its instances itself, and leaves the CPUs of neither set to the host."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.cpuset import CpuSet, to_list
from ..planning.planner import Planner
from ..rendering import render
from .planned import PlannedGuest


def config(workload: CpuSet, guests: Sequence[PlannedGuest], is_shared: bool) -> str:
    dedicated, shared = _sets(workload, guests, is_shared)
    warning = _warning(dedicated, shared)
    return render("guests/nova.conf.j2", dedicated=to_list(dedicated), shared=to_list(shared), warning=warning)


def warn(planner: Planner, workload: CpuSet, guests: Sequence[PlannedGuest]) -> None:
    """Every host gets the file, so only the plan of one that has Nova repeats its warning."""
    warning = _warning(*_sets(workload, guests, planner.settings["guest_mode"] == "shared"))
    if warning and "nova" in planner.facts["state"]["work"]["present"]:
        planner.note(f"With our nova.conf, {' '.join(warning)}")


def _sets(workload: CpuSet, guests: Sequence[PlannedGuest], is_shared: bool) -> tuple[CpuSet, CpuSet]:
    """The pinned guests' cores are dedicated and the rest shared. With no guests, the mode decides for all."""
    dedicated = frozenset().union(*(guest.placement.cpus for guest in guests)) or workload
    dedicated = frozenset() if is_shared else dedicated
    return dedicated, workload - dedicated


def _warning(dedicated: CpuSet, shared: CpuSet) -> list[str]:
    """As lines. Nova checks the instances that it finds against the sets when it starts."""
    if dedicated and shared:
        return []
    kind, lacking = ("an unpinned", "cpu_shared_set") if dedicated else ("a pinned", "cpu_dedicated_set")
    return [
        f"nova-compute does not start while the host has {kind} instance, since there is no {lacking}.",
        "Migrate those first, or get both sets: list the pinned ones in epyc_guests, with epyc_guest_mode: pinned.",
    ]
