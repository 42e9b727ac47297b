# SPDX-License-Identifier: GPL-3.0-or-later
"""How many huge pages each node gets."""

from __future__ import annotations

from ...module_utils import sizes
from ...module_utils.errors import EpycError
from ..planning.capacity import (
    Pool,
    describe,
    foreign_pools,
    host_allowance_kb,
    host_memory_kb,
    kept_pools,
    memory_by_node,
    node_allowance_kb,
    page_sizes,
)
from ..planning.planner import Planner
from ..planning.reserved import reservation
from ..settings.generated.values import PoolSpec
from ..settings.kinds import Percent


def request_text(planner: Planner, request: PoolSpec) -> str:
    """Recorded with the counts, which stand only while it is the same."""
    return f"{' '.join(f'{key}={value}' for key, value in sorted(request.items()))} on {_eligible_nodes(planner)}"


def divided(planner: Planner, requests: list[PoolSpec]) -> list[Pool]:
    """A pool for each request, in the room that the pools of other sizes leave."""
    layout, total = planner.layout, host_memory_kb(planner)
    if total is None and requests:
        planner.note("The nodes do not tell their memory, so the huge page counts are unchecked.")
    unlimited = 1 << 50
    room = {
        node.id: unlimited if node.memory_kb is None else node_allowance_kb(node.memory_kb)
        for node in layout.nodes.values()
    }
    host_room = unlimited if total is None else host_allowance_kb(total)
    planned_sizes = [request["size"] for request in requests]
    foreign, kept = foreign_pools(planner, planned_sizes), kept_pools(planner, planned_sizes)
    for pool in foreign + kept:
        # A node without CPUs may have gone since its count was recorded.
        counts = {node: count for node, count in pool.nodes.items() if node in layout.nodes}
        host_room = max(host_room - pool.size_kb * sum(n for node, n in counts.items() if layout.nodes[node].cpus), 0)
        room |= {node: max(room[node] - count * pool.size_kb, 0) for node, count in counts.items()}
    pools = {}
    # Listed counts cannot give way, so they go first; then the largest pages, which divide least evenly.
    for request in sorted(requests, key=lambda request: ("nodes" not in request, -request["size"])):
        size = request["size"]
        _require_size(planner, size)
        fits = {node: kb // size for node, kb in room.items()}
        place = _listed if "nodes" in request else _spread
        try:
            counts = place(planner, request, fits, host_room // size)
        except EpycError as error:
            raise EpycError(f"{error}{_other_pools(foreign, kept)}") from None
        for node, count in counts.items():
            room[node] -= count * size
            host_room -= count * size if layout.nodes[node].cpus else 0
        pools[size] = Pool(
            size, counts, request.get("default", False), request_text(planner, request), memory_by_node(planner)
        )
    return [pools[size] for size in planned_sizes]


def _other_pools(foreign: list[Pool], kept: list[Pool]) -> str:
    text = ""
    if foreign:
        text += (
            f". Other pools count too ({describe(foreign)}); if they will be gone by the next boot, "
            "set epyc_force_hugepages"
        )
    if kept:
        text += f". Pools from an earlier run count too ({describe(kept)}); to drop one, list its size with count: 0"
    return text


def _require_size(planner: Planner, size_kb: int) -> None:
    offered = page_sizes(planner)
    if size_kb not in offered:
        names = " and ".join(map(sizes.show, sorted(offered)))
        raise EpycError(f"this host has no pages of {sizes.show(size_kb)}; it has {names}")


def _listed(planner: Planner, request: PoolSpec, fits: dict[int, int], host_fits: int) -> dict[int, int]:
    nodes, size = planner.layout.nodes, sizes.show(request["size"])
    with_memory = [node.id for node in nodes.values() if node.memory_kb != 0]
    counts = {node: count for node, count in sorted(request["nodes"].items()) if count or node in with_memory}
    for node, count in counts.items():
        if node not in with_memory:
            lack = "has no memory" if node in nodes else "does not exist"
            raise EpycError(f"node {node} {lack}; the nodes with memory are {', '.join(map(str, with_memory))}")
        if count > fits[node]:
            raise EpycError(
                f"{count} pages of {size} leave node {node} too little memory; at most {fits[node]} fit there"
            )
    if (total := sum(count for node, count in counts.items() if nodes[node].cpus)) > host_fits:
        raise EpycError(f"{total} pages of {size} leave the host too little memory; at most {host_fits} fit in all")
    return counts


def _spread(planner: Planner, request: PoolSpec, fits: dict[int, int], host_fits: int) -> dict[int, int]:
    size, nodes = request["size"], _eligible_nodes(planner)
    amount = request.get("total", request.get("count", 0) * size)
    if isinstance(amount, Percent):
        memory = [planner.layout.nodes[node].memory_kb for node in nodes]
        if None in memory:
            raise EpycError(f"the nodes do not tell their memory, so {amount} of it is unknown; give a size")
        shares = {node: int((kb or 0) * amount.value / 100) // size for node, kb in zip(nodes, memory, strict=True)}
        pages, shown, is_zero = sum(shares.values()), str(amount), not amount.value
    else:
        shares, pages, shown, is_zero = {}, amount // size, sizes.show(amount), not amount
    most = min(sum(fits[node] for node in nodes), host_fits)
    if pages > most:
        raise EpycError(
            f"{shown} of {sizes.show(size)} pages leaves this host too little memory to boot; "
            f"the most that fits is {sizes.show(most * size)} ({most} pages)"
        )
    if not pages and not is_zero:
        raise EpycError(
            f"{shown} comes to less than one page of {sizes.show(size)}; ask for more, or for smaller pages"
        )
    if shares and all(count <= fits[node] for node, count in shares.items()):
        return shares
    counts: dict[int, int] = {}
    # Equal shares, the smallest nodes first so that what they cannot hold goes to the others. Among nodes with room
    # to spare the order is by id, which memory moving a little does not change; the host is busiest on the first.
    for done, node in enumerate(sorted(nodes, key=lambda node: (min(fits[node], -(-pages // len(nodes))), node))):
        counts[node] = min(fits[node], (pages - sum(counts.values())) // (len(nodes) - done))
    for node in reversed(nodes):
        counts[node] += min(fits[node] - counts[node], pages - sum(counts.values()))
    return {node: counts[node] for node in nodes}


def _eligible_nodes(planner: Planner) -> list[int]:
    """Those with both memory and workload CPUs; failing that, the memory nearest to such CPUs."""
    layout, workload = planner.layout, reservation(planner).workload
    working = [node for node in layout.nodes.values() if node.cpus & workload]
    return [node.id for node in working if node.memory_kb != 0] or sorted(
        {layout.memory_node(node.id) for node in working}
    )
