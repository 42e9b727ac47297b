# SPDX-License-Identifier: GPL-3.0-or-later
"""How much memory schedulers may hand out, and how much they leave to the host."""

from __future__ import annotations

from typing import Literal

from ...module_utils import sizes
from ...module_utils.errors import EpycError
from ..hugepages.pools import Pools, hugepage_pools
from ..planning import memos
from ..planning.capacity import Pool, host_allowance_kb, host_memory_kb, memory_by_node, memory_is_as
from ..planning.planner import Planner
from ..settings.kinds import Percent

# MemTotal moves a little with each kernel. A recorded figure stands within this share, which is inside Slurm's margin.
_TOLERANCE = 0.008
_SLURM_MARGIN = 0.01


def steady_total_mb(planner: Planner, consumer: str) -> int | None:
    """The host's memory, as it was when the consumer's file was installed."""
    total_kb, recorded = host_memory_kb(planner), planner.memo(memos.total_mb(consumer))
    if not total_kb:
        return None
    if recorded and abs(recorded - (total_kb >> 10)) <= recorded * _TOLERANCE:
        return int(recorded)
    return total_kb >> 10


def steady_nodes_kb(planner: Planner) -> dict[str, int]:
    recorded = planner.memo(memos.KUBELET_NODES)
    return dict(recorded) if recorded and memory_is_as(planner, recorded) else memory_by_node(planner)


def ordinary_mb(planner: Planner, total_mb: int) -> int:
    """Without the planned huge pages, and a little low: Slurm drains a node that has less than it declared."""
    return int(total_mb * (1 - _SLURM_MARGIN)) - (sum(pool.total_kb for pool in planned_pools(planner)) >> 10)


def ordinary_mb_by_node(planner: Planner) -> dict[int, int]:
    """What the planned huge pages leave of each node that has both CPUs and memory."""
    pools = planned_pools(planner)
    return {
        int(node): (kb - sum(pool.size_kb * pool.nodes.get(int(node), 0) for pool in pools)) >> 10
        for node, kb in steady_nodes_kb(planner).items()
        if kb
    }


def kept_mb(planner: Planner, consumer: Literal["slurm", "kubelet"], total_mb: int) -> int:
    """The consumer's `reserved_memory`, or the share that huge pages and guests leave the host too."""
    options = planner.settings["slurm"] if consumer == "slurm" else planner.settings["kubelet"]
    asked, ordinary = options.get("reserved_memory"), ordinary_mb(planner, total_mb)
    if asked is None:
        return min(total_mb - (host_allowance_kb(total_mb << 10) >> 10), ordinary // 2)
    kept = int(total_mb * asked.value / 100) if isinstance(asked, Percent) else int(asked) >> 10
    if kept >= ordinary:
        raise EpycError(
            f"epyc_{consumer}: reserved_memory of {sizes.about(kept << 10)} leaves nothing for workloads; "
            f"it must be less than {sizes.about(ordinary << 10)}"
        )
    return kept


def planned_pools(planner: Planner) -> list[Pool]:
    pools = hugepage_pools(planner)
    return pools.pools if isinstance(pools, Pools) else []
