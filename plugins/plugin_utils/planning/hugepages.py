# SPDX-License-Identifier: GPL-3.0-or-later
"""How many huge pages each node gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils import sizes
from ...module_utils.boot import pages as boot_pages
from ...module_utils.errors import EpycError
from ..guests.pools import pools_for_guests, protect_domains
from ..settings.kinds import Percent
from ..settings.setting import Keyword
from .capacity import (
    Pool,
    foreign_pools,
    host_allowance_kb,
    host_memory_kb,
    node_allowance_kb,
    page_sizes,
    recorded_pools,
)
from .planner import Planner, decision
from .reserved import reservation

# Recorded counts stand until a node's memory moves by more than this share.
_MEMORY_TOLERANCE = 0.02


@dataclass(frozen=True)
class Pools:
    pools: list[Pool]
    memo: Any


@decision
def hugepage_pools(planner: Planner) -> Pools | Keyword | None:
    asked = planner.settings["hugepages"]
    if asked == "guests":
        return _for_guests(planner)
    if asked is Keyword.ABSENT or (asked is None and planner.prunes):
        _protect_pages_in_use(planner, [])
    if asked is None or isinstance(asked, Keyword):
        return asked
    requests = [] if asked == "none" else asked
    try:
        pools, how = _recorded(planner, requests) or _divided(planner, requests)
        _protect_ordinary_guests(planner, pools)
    except EpycError as error:
        raise EpycError(f"epyc_hugepages: {error}") from None
    _protect_pages_in_use(planner, pools)
    planner.decide("hugepages", describe(pools), f"{planner.settings.source('hugepages')}: {how}")
    memo = _standing_memo(planner, requests) or {
        "request": _request_text(planner, requests),
        "memory_kb": _memory_by_node(planner),
        "pools": as_data(pools),
    }
    return Pools(pools, memo)


def require_room(planner: Planner, args: list[str]) -> None:
    """Pools that are written as kernel arguments can keep a host from booting as well as any."""
    requests: list[dict[str, Any]] = []
    for size, text in boot_pages.parse(args).counts.items():
        if counts := boot_pages.per_node(text):
            requests.append(
                {"size": size, "count": counts[None]} if None in counts else {"size": size, "nodes": counts}
            )
    if requests:
        try:
            _protect_ordinary_guests(planner, _divided(planner, requests)[0])
        except EpycError as error:
            raise EpycError(f"epyc_kernel_args: {error}") from None


def _for_guests(planner: Planner) -> Pools | Keyword | None:
    if planner.settings["guests"] is None and not recorded_pools(planner):
        return None
    pools = pools_for_guests(planner)
    try:
        _protect_ordinary_guests(planner, pools)
    except EpycError as error:
        raise EpycError(f"epyc_hugepages: {error}") from None
    planner.decide(
        "hugepages", describe(pools), f"{planner.settings.source('hugepages')}: what each node's guests need"
    )
    return Pools(pools, {"request": "guests", "memory_kb": {}, "pools": as_data(pools)})


def as_data(pools: list[Pool]) -> list[dict[str, Any]]:
    return [
        {"size_kb": pool.size_kb, "nodes": {str(node): count for node, count in pool.nodes.items()}} for pool in pools
    ]


def describe(pools: list[Pool]) -> str:
    def counts(pool: Pool) -> str:
        if len(set(pool.nodes.values())) == 1 and len(pool.nodes) > 1:
            return f"{next(iter(pool.nodes.values()))} on each of {len(pool.nodes)} nodes"
        return ", ".join(f"{count} on node {node}" for node, count in pool.nodes.items())

    return "; ".join(f"{sizes.show(pool.size_kb)}: {counts(pool)}" for pool in pools) or "none"


def _eligible_nodes(planner: Planner) -> list[int]:
    """Those with both memory and workload CPUs; failing that, the memory nearest to such CPUs."""
    layout, workload = planner.layout, reservation(planner).workload
    working = [node for node in layout.nodes.values() if node.cpus & workload]
    return [node.id for node in working if node.memory_kb != 0] or sorted(
        {layout.memory_node(node.id) for node in working}
    )


def _memory_by_node(planner: Planner) -> dict[str, int]:
    return {str(node.id): node.memory_kb or 0 for node in planner.layout.nodes.values() if node.cpus}


def _request_text(planner: Planner, requests: list[dict[str, Any]]) -> str:
    pools = (" ".join(f"{key}={value}" for key, value in sorted(request.items())) for request in requests)
    return f"{'; '.join(pools)} on {_eligible_nodes(planner)}"


def _standing_memo(planner: Planner, requests: list[dict[str, Any]]) -> Any:
    now = _memory_by_node(planner)
    for role in ("kernel_cmdline", "memory"):
        memo = planner.memo(role, "hugepages")
        if not memo or memo["request"] != _request_text(planner, requests) or memo["memory_kb"].keys() != now.keys():
            continue
        if all(abs(now[node] - then) <= then * _MEMORY_TOLERANCE for node, then in memo["memory_kb"].items()):
            return memo
    return None


def _recorded(planner: Planner, requests: list[dict[str, Any]]) -> tuple[list[Pool], str] | None:
    memo = _standing_memo(planner, requests)
    if memo is None:
        return None
    pools = [
        Pool(
            pool["size_kb"], {int(node): count for node, count in pool["nodes"].items()}, request.get("default", False)
        )
        for pool, request in zip(memo["pools"], requests, strict=True)
    ]
    return pools, _how(requests)


def _how(requests: list[dict[str, Any]]) -> str:
    if all("nodes" in request for request in requests):
        return "as listed"
    return "spread over the nodes that have both memory and workload CPUs"


def _divided(planner: Planner, requests: list[dict[str, Any]]) -> tuple[list[Pool], str]:
    layout, total = planner.layout, host_memory_kb(planner)
    if total is None and requests:
        planner.note("The nodes do not tell their memory, so the huge page counts are unchecked.")
    unlimited = 1 << 50
    room = {
        node.id: unlimited if node.memory_kb is None else node_allowance_kb(node.memory_kb)
        for node in layout.nodes.values()
    }
    host_room = unlimited if total is None else host_allowance_kb(total)
    foreign = foreign_pools(planner, [request["size"] for request in requests])
    for pool in foreign:
        host_room = max(host_room - pool.total_kb, 0)
        room |= {node: max(room[node] - count * pool.size_kb, 0) for node, count in pool.nodes.items()}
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
            if not foreign:
                raise
            raise EpycError(
                f"{error}. Other pools count too ({describe(foreign)}); if they will be gone by the next boot, "
                "set epyc_force_hugepages"
            ) from None
        for node, count in counts.items():
            room[node] -= count * size
            host_room -= count * size if layout.nodes[node].cpus else 0
        pools[size] = Pool(size, counts, request.get("default", False))
    return [pools[request["size"]] for request in requests], _how(requests)


def _require_size(planner: Planner, size_kb: int) -> None:
    offered = page_sizes(planner)
    if size_kb not in offered:
        names = " and ".join(map(sizes.show, sorted(offered)))
        raise EpycError(f"this host has no pages of {sizes.show(size_kb)}; it has {names}")


def _listed(planner: Planner, request: dict[str, Any], fits: dict[int, int], host_fits: int) -> dict[int, int]:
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


def _spread(planner: Planner, request: dict[str, Any], fits: dict[int, int], host_fits: int) -> dict[int, int]:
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


def _ordinary_guests_kb(planner: Planner) -> list[int]:
    """The ordinary memory of each guest. Stopped ones count, since a drained host gets them back."""
    # A declared guest's memory is counted where it is placed.
    declared = {spec["name"] for spec in planner.settings.get("guests") or []}
    running = [guest for guest in planner.facts["state"]["work"]["guests"] if guest["name"] not in declared]
    counted = declared | {guest["name"] for guest in running}
    stopped = [
        sum(part["kb"] for part in domain["memory"] if part["page_kb"] is None)
        for domain in planner.facts["state"]["virt"]["defined"]
        if domain["name"] not in counted
    ]
    return [guest["memory_mb"] << 10 for guest in running if guest["hugepage_kb"] is None] + [
        kb for kb in stopped if kb
    ]


def _protect_ordinary_guests(planner: Planner, pools: list[Pool]) -> None:
    guests = _ordinary_guests_kb(planner)
    total, taken = host_memory_kb(planner), sum(pool.total_kb for pool in pools)
    existing = sum(pool["size_kb"] * pool["total"] for node in planner.facts["nodes"] for pool in node["hugepages"])
    foreign = sum(pool.total_kb for pool in foreign_pools(planner, [pool.size_kb for pool in pools]))
    if not guests or total is None or taken + foreign <= existing or planner.settings["force_hugepages"]:
        return
    needed = sum(guests)
    spare = max(host_allowance_kb(total) - needed - foreign, 0)
    if taken > spare:
        raise EpycError(
            f"{sizes.about(taken)} of huge pages would starve the {len(guests)} guests, running or stopped, that need "
            f"{sizes.about(needed)} of ordinary memory; at most {sizes.about(spare)} fits beside them. "
            "Set epyc_force_hugepages to go ahead"
        )


def _protect_pages_in_use(planner: Planner, pools: list[Pool]) -> None:
    if planner.settings["force_hugepages"]:
        return
    planned = {(pool.size_kb, node): 0 for pool in recorded_pools(planner) for node in pool.nodes}
    planned |= {(pool.size_kb, node): count for pool in pools for node, count in pool.nodes.items()}
    for node in planner.facts["nodes"]:
        for found in node["hugepages"]:
            used, count = found["total"] - found["free"], planned.get((found["size_kb"], node["id"]))
            if count is not None and count < used:
                raise EpycError(
                    f"epyc_hugepages: {used} pages of {sizes.show(found['size_kb'])} are in use on node {node['id']}, "
                    f"so that pool cannot shrink to {count}. Stop what uses them, or set epyc_force_hugepages"
                )
    protect_domains(planner, planned)
