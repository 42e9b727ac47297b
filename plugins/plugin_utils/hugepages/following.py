# SPDX-License-Identifier: GPL-3.0-or-later
"""Moves the pages of a pool that is given as a total to the nodes of its users: bound services, guests and DPDK."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ...module_utils import sizes
from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ..guests.holdings import existing_placements, with_placements
from ..guests.inputs import place_guests
from ..guests.model import Placement
from ..guests.pools import needed_kb
from ..planning.capacity import Pool, foreign_pools, host_allowance_kb, kept_pools, node_allowance_kb
from ..planning.claims import with_devices
from ..planning.found import pages_in_use
from ..planning.host_map import GENERAL, HostMap
from ..planning.planner import Planner
from ..planning.service_places import page_users
from ..wording import some

# A service needs ordinary memory on its node too, so the pages that follow it leave a tenth.
_SERVICE_SHARE = 0.9


@dataclass(frozen=True)
class Followed:
    pools: list[Pool]
    # Where the guests are within those pools, or why they do not fit.
    guests: list[Placement] | EpycError
    # Whose nodes the pages were moved to.
    users: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def follow(planner: Planner, pools: list[Pool], movable: Collection[int]) -> Followed:
    """`movable` has the page sizes whose counts are not listed by node. Pages move only where that helps a user."""
    beside = kept_pools(planner, [pool.size_kb for pool in pools])

    def placed(within: list[Pool], free: Collection[int] = (), like: list[Placement] | None = None) -> Followed:
        try:
            return Followed(within, place_guests(planner, within + beside, free, like or []))
        except EpycError as refusal:
            return Followed(within, refusal)

    spread = [replace(pool, nodes=pool.spread or pool.nodes, spread=None) for pool in pools]
    if not movable:
        return placed(spread)
    # Without services to follow, the counts stand if every guest is well placed within them.
    still = None if page_users(planner) else placed(spread)
    if still and not isinstance(still.guests, EpycError):
        moved = _moved(planner, spread, movable, still.guests)
        if not any(_cost(planner, still.guests)):
            return moved
        still = moved
    ideal = placed(spread, free=movable).guests
    if isinstance(ideal, EpycError):
        return still or placed(spread)
    moved = _moved(planner, spread, movable, ideal)
    if still and moved.pools == still.pools:
        return still
    # Guests on ordinary memory were placed without knowing of these pools.
    guests = placed(moved.pools, like=ideal).guests if ideal else []
    if isinstance(guests, EpycError):
        return still or placed(spread)
    if still and not isinstance(still.guests, EpycError) and _cost(planner, still.guests) <= _cost(planner, guests):
        return still
    return replace(moved, guests=guests)


def _cost(planner: Planner, guests: list[Placement]) -> tuple[int, int]:
    """How many leave the cores that they have, and how many more nodes than one the newly placed ones take."""
    moves = spans = 0
    for guest in guests:
        before = existing_placements(planner).get(guest.requirement.name, [])[:1]
        stays = any(one.cpus == guest.cpus if guest.cores else [*one.memory] == guest.nodes for one in before)
        moves += bool(before) and not stays
        spans += 0 if stays else len(guest.cells) - 1
    return moves, spans


def _moved(planner: Planner, pools: list[Pool], movable: Collection[int], guests: list[Placement]) -> Followed:
    taken = with_devices(planner, with_placements(planner, guests))
    services, done = page_users(planner), {pool.size_kb: pool for pool in pools}
    reach = {node for nodes in services.values() for node in nodes}
    others = [*foreign_pools(planner, done), *kept_pools(planner, done)]
    users: list[str] = []
    notes: list[str] = []
    for size in sorted(movable, reverse=True):
        pool, rest = done[size], [*others, *(other for other in done.values() if other.size_kb != size)]
        room, counts = _room_kb(pool, rest, taken), dict(pool.nodes)
        needs = Counter({node: kb // size for (_, node), kb in needed_kb(planner, taken, [size]).items()})
        used = Counter({node: kb // size for (own, node), kb in pages_in_use(planner).items() if own == size})
        away = counts.keys() - reach if reach & counts.keys() else set()
        if away:
            margins = {node: int(pool.memory_kb[str(node)] * (1 - _SERVICE_SHARE)) for node in counts.keys() - away}
            fits = {
                node: min(room[node], room[node] + _kept_kb(pool, node) - kb) // size for node, kb in margins.items()
            }
            _pour(counts, dict.fromkeys(away, 0), fits)
            users += services
        floors = {node: max(needs[node], 0 if node in away else min(used[node], counts[node])) for node in counts}
        if sum(floors.values()) <= sum(counts.values()) and (short := [n for n in counts if counts[n] < floors[n]]):
            limits = {node: min(floors[node], room[node] // size) for node in short}
            # The pages that no service can reach go first.
            _pour(counts, {node: floors[node] for node in away}, limits)
            _pour(counts, floors, limits)
            users += [
                one.holder for one in taken.of("guest", "domain", "device") if _has_pages(one.memory, size, short)
            ]
        if stranded := sum(max(counts[node] - needs[node], 0) for node in away):
            notes.append(
                f"{sizes.about(stranded * size)} of the {sizes.show(size)} pages lie out of reach of {some(services)}, "
                f"since nodes [{to_list(reach)}] hold no more."
            )
        notes += _keep_used(counts, {node: used[node] for node in away}, pool, rest)
        done[size] = replace(pool, nodes=counts, spread=pool.nodes if away else None)
    return Followed(list(done.values()), guests, tuple(dict.fromkeys(users)), tuple(notes))


def _has_pages(memory: Mapping[tuple[int, int], int], size: int, nodes: list[int]) -> bool:
    return any((size, node) in memory for node in nodes)


def _kept_kb(pool: Pool, node: int) -> int:
    return pool.memory_kb[str(node)] - node_allowance_kb(pool.memory_kb[str(node)])


def _room_kb(pool: Pool, others: list[Pool], taken: HostMap) -> dict[int, int]:
    """By the memory that the pool was planned for, so that a boot which moves some moves no page."""
    ordinary = taken.where(lambda one: not one.until_restart).memory
    return {
        node: (node_allowance_kb(pool.memory_kb.get(str(node), 0)) or 1 << 50)
        - ordinary[GENERAL, node]
        - sum(other.size_kb * other.nodes.get(node, 0) for other in others)
        for node in pool.nodes
    }


def _pour(counts: dict[int, int], floors: Mapping[int, int], limits: Mapping[int, int]) -> None:
    """Move pages from nodes that are above their floors to nodes that are below their limits, as evenly as may be."""
    spare = {node: max(counts[node] - floor, 0) for node, floor in floors.items()}
    room = {node: max(limit - counts[node], 0) for node, limit in limits.items()}
    pages = min(sum(spare.values()), sum(room.values()))
    for sign, most in ((-1, spare), (1, room)):
        left = pages
        for done, node in enumerate(sorted(most, key=lambda node: (most[node], node))):
            share = min(most[node], left // (len(most) - done))
            counts[node], left = counts[node] + sign * share, left - share


def _keep_used(counts: dict[int, int], used: Mapping[int, int], pool: Pool, others: list[Pool]) -> list[str]:
    """A service that has not restarted yet has pages on its old nodes. They stay beside its new ones, if both fit."""
    more = {node: pages - counts[node] for node, pages in sorted(used.items()) if pages > counts[node]}
    total_kb = (sum(counts.values()) + sum(more.values())) * pool.size_kb + sum(other.total_kb for other in others)
    if not more or total_kb > host_allowance_kb(sum(pool.memory_kb.values())):
        return []
    counts.update({node: used[node] for node in more})
    return [
        f"Nodes [{to_list(more)}] keep {sizes.about(sum(more.values()) * pool.size_kb)} of {sizes.show(pool.size_kb)} "
        "pages beyond the total, since they are in use. Restart what uses them, and run again to free them."
    ]
