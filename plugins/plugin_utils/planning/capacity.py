# SPDX-License-Identifier: GPL-3.0-or-later
"""What huge pages and guests may take of a host's memory, and the pools that it has been given."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...module_utils import sizes
from ...module_utils.boot.line import HUGEPAGES, label
from ..settings.setting import POOL_ROLES
from . import memos
from .memos import PoolCounts, PoolOrigin, PoolsMemo
from .planner import Planner

_GIB = sizes.KB_PER["G"]
# The request of a pool that is sized for the guests.
FOR_GUESTS = "guests"
# Recorded figures are kept until a node's memory changes by more than this share, or by more than `boot_shift_kb`
# where that is larger.
MEMORY_TOLERANCE = 0.02


@dataclass(frozen=True)
class Pool:
    size_kb: int
    # Page counts by node id.
    nodes: dict[int, int]
    is_default: bool = False
    # What the counts were worked out from: the setting's entry with the nodes that it was for, and each node's memory.
    request: str = ""
    memory_kb: Mapping[str, int] = field(default_factory=dict)
    # The counts before the pages followed bound services.
    spread: dict[int, int] | None = None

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


def boot_shift_kb(memory_kb: int) -> int:
    """How far a boot may move a node's memory: each kernel keeps another share, and its image lands on any node."""
    return memory_kb // 200 + (128 << 10)


def memory_by_node(planner: Planner) -> dict[str, int]:
    return {str(node.id): node.memory_kb or 0 for node in planner.layout.nodes.values() if node.cpus}


def memory_is_as(planner: Planner, recorded: Mapping[str, int]) -> bool:
    """Whether what was planned for the nodes' `recorded` memory still suits them."""
    now, total = memory_by_node(planner), sum(recorded.values())
    return (
        now.keys() == recorded.keys()
        and abs(sum(now.values()) - total) <= total * MEMORY_TOLERANCE
        and all(abs(now[node] - kb) <= max(kb * MEMORY_TOLERANCE, boot_shift_kb(kb)) for node, kb in recorded.items())
    )


def page_sizes(planner: Planner) -> set[int]:
    offered = {pool["size_kb"] for node in planner.facts["nodes"] for pool in node["hugepages"]}
    return offered or {2 << 10, *([] if planner.facts["cpu"]["page_1g"] is False else [_GIB])}


def as_data(pools: list[Pool]) -> list[PoolCounts]:
    return [
        {"size_kb": pool.size_kb, "nodes": {str(node): count for node, count in pool.nodes.items()}} for pool in pools
    ]


def describe(pools: list[Pool]) -> str:
    def counts(pool: Pool) -> str:
        if len(set(pool.nodes.values())) == 1 and len(pool.nodes) > 1:
            return f"{next(iter(pool.nodes.values()))} on each of {len(pool.nodes)} nodes"
        return ", ".join(f"{count} on node {node}" for node, count in pool.nodes.items())

    return "; ".join(f"{sizes.show(pool.size_kb)}: {counts(pool)}" for pool in pools) or "none"


def memo_of(pools: list[Pool]) -> PoolsMemo:
    """What the host's record keeps of these pools."""
    entries, _, nodes = zip(*(pool.request.partition(" on ") for pool in pools), strict=True)
    request = f"{'; '.join(entries)} on {nodes[0]}" if nodes[0] else FOR_GUESTS
    memo = PoolsMemo(request=request, memory_kb=dict(pools[0].memory_kb), pools=as_data(pools))
    origins = {
        str(pool.size_kb): PoolOrigin(request=pool.request, memory_kb=dict(pool.memory_kb), default=pool.is_default)
        for pool in pools
    }
    if any(_origin(memo, pool.size_kb) != origins[str(pool.size_kb)] for pool in pools):
        memo["origins"] = origins
    if spread := [Pool(pool.size_kb, pool.spread) for pool in pools if pool.spread]:
        memo["spread"] = as_data(spread)
    return memo


def _origin(memo: PoolsMemo, size_kb: int) -> PoolOrigin:
    if "origins" in memo:
        return memo["origins"][str(size_kb)]
    request, on, nodes = memo["request"].partition(" on ")
    if on:
        entry = next((entry for entry in request.split("; ") if f"size={size_kb}" in entry.split()), "")
        request = f"{entry} on {nodes}"
    return PoolOrigin(request=request, memory_kb=memo["memory_kb"], default="default=True" in request.split())


def pools_of(planner: Planner, role: str) -> list[Pool]:
    """The pools that a role has recorded for this layout."""
    memo = planner.memo(memos.pools(role))
    return [_recorded(memo, pool) for pool in memo["pools"]] if memo else []


def _recorded(memo: PoolsMemo, pool: PoolCounts) -> Pool:
    def by_node(counts: PoolCounts) -> dict[int, int]:
        return {int(node): count for node, count in counts["nodes"].items()}

    size_kb, origin = pool["size_kb"], _origin(memo, pool["size_kb"])
    spread = next((by_node(even) for even in memo.get("spread", []) if even["size_kb"] == size_kb), None)
    return Pool(size_kb, by_node(pool), origin["default"], origin["request"], origin["memory_kb"], spread)


def is_kept(planner: Planner, pool: Pool) -> bool:
    """Whether this call sets other pools, and leaves this recorded one as it is."""
    asked = planner.settings["hugepages"]
    if planner.prunes:
        return False
    if asked == "guests":
        return pool.request != FOR_GUESTS
    return isinstance(asked, list) and bool(asked) and all(request["size"] != pool.size_kb for request in asked)


def kept_pools(planner: Planner, planned_sizes: Collection[int]) -> list[Pool]:
    """Our pools from earlier calls that stay beside the planned ones."""
    return [pool for pool in _every_recorded(planner) if is_kept(planner, pool) and pool.size_kb not in planned_sizes]


def recorded_pools(planner: Planner) -> list[Pool]:
    """Our recorded pools that this call replaces or undoes."""
    return [pool for pool in _every_recorded(planner) if not is_kept(planner, pool)]


def _every_recorded(planner: Planner) -> list[Pool]:
    return list({pool.size_kb: pool for role in POOL_ROLES for pool in pools_of(planner, role)}.values())


def removes_boot_pools(planner: Planner) -> bool:
    return HUGEPAGES in map(label, " ".join(planner.settings.get("kernel_args_absent") or []).split())


def foreign_pools(planner: Planner, planned_sizes: Collection[int]) -> list[Pool]:
    """The live pools that someone else set up, and that will stay beside ours."""
    applied, settings = planner.facts["state"]["applied"], planner.settings
    replaces_free_pools = f"kernel_args:{HUGEPAGES}" in applied.get("kernel_cmdline", {}) and (
        planner.prunes or settings["kernel_args"] is not None
    )
    if settings["force_hugepages"] or replaces_free_pools or removes_boot_pools(planner):
        return []
    # A pool that we made for another layout is still ours.
    recorded = (memos.pools(role).read(planner.facts["state"]) for role in POOL_ROLES)
    ours = {pool["size_kb"] for memo in recorded if memo for pool in memo["pools"]}
    counts: dict[int, dict[int, int]] = {}
    for node in planner.facts["nodes"]:
        for pool in node["hugepages"]:
            if pool["total"] and node["cpus"] and pool["size_kb"] not in (*ours, *planned_sizes):
                counts.setdefault(pool["size_kb"], {})[node["id"]] = pool["total"]
    return [Pool(size_kb, nodes) for size_kb, nodes in counts.items()]
