# SPDX-License-Identifier: GPL-3.0-or-later
"""NUMA nodes: their CPUs, memory, huge pages and distances."""

from __future__ import annotations

import re

from .. import cpuset
from ..cpuset import CpuSet
from ..errors import EpycError
from ..host import Host
from .model import HugePages, Node
from .sysfs import NODE_DIR, natural, numbered, read_cpus

# The largest MAX_NUMNODES that a kernel can be built with.
MAX_NODES = 1024

_MEMINFO_LINE = re.compile(r"(\S+): +([0-9]{1,18}) kB")


def read_node_cpus(host: Host, online: CpuSet, notes: list[str]) -> dict[int, CpuSet]:
    """Each node's online CPUs, by node id. No CPU is in two, and those of an offline node are in none."""
    ids = numbered(host, NODE_DIR, "node")
    if not ids:
        notes.append("The kernel shows no NUMA nodes; the whole machine counts as node 0.")
        return {0: online}
    if ids[-1] >= MAX_NODES:
        raise EpycError(f"{NODE_DIR}/node{ids[-1]} is past the limit: the highest node number is {MAX_NODES - 1}")
    found = {}
    free = online
    silent = []
    for node in ids:
        listed = read_cpus(host, f"{NODE_DIR}/node{node}/cpulist", f"{NODE_DIR}/node{node}/cpumap")
        if listed is None:
            silent.append(node)
        # Under numa=fake, several nodes list the same CPUs.
        found[node] = free.intersection(listed or ())
        free -= found[node]
    if free and silent:
        raise EpycError(
            f"no node under {NODE_DIR} lists the online CPUs {cpuset.to_list(free)}; "
            f"a capture needs each node's cpulist or cpumap, and node{silent[0]} has neither"
        )
    if free:
        notes.append(f"No online node lists CPUs {cpuset.to_list(free)}, so their node is null.")
    return found


def read_node(host: Host, node: int, cpus: CpuSet, socket: int | None, node_count: int) -> Node:
    folder = f"{NODE_DIR}/node{node}"
    memory = _read_meminfo(host, f"{folder}/meminfo")
    pages = _read_hugepages(host, f"{folder}/hugepages")
    distances = [n for n in map(natural, (host.value(f"{folder}/distance") or "").split()) if n is not None]
    if node_count == 1:
        memory = memory or _read_meminfo(host, "/proc/meminfo")
        pages = pages or _read_hugepages(host, "/sys/kernel/mm/hugepages")
        distances = distances or [10]
    return {
        "id": node,
        "cpus": cpuset.to_list(cpus),
        "socket": socket,
        "memory_mb": memory["MemTotal"] // 1024 if "MemTotal" in memory else None,
        "free_mb": memory["MemFree"] // 1024 if "MemFree" in memory else None,
        "reclaimable_mb": _reclaimable_mb(memory),
        "distances": distances if len(distances) == node_count else None,
        "hugepages": pages,
    }


def _read_meminfo(host: Host, path: str) -> dict[str, int]:
    return {name: int(kb) for name, kb in _MEMINFO_LINE.findall(host.value(path) or "")}


def _reclaimable_mb(kb: dict[str, int]) -> int | None:
    # FilePages would also count tmpfs, which cannot be dropped.
    if "Active(file)" not in kb or "Inactive(file)" not in kb:
        return None
    clean = kb["Active(file)"] + kb["Inactive(file)"] - kb.get("Dirty", 0) - kb.get("Writeback", 0)
    return (max(clean, 0) + kb.get("SReclaimable", 0)) // 1024


def _read_hugepages(host: Host, folder: str) -> list[HugePages]:
    pools: list[HugePages] = []
    for size_kb in numbered(host, folder, "hugepages-", "kB"):
        total = natural(host.value(f"{folder}/hugepages-{size_kb}kB/nr_hugepages"))
        free = natural(host.value(f"{folder}/hugepages-{size_kb}kB/free_hugepages"))
        if total is not None:
            # Pages not known to be free count as in use, so that nothing is planned on them.
            pools.append({"size_kb": size_kb, "total": total, "free": free or 0})
    return pools
