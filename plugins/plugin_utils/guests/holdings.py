# SPDX-License-Identifier: GPL-3.0-or-later
"""Placements as the map and the host's record have them, and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ...module_utils.cpuset import CpuSet, parse, to_list
from ...module_utils.virt.model import Domain
from ..planning import claims, memos
from ..planning.found import nodes_of
from ..planning.host_map import GENERAL, Account, Holding, HostMap
from ..planning.layout import Layout
from ..planning.listed import domains, recorded_names
from ..planning.planner import Planner, decision
from .model import ExistingPlacement, Placement


def with_placements(planner: Planner, placements: Iterable[Placement]) -> HostMap:
    return claims.with_guests(planner, (_holding(planner.layout, placement) for placement in placements))


def memo_of(layout: Layout, placement: Placement, cpu_model: str | None = None) -> memos.GuestMemo:
    """What the host's record keeps of a placement."""
    cpus, kept = (placement.cpus, _kept_cpus(layout, placement)) if placement.cores else ((), ())
    return {
        "cpus": to_list(cpus),
        "kept_cpus": to_list(kept),
        "memory_kb": {str(cell.node): cell.memory_kb for cell in placement.cells},
        "page_kb": placement.requirement.page_kb,
        "cpu_model": cpu_model,
    }


def original_of(planner: Planner, name: str) -> Domain | None:
    """A guest's domain before tuning, if it held anything. The run that undoes the tuning gives that back."""
    if earlier := memos.guest(name).read(planner.facts["state"]):
        return earlier.get("original")
    for domain in domains(planner).by_name.get(name, []):
        if domain["cpus"] or domain["helper_cpus"] or any(one["nodes"] or one["page_kb"] for one in domain["memory"]):
            return domain
    return None


@decision
def existing_placements(planner: Planner) -> dict[str, list[ExistingPlacement]]:
    """Where guests are by the record, and failing that by their domains' own pins."""
    found: dict[str, list[ExistingPlacement]] = {}
    for name in recorded_names(planner):
        if memo := planner.memo(memos.guest(name)):
            memory = {int(node): kb for node, kb in memo["memory_kb"].items()}
            found[name] = [ExistingPlacement(parse(memo["cpus"]), memory)]
    virt = planner.facts["state"]["virt"]
    for domain in virt["defined"] + virt["running"]:
        bound: Counter[int] = Counter()
        for part in (part for part in domain["memory"] if part["nodes"].isdecimal()):
            bound[int(part["nodes"])] += part["kb"]
        cpus = parse(domain["cpus"])
        # Memory on other nodes than the pins' is a mistake or a memoryless node's; either way it is ours to decide.
        is_local = not cpus or bound.keys() >= nodes_of(planner.layout, cpus)
        if cpus or bound:
            existing = ExistingPlacement(cpus, bound if is_local else {}, planned=False)
            found.setdefault(domain["name"], []).append(existing)
    return found


def _holding(layout: Layout, placement: Placement) -> Holding:
    memory: Counter[Account] = Counter()
    for cell in placement.cells:
        memory[placement.requirement.page_kb or GENERAL, cell.memory_node] += cell.memory_kb
    return Holding(
        "guest", placement.requirement.name, _kept_cpus(layout, placement), memory, shared=not placement.cores
    )


def _kept_cpus(layout: Layout, placement: Placement) -> CpuSet:
    if not placement.requirement.exclusive_l3:
        return placement.cpus
    return frozenset().union(*(layout.ccxs[core.ccx].cpus for core in placement.cores))
