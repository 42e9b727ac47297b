# SPDX-License-Identifier: GPL-3.0-or-later
"""What huge pages and guests may take of a host's memory, and the pools that it has been given."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils import sizes
from .planner import Planner

_GIB = sizes.KB_PER["G"]


@dataclass(frozen=True)
class Pool:
    size_kb: int
    # Page counts by node id.
    nodes: dict[int, int]
    is_default: bool = False

    @property
    def total_kb(self) -> int:
        return self.size_kb * sum(self.nodes.values())


def node_allowance_kb(memory_kb: int) -> int:
    """What huge pages may take of a node. Its kernel data, page tables and device buffers need the rest."""
    return memory_kb - max(memory_kb * 3 // 100, min(_GIB // 2, memory_kb // 5))


def host_allowance_kb(memory_kb: int) -> int:
    """What huge pages and guests may take of a host, for it still to boot and run its services."""
    return memory_kb - max(memory_kb // 20, min(4 * _GIB, memory_kb // 5))


def host_memory_kb(planner: Planner) -> int | None:
    """Memory on nodes without CPUs (CXL, GPUs) may be missing at boot, so it does not count."""
    amounts = [node.memory_kb for node in planner.layout.nodes.values() if node.cpus]
    return None if None in amounts else sum(amount or 0 for amount in amounts)


def page_sizes(planner: Planner) -> set[int]:
    offered = {pool["size_kb"] for node in planner.facts["nodes"] for pool in node["hugepages"]}
    return offered or {2 << 10, *([] if planner.facts["cpu"]["page_1g"] is False else [_GIB])}


def recorded_pools(planner: Planner) -> list[Pool]:
    memo = planner.memo("memory", "hugepages") or planner.memo("kernel_cmdline", "hugepages") or {"pools": []}
    return [Pool(pool["size_kb"], {int(node): n for node, n in pool["nodes"].items()}) for pool in memo["pools"]]
