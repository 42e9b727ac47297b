# SPDX-License-Identifier: GPL-3.0-or-later
"""The workload cores, grouped and numbered as launchers and schedulers see them."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.cpuset import to_list
from ...module_utils.topology.inference import SAME_DOMAIN
from .layout import Core, cpus_of
from .planner import Planner, decision
from .reserved import reservation

Place = list[Core]


@decision
def hwloc_cores(planner: Planner) -> list[Core]:
    """Every core in hwloc's logical order, which sorts each level of the machine by its lowest CPU."""
    layout, facts = planner.layout, planner.facts
    with_cpus = [node for node in layout.nodes.values() if node.cpus]
    domains = {
        node.id: min(
            other.id for other in with_cpus if other is node or layout.distance(node.id, other.id) <= SAME_DOMAIN
        )
        for node in with_cpus
    }
    lowest: dict[tuple[str, int], int] = {}
    keys = {}
    for ccx in layout.ccxs:
        ccd = facts["ccxs"][ccx.id]["ccd"] if facts["ccd_source"] == "kernel" else None
        around = [("socket", ccx.socket), ("ccx", ccx.id)]
        around += [] if ccx.node is None else [("domain", domains[ccx.node]), ("node", ccx.node)]
        around += [] if ccd is None else [("ccd", ccd)]
        # The levels nest, in an order that depends on the BIOS; a wider one never has a higher lowest CPU.
        keys[ccx.id] = sorted(lowest.setdefault(level, ccx.cores[0].threads[0]) for level in around)
    return [core for ccx in sorted(layout.ccxs, key=lambda ccx: keys[ccx.id]) for core in ccx.cores]


@decision
def workload_cores(planner: Planner) -> list[Core]:
    workload = reservation(planner).workload
    return [core for core in hwloc_cores(planner) if core.threads[0] in workload]


def places(planner: Planner, per: str) -> list[Place]:
    """The workload cores of each `core`, `l3` or `node` that has any. Those without a node make one `node`."""
    return grouped(workload_cores(planner), per)


def grouped(cores: Iterable[Core], per: str) -> list[Place]:
    groups: dict[int | None, Place] = {}
    for core in cores:
        groups.setdefault(core.node if per == "node" else core.ccx if per == "l3" else core.threads[0], []).append(core)
    return list(groups.values())


def places_by_node(planner: Planner) -> dict[int, Place]:
    """Without the cores that have no node."""
    return {place[0].node: place for place in places(planner, "node") if place[0].node is not None}


def nearest_place(planner: Planner, node: int) -> Place:
    """The workload cores of a node, or of the nearest node that has some."""
    return min(places(planner, "node"), key=lambda place: planner.layout.distance(node, place[0].node))


def cpu_list(place: Place) -> str:
    return to_list(cpus_of(place))
