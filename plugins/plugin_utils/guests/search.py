# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds a choice for every guest: in the order given, else largest first, else tightly packed, else by backtracking."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ..planning.host_map import HOST
from .choices import Chooser, OutOfSteps
from .model import Requirement
from .remaining import Choice, RemainingCapacity

BACKTRACKING_STEPS = 40_000


class SearchResult(NamedTuple):
    # In the order of placing, which is also the order of `left.spans`.
    choices: dict[Requirement, Choice]
    left: RemainingCapacity
    unplaced: list[Requirement]
    # Whether an arrangement might exist although none was found.
    gave_up: bool = False


def search(chooser: Chooser, remaining: RemainingCapacity, requirements: Sequence[Requirement]) -> SearchResult:
    """The order given comes first so that, even without a record, a guest added at the end moves no other."""
    in_order = greedy(chooser, remaining, requirements)
    if not in_order.unplaced or not _within_totals(chooser, remaining, requirements):
        return in_order
    hardest_first = sorted(
        requirements, key=lambda one: (one.scatter, one.near is None, not one.exclusive_l3, -one.vcpus, -one.memory_kb)
    )
    tightly = [replace(requirement, tight=True) for requirement in hardest_first]

    @cache
    def with_tight(count: int) -> SearchResult:
        return greedy(chooser, remaining, tightly[:count] + hardest_first[count:])

    if not with_tight(0).unplaced:
        return with_tight(0)
    if not with_tight(len(requirements)).unplaced:
        # A guest that is packed tightly may not see its L3s, so as few as will do.
        return with_tight(bisect_left(range(len(requirements)), True, key=lambda count: not with_tight(count).unplaced))
    try:
        return _backtrack(chooser, remaining, tightly) or in_order
    except OutOfSteps:
        return in_order._replace(gave_up=True)


def greedy(chooser: Chooser, remaining: RemainingCapacity, requirements: Sequence[Requirement]) -> SearchResult:
    choices, unplaced = {}, []
    # Guests like these need not be tried again until another guest has been placed.
    refused: set[tuple[object, bool]] = set()
    for requirement in requirements:
        alike = requirement.alike, requirement.tight
        if alike not in refused and (found := chooser.first(remaining, requirement)):
            choices[requirement], remaining = found
            refused.clear()
        else:
            refused.add(alike)
            unplaced.append(requirement)
    return SearchResult(choices, remaining, unplaced)


def _within_totals(chooser: Chooser, remaining: RemainingCapacity, requirements: Sequence[Requirement]) -> bool:
    if not remaining.host.shared and sum(map(remaining.host.cores_for, requirements)) > sum(remaining.free):
        return False
    for pool in {requirement.pool for requirement in requirements}:
        rooms = {node: max(kb, 0) for (own, node), kb in remaining.room.items() if own == pool}
        most = min(rooms.pop(HOST, sum(rooms.values())), sum(rooms.values()))
        if sum(requirement.memory_kb for requirement in requirements if requirement.pool == pool) > most:
            return False
    counts, one_of = Counter(one.alike for one in requirements), {one.alike: one for one in requirements}
    if not all(chooser.may_fit(remaining, one_of[alike], count) for alike, count in counts.items()):
        return False
    if not _large_ones_fit(chooser, remaining, requirements):
        return False
    shapes = [
        chooser.shape(requirement)
        for requirement in requirements
        if requirement.exclusive_l3 and not requirement.scatter
    ]
    scattered = [
        remaining.host.cores_for(requirement)
        for requirement in requirements
        if requirement.exclusive_l3 and requirement.scatter
    ]
    own_ccxs = sum(shape.ccxs for shape in shapes if shape) + sum(-(-n // max(remaining.host.sizes)) for n in scattered)
    return remaining.host.shared or own_ccxs <= sum(map(remaining.is_whole, range(len(remaining.free))))


def _large_ones_fit(chooser: Chooser, remaining: RemainingCapacity, requirements: Sequence[Requirement]) -> bool:
    """A guest has a CCX with at least the mean of its cores, and one on a single node has all its memory there."""
    shaped = [(one, shape) for one in requirements if not one.scatter and (shape := chooser.shape(one))]
    in_ccx = [-(-remaining.host.cores_for(one) // shape.ccxs) for one, shape in shaped if shape.ccxs]
    return _may_pack(in_ccx, remaining.free) and all(
        _may_pack(
            [one.memory_kb for one, shape in shaped if one.pool == pool and shape.nodes == 1],
            [kb for (own, node), kb in remaining.room.items() if own == pool and node != HOST and kb > 0],
        )
        for pool in {one.pool for one in requirements}
    )


def _may_pack(sizes: Sequence[int], rooms: Sequence[int]) -> bool:
    """False if, for some size, there are more parts of at least that size than places for them."""
    at_least = {size: count for count, size in enumerate(sorted(sizes, reverse=True), 1)}
    return all(count <= sum(room // size for room in rooms) for size, count in at_least.items())


def _backtrack(
    chooser: Chooser, remaining: RemainingCapacity, requirements: Sequence[Requirement]
) -> SearchResult | None:
    chooser.steps = BACKTRACKING_STEPS
    path: list[Choice] = []
    pending: list[Iterator[tuple[Choice, RemainingCapacity]]] = [chooser.every(remaining, requirements[0])]
    visited: set[Hashable] = set()
    while pending:
        found = next(pending[-1], None)
        if found is None:
            pending.pop()
            continue
        depth, (choice, left) = len(pending), found
        path[depth - 1 :] = [choice]
        if depth == len(requirements):
            return SearchResult(dict(zip(requirements, path, strict=True)), left, [])
        if (key := (depth, left.search_key())) not in visited:
            visited.add(key)
            pending.append(chooser.every(left, requirements[depth]))
    return None
