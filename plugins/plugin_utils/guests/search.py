# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds a choice for every guest: in the order given, else largest first, else tightly packed, else by backtracking."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from .choices import Chooser, OutOfSteps
from .model import HOST, Demand
from .stock import Choice, Stock

BACKTRACKING_STEPS = 40_000


class Found(NamedTuple):
    # In the order of placing, which is that of the stock's spans.
    choices: dict[Demand, Choice]
    left: Stock
    unplaced: list[Demand]
    # Whether an arrangement might exist although none was found.
    gave_up: bool = False


def search(chooser: Chooser, stock: Stock, demands: Sequence[Demand]) -> Found:
    """The order given comes first so that, even without a record, a guest added at the end moves no other."""
    in_order = _greedy(chooser, stock, demands)
    if not in_order.unplaced or not _within_totals(chooser, stock, demands):
        return in_order
    hardest_first = sorted(
        demands, key=lambda one: (one.scatter, one.near is None, not one.exclusive_l3, -one.vcpus, -one.memory_kb)
    )
    tightly = [replace(demand, tight=True) for demand in hardest_first]

    @cache
    def with_tight(count: int) -> Found:
        return _greedy(chooser, stock, tightly[:count] + hardest_first[count:])

    if not with_tight(0).unplaced:
        return with_tight(0)
    if not with_tight(len(demands)).unplaced:
        # A guest that is packed tightly may not see its L3s, so as few as will do.
        return with_tight(bisect_left(range(len(demands)), True, key=lambda count: not with_tight(count).unplaced))
    try:
        return _backtrack(chooser, stock, tightly) or in_order
    except OutOfSteps:
        return in_order._replace(gave_up=True)


def _greedy(chooser: Chooser, stock: Stock, demands: Sequence[Demand]) -> Found:
    choices, unplaced = {}, []
    # Guests like these need not be tried again until the stock changes.
    refused: set[tuple[Demand, bool]] = set()
    for demand in demands:
        alike = replace(demand, name=""), demand.tight
        if alike not in refused and (found := chooser.first(stock, demand)):
            choices[demand], stock = found
            refused.clear()
        else:
            refused.add(alike)
            unplaced.append(demand)
    return Found(choices, stock, unplaced)


def _within_totals(chooser: Chooser, stock: Stock, demands: Sequence[Demand]) -> bool:
    if not stock.ground.shared and sum(map(stock.ground.cores_for, demands)) > sum(stock.free):
        return False
    for pool in {demand.pool for demand in demands}:
        rooms = {node: max(kb, 0) for (own, node), kb in stock.room.items() if own == pool}
        most = min(rooms.pop(HOST, sum(rooms.values())), sum(rooms.values()))
        if sum(demand.memory_kb for demand in demands if demand.pool == pool) > most:
            return False
    alike = Counter(replace(demand, name="") for demand in demands)
    if not all(chooser.may_fit(stock, demand, count) for demand, count in alike.items()):
        return False
    shapes = [chooser.shape(demand) for demand in demands if demand.exclusive_l3 and not demand.scatter]
    scattered = [stock.ground.cores_for(demand) for demand in demands if demand.exclusive_l3 and demand.scatter]
    own_ccxs = sum(shape.ccxs for shape in shapes if shape) + sum(-(-n // max(stock.ground.sizes)) for n in scattered)
    return stock.ground.shared or own_ccxs <= sum(map(stock.is_whole, range(len(stock.free))))


def _backtrack(chooser: Chooser, stock: Stock, demands: Sequence[Demand]) -> Found | None:
    chooser.steps = BACKTRACKING_STEPS
    path: list[Choice] = []
    pending: list[Iterator[tuple[Choice, Stock]]] = [chooser.every(stock, demands[0])]
    visited: set[Hashable] = set()
    while pending:
        found = next(pending[-1], None)
        if found is None:
            pending.pop()
            continue
        depth, (choice, left) = len(pending), found
        path[depth - 1 :] = [choice]
        if depth == len(demands):
            return Found(dict(zip(demands, path, strict=True)), left, [])
        if (key := (depth, left.likeness())) not in visited:
            visited.add(key)
            pending.append(chooser.every(left, demands[depth]))
    return None
