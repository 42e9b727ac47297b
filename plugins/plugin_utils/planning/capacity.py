# SPDX-License-Identifier: GPL-3.0-or-later
"""What huge pages and guests may take of a host's memory, and the pools that it has been given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ...module_utils import sizes
from ...module_utils.boot.line import HUGEPAGES, label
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


def foreign_pools(planner: Planner, planned_sizes: Collection[int]) -> list[Pool]:
    """The live pools that someone else set up, and that will stay beside ours."""
    applied, settings = planner.facts["state"]["applied"], planner.settings
    removed = " ".join(settings.get("kernel_args_absent") or []).split()
    replaces_free_pools = f"kernel_args:{HUGEPAGES}" in applied.get("kernel_cmdline", {}) and (
        planner.prunes or settings["kernel_args"] is not None
    )
    if settings["force_hugepages"] or replaces_free_pools or HUGEPAGES in map(label, removed):
        return []
    # A pool that we made for another layout is still ours.
    subjects = (applied.get(role, {}).get("hugepages") for role in ("memory", "kernel_cmdline"))
    ours = {pool["size_kb"] for subject in subjects if subject and subject["memo"] for pool in subject["memo"]["pools"]}
    counts: dict[int, dict[int, int]] = {}
    for node in planner.facts["nodes"]:
        for pool in node["hugepages"]:
            if pool["total"] and node["cpus"] and pool["size_kb"] not in (*ours, *planned_sizes):
                counts.setdefault(pool["size_kb"], {})[node["id"]] = pool["total"]
    return [Pool(size_kb, nodes) for size_kb, nodes in counts.items()]
