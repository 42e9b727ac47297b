# SPDX-License-Identifier: GPL-3.0-or-later
"""The machine beneath a Xen dom0, in Xen's CPU numbers."""

from __future__ import annotations

from ..cpuset import CpuSet, to_list
from ..virt.xl import Info
from .cpus import L3, Complex
from .model import CpuInfo, Node

# Each CCX has this many core ids, however few of its cores are enabled.
_CORE_IDS_PER_CCX = {"1": 4, "2": 4, "3": 8, "4": 8, "4c": 8, "5": 8, "5c": 16}


def complexes_of(info: Info, cpu: CpuInfo, notes: list[str]) -> list[Complex]:
    """Xen does not tell which CPUs share an L3."""
    width = _CORE_IDS_PER_CCX.get(cpu["zen"] or "")
    how = f"inferred: {width} core ids to a CCX" if width else "unknown: each node of a socket counts as one CCX"
    notes.append(f"This is Xen's dom0. The layout is the machine's, in Xen's CPU numbers. L3 sharing is {how}.")
    groups: dict[tuple[int, int, int], dict[int, set[int]]] = {}
    for number, (core, socket, node) in sorted(info.cpus.items()):
        groups.setdefault((node, socket, core // width if width else 0), {}).setdefault(core, set()).add(number)
    found = []
    for (node, socket, l3), cores in groups.items():
        ccx = Complex([frozenset(core) for core in cores.values()], node, socket, None, None)
        found.append(ccx._replace(l3=L3(ccx.cpus, l3, None)) if width else ccx)
    return found


def node_cpus(info: Info) -> dict[int, CpuSet]:
    ids = sorted(info.nodes.keys() | {cpu.node for cpu in info.cpus.values()})
    return {node: frozenset(number for number, cpu in info.cpus.items() if cpu.node == node) for node in ids}


def node_of(info: Info, node: int, cpus: CpuSet, socket: int | None) -> Node:
    ids, found = list(node_cpus(info)), info.nodes.get(node)
    # A node's size is that of its address range, and the first one's includes the hole below 4 GiB.
    hole = sum(one.memory_mb for one in info.nodes.values()) - int(info.fields.get("total_memory", 1 << 40))
    return {
        "id": node,
        "cpus": to_list(cpus),
        "socket": socket,
        "memory_mb": found.memory_mb - (max(hole, 0) if node == min(info.nodes) else 0) if found else 0,
        "free_mb": found.free_mb if found else 0,
        "reclaimable_mb": 0,
        "distances": [found.distances[other] for other in ids] if found and ids[-1] < len(found.distances) else None,
        "hugepages": [],
    }
