# SPDX-License-Identifier: GPL-3.0-or-later
"""Every way to place one guest on the fewest nodes and CCXs that its size allows, the best first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import NamedTuple

from .memory import apportion
from .model import Demand
from .stock import Choice, Stock

# Searches are bounded in steps and not in seconds, so that a plan does not depend on the controller's speed.
STEPS_PER_GUEST = 2_000


class OutOfSteps(Exception):
    pass


class Shape(NamedTuple):
    nodes: int
    # 0 for a shared guest.
    ccxs: int


class _Bin(NamedTuple):
    ccx: int
    node: int
    free: int
    whole: bool


class Chooser:
    def __init__(self, empty: Stock) -> None:
        """`empty` is the host without any guest: what a size allows does not depend on the neighbours."""
        self.empty, self.ground = empty, empty.ground
        self.steps = 0
        self._shapes: dict[Demand, Shape | None] = {}

    def step(self) -> None:
        self.steps -= 1
        if self.steps < 0:
            raise OutOfSteps

    def shape(self, demand: Demand) -> Shape | None:
        """None for a guest that is too large for the host."""
        alike = replace(demand, name="")
        if alike not in self._shapes:
            steps = self.steps
            self._shapes[alike] = self._least_shape(self.empty, demand)
            self.steps = steps
        return self._shapes[alike]

    def first(self, stock: Stock, demand: Demand) -> tuple[Choice, Stock] | None:
        shape = self.shape(demand)
        found = self._first(stock, demand, shape) if shape else None
        if shape and not found and demand.scatter and (wider := self._least_shape(stock, demand)):
            return self._first(stock, demand, wider)
        return found

    def every(self, stock: Stock, demand: Demand) -> Iterator[tuple[Choice, Stock]]:
        """Each choice with the stock that it leaves."""
        if least := self.shape(demand):
            for shape in self._shapes_by_size(stock, demand) if demand.scatter else [least]:
                yield from self._of_shape(stock, demand, shape)

    def _first(self, stock: Stock, demand: Demand, shape: Shape) -> tuple[Choice, Stock] | None:
        self.steps = STEPS_PER_GUEST
        with suppress(OutOfSteps):
            return next(self._of_shape(stock, demand, shape), None)
        return None

    def _least_shape(self, stock: Stock, demand: Demand) -> Shape | None:
        return next((shape for shape in self._shapes_by_size(stock, demand) if self._first(stock, demand, shape)), None)

    def _shapes_by_size(self, stock: Stock, demand: Demand) -> Iterator[Shape]:
        cores, nodes = self.ground.cores_for(demand), len(self.ground.ccxs_of)
        for count in range(1, min(nodes, demand.memory_kb // demand.unit_kb or nodes) + 1):
            if not self._may_hold(stock, demand, Shape(count, cores), [], list(self.ground.ccxs_of)):
                continue
            if self.ground.shared:
                yield Shape(count, 0)
                continue
            least = max(-(-cores // max(stock.free)), min(count, cores))
            yield from (Shape(count, ccxs) for ccxs in range(least, min(cores, len(stock.free)) + 1))

    def _of_shape(self, stock: Stock, demand: Demand, shape: Shape) -> Iterator[tuple[Choice, Stock]]:
        for nodes in self._node_sets(stock, demand, shape):
            for choice in (
                self._bound(stock, demand, nodes) if self.ground.shared else self._pinned(stock, demand, nodes, shape)
            ):
                left = stock.with_memory(demand, choice.nodes)
                if left is None:
                    # Whether memory fits depends on the nodes alone.
                    break
                yield choice, left.with_cpus(demand, choice)

    def _node_sets(self, stock: Stock, demand: Demand, shape: Shape) -> Iterator[list[int]]:
        """Those within one socket come first."""
        fixed = [] if demand.near is None else [demand.near]
        ranked = sorted(self.ground.ccxs_of.keys() - fixed, key=lambda node: self._rank(stock, demand, shape, node))
        socket_of = self.ground.socket_of
        if shape.nodes > 1:
            for socket in dict.fromkeys(socket_of[node] for node in fixed or ranked):
                yield from self._extended(stock, demand, shape, fixed, [n for n in ranked if socket_of[n] == socket])
        for nodes in self._extended(stock, demand, shape, fixed, ranked):
            if shape.nodes == 1 or len({socket_of[node] for node in nodes}) > 1:
                yield nodes

    def _rank(self, stock: Stock, demand: Demand, shape: Shape, node: int) -> tuple[float, ...]:
        """A CCX in use is filled first. Otherwise the emptiest node, to spread guests over the memory channels."""
        ccxs = self.ground.ccxs_of[node]
        free = [stock.usable(demand, ccx) for ccx in ccxs]
        if self.ground.shared:
            return (stock.load.get(node, 0) + demand.vcpus) / (sum(free) or 0.1), node
        cores = self.ground.cores_for(demand)
        opened = [count for ccx, count in zip(ccxs, free, strict=True) if count >= cores and not stock.is_whole(ccx)]
        return min(opened) if opened and shape.ccxs == 1 else float("inf"), -sum(free), node

    def _extended(
        self, stock: Stock, demand: Demand, shape: Shape, chosen: list[int], rest: list[int]
    ) -> Iterator[list[int]]:
        self.step()
        if len(chosen) == shape.nodes:
            if self._may_hold(stock, demand, shape, chosen, []):
                yield sorted(chosen)
            return
        for index, node in enumerate(rest):
            if shape.nodes > 1 and not self._may_hold(stock, demand, shape, chosen, rest[index:]):
                return
            yield from self._extended(stock, demand, shape, [*chosen, node], rest[index + 1 :])

    def _may_hold(self, stock: Stock, demand: Demand, shape: Shape, chosen: list[int], rest: list[int]) -> bool:
        """False if no completion of `chosen` from `rest` has the cores and the memory."""
        more, cores, unit = shape.nodes - len(chosen), self.ground.cores_for(demand), demand.unit_kb
        nodes = chosen + rest
        free = [[stock.usable(demand, ccx) for ccx in self.ground.ccxs_of[node]] for node in nodes]
        pages = [max(stock.room.get(self.ground.account(demand, node), 0), 0) // unit for node in nodes]

        def best(amounts: list[int]) -> int:
            return sum(amounts[: len(chosen)]) + _top(amounts[len(chosen) :], more)

        return (
            len(rest) >= more
            and best([sum(counts) for counts in free]) >= cores
            and best(pages) * unit >= demand.memory_kb
            and (self.ground.shared or _top(list(chain(*free)), shape.ccxs) >= cores)
        )

    def _bound(self, stock: Stock, demand: Demand, nodes: list[int]) -> Iterator[Choice]:
        cpus = {n: sum(stock.free[ccx] for ccx in self.ground.ccxs_of[n]) * self.ground.threads for n in nodes}
        if all(cpus.values()):
            yield Choice(deal(demand.vcpus, cpus))

    def _pinned(self, stock: Stock, demand: Demand, nodes: list[int], shape: Shape) -> Iterator[Choice]:
        cores = self.ground.cores_for(demand)
        bins = [
            _Bin(ccx, node, free, stock.is_whole(ccx))
            for node in nodes
            for ccx in self.ground.ccxs_of[node]
            if (free := stock.usable(demand, ccx))
        ]
        # A guest that spans nodes for its memory's sake has cores on as many of them as it can.
        spanned = min(cores, len(nodes))
        largest_first = _in_turn(sorted(bins, key=lambda one: (-one.free, one.whole)), by_size=True)
        even = [] if demand.tight else _even(bins, cores, shape.ccxs, spanned)
        for split in chain(even, self._splits(largest_first, cores, shape.ccxs, spanned, ())):
            on_node = dict.fromkeys(nodes, 0)
            for one, count in split:
                on_node[one.node] += count
            if sum(map(bool, on_node.values())) == spanned and (demand.near is None or on_node[demand.near]):
                yield Choice(on_node, {one.ccx: count for one, count in split})

    def _splits(
        self, bins: list[_Bin], cores: int, parts: int, spanned: int, touched: tuple[int, ...]
    ) -> Iterator[list[tuple[_Bin, int]]]:
        """Full CCXs first, and the remainder where it fits most tightly. Of CCXs that are alike, one is tried."""
        self.step()
        if len(set(touched)) + parts < spanned:
            return
        tried = set()
        for index, one in enumerate(bins if parts > 1 else sorted(bins, key=lambda one: (one.free, one.whole))):
            if one[1:] in tried:
                continue
            tried.add(one[1:])
            if parts == 1:
                yield from [[(one, cores)]] if one.free >= cores else []
                continue
            rest = bins[index + 1 :]
            elsewhere = sum(other.free for other in rest[: parts - 1])
            for count in range(min(one.free, cores - parts + 1), max(cores - elsewhere, 1) - 1, -1):
                for tail in self._splits(rest, cores - count, parts - 1, spanned, (*touched, one.node)):
                    yield [(one, count), *tail]


def deal(vcpus: int, cpus: dict[int, int]) -> dict[int, int]:
    """Equal numbers of vCPUs for the nodes, but none over its CPUs."""
    dealt = dict.fromkeys(cpus, 0)
    for node in islice(cycle(cpus), vcpus * len(cpus)):
        dealt[node] += dealt[node] < cpus[node] and sum(dealt.values()) < vcpus
    return dealt


def _even(bins: list[_Bin], cores: int, parts: int, spanned: int) -> list[list[tuple[_Bin, int]]]:
    """The same number of cores from each CCX, so that a guest can be shown its L3s; or nearly, if each is a cell."""
    counts = apportion(cores, [1] * parts)
    fitting = _in_turn(sorted((one for one in bins if one.free >= counts[0]), key=lambda one: (one.free, one.whole)))
    is_worthwhile = not cores % parts or parts == spanned
    return [list(zip(fitting, counts, strict=False))] if is_worthwhile and len(fitting) >= parts else []


def _in_turn(bins: list[_Bin], by_size: bool = False) -> list[_Bin]:
    """One from each node in turn, so that a guest's cells come out alike. `by_size` keeps larger bins ahead."""
    seen: Counter[tuple[int, int]] = Counter()

    def turn(one: _Bin) -> tuple[int, int]:
        size = -one.free if by_size else 0
        seen[size, one.node] += 1
        return size, seen[size, one.node]

    return sorted(bins, key=turn)


def _top(amounts: Sequence[int], count: int) -> int:
    return sum(sorted(amounts, reverse=True)[:count])
