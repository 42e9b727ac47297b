# SPDX-License-Identifier: GPL-3.0-or-later
"""The CPUs, memory and huge pages that existing domains use, which a plan must not give away."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ...module_utils.cpuset import CpuSet, parse, to_list
from ...module_utils.virt.model import Domain, Memory
from ..planning import memos
from ..planning.layout import Layout
from ..planning.listed import listed_names, recorded_names
from ..planning.planner import Planner, decision
from ..planning.reserved import reservation
from ..settings.setting import Keyword
from .memory import apportion
from .model import GENERAL, HOST, Account, ExistingPlacement, Placement


@dataclass(frozen=True)
class DomainUsage:
    """What one domain takes of the host."""

    name: str
    cpus: CpuSet
    # In kB, by page size (or GENERAL) and node (or HOST, where it may come from any).
    memory: Counter[Account]


def memo_of(layout: Layout, placement: Placement, cpu_model: str | None = None) -> memos.GuestMemo:
    """What the host's record keeps of a placement."""
    whole = frozenset().union(*(layout.ccxs[core.ccx].cpus for core in placement.cores))
    cpus = placement.cpus if placement.cores else frozenset()
    return {
        "cpus": to_list(cpus),
        "kept_cpus": to_list(whole if placement.requirement.exclusive_l3 else cpus),
        "memory_kb": {str(cell.node): cell.memory_kb for cell in placement.cells},
        "page_kb": placement.requirement.page_kb,
        "cpu_model": cpu_model,
    }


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
        is_local = not cpus or bound.keys() >= _nodes_of(planner.layout, cpus)
        found.setdefault(domain["name"], []).append(ExistingPlacement(cpus, bound if is_local else {}, planned=False))
    return found


@decision
def other_domains(planner: Planner) -> list[DomainUsage]:
    """Every domain that is not in `epyc_guests`. One whose tuning this run undoes counts only while it runs."""
    asked, virt = planner.settings["guests"], planner.facts["state"]["virt"]
    declared = listed_names(planner)
    recorded = set(recorded_names(planner)) - declared
    leaves = asked is Keyword.ABSENT or (planner.prunes and asked is not Keyword.UNMANAGED)
    found = [] if leaves else [_recorded(planner, name) for name in sorted(recorded)]
    untuned = recorded if leaves and (virt["libvirt"] or virt.get("proxmox")) else set()
    found += [usage_of(planner, domain, False) for domain in virt["defined"] if domain["name"] not in untuned]
    found += [usage_of(planner, domain, True) for domain in virt["running"]]
    merged: dict[str, DomainUsage] = {}
    for one in (one for one in found if one.name not in declared):
        other = merged.get(one.name, one)
        merged[one.name] = DomainUsage(one.name, one.cpus | other.cpus, one.memory | other.memory)
    return list(merged.values())


def usage_of(planner: Planner, domain: Domain, runs: bool) -> DomainUsage:
    layout, cpus = planner.layout, _held(planner, domain["cpus"], domain["vcpus"])
    memory: Counter[Account] = Counter()
    for part in domain["memory"]:
        nodes = parse(part["nodes"]) & layout.nodes.keys() or {layout.memory_node(n) for n in _nodes_of(layout, cpus)}
        if nodes or part["page_kb"] or runs:
            memory += _spread(part, sorted(nodes) or [HOST])
    return DomainUsage(domain["name"], cpus | _held(planner, domain["helper_cpus"], domain["vcpus"]), memory)


def _recorded(planner: Planner, name: str) -> DomainUsage:
    memo = planner.memo(memos.guest(name))
    memory: Counter[Account] = Counter()
    if not memo:
        return DomainUsage(name, frozenset(), memory)
    for node, kb in memo["memory_kb"].items():
        memory[memo["page_kb"] or GENERAL, planner.layout.memory_node(int(node))] += kb
    return DomainUsage(name, parse(memo["kept_cpus"]), memory)


def _held(planner: Planner, listed: str, vcpus: int) -> CpuSet:
    """A domain that merely keeps off the reserved cores is not pinned; nor, among shared guests, is one on a node."""
    workload = reservation(planner).workload
    cpus = parse(listed) & workload
    if planner.settings["guest_mode"] == "shared":
        ranges = [node.cpus & workload for node in planner.layout.nodes.values()]
        return frozenset() if any(cpus >= each for each in ranges if each) else cpus
    return frozenset() if cpus == workload and len(cpus) > vcpus * planner.facts["threads_per_core"] else cpus


def _nodes_of(layout: Layout, cpus: CpuSet) -> set[int]:
    return {node.id for node in layout.nodes.values() if node.cpus & cpus}


def _spread(part: Memory, nodes: list[int]) -> Counter[Account]:
    unit = part["page_kb"] or 1
    pages = -(-part["kb"] // unit)
    nodes = nodes[:pages]
    counts = apportion(pages, [1] * len(nodes)) if nodes else []
    return Counter({(part["page_kb"] or GENERAL, node): n * unit for node, n in zip(nodes, counts, strict=True)})
