# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives each guest its cores and memory. Guests that are somewhere already stay there while that remains valid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.errors import EpycError
from ..planning.capacity import MEMORY_TOLERANCE, boot_shift_kb
from ..planning.layout import Core, cpus_of
from .choices import Chooser, Shape, deal
from .memory import Span, divide, less
from .model import GENERAL, HOST, Account, Cell, Demand, Footprint, Offer, Placement
from .refusal import explain
from .search import search
from .stock import Choice, Ground, Stock


def place(
    offer: Offer, demands: Sequence[Demand], earlier: Mapping[str, Sequence[Footprint]] | None = None
) -> list[Placement]:
    """In the order of `demands`. `earlier` has, by name, where a guest may be already, the most trusted first."""
    if not demands:
        return []
    site = _Site(offer)
    known = [(demand, footprint) for demand in demands for footprint in (earlier or {}).get(demand.name, [])]
    # Guests that did not change go first, and one that now wants its L3s to itself gives way to its neighbours.
    for demand, footprint in sorted(known, key=lambda pair: (not _is_unchanged(*pair), pair[0].exclusive_l3)):
        if demand.name not in site.placed:
            site.keep(demand, footprint)
    site.add([demand for demand in demands if demand.name not in site.placed])
    return [site.placed[demand.name] for demand in demands]


def _is_unchanged(demand: Demand, footprint: Footprint) -> bool:
    return footprint.planned and sum(footprint.memory.values()) == demand.memory_kb


class _Site:
    """A host with the guests placed so far."""

    def __init__(self, offer: Offer) -> None:
        self.offer, self.ground = offer, Ground(offer)
        self.chooser = Chooser(Stock(self.ground, tuple(map(len, self.ground.cores)), offer.room))
        self.free = self.ground.free_cores(frozenset().union(*offer.held_cpus.values()))
        self.room = less(offer.room, offer.held_memory)
        self.placed: dict[str, Placement] = {}
        self._core_of = {cpu: core for core in offer.layout.cores for cpu in core.threads}

    def keep(self, demand: Demand, footprint: Footprint) -> None:
        """Place a guest where it is, if the rules allow that."""
        cores = [] if self.ground.shared else self._still_free(demand, footprint)
        if cores is None:
            return
        nodes = sorted({self.ground.node_of[core.ccx] for core in cores} | footprint.memory.keys())
        if not nodes or not self.ground.ccxs_of.keys() >= set(nodes) or demand.memory_kb < len(nodes) * demand.unit_kb:
            return
        if self.ground.shared:
            weights = deal(demand.vcpus, {node: len(self._cpus_on(node)) for node in nodes})
            if sum(weights.values()) < demand.vcpus:
                return
        else:
            weights = {node: sum(core.node == node for core in cores) for node in nodes}
        is_compact = Shape(len(nodes), len({core.ccx for core in cores})) == self.chooser.shape(demand)
        # A shared guest's size cannot be told from its footprint.
        is_trusted = _is_unchanged(demand, footprint) and not self.ground.shared
        if not (is_compact or is_trusted or demand.scatter) or (
            demand.near is not None and not weights.get(demand.near)
        ):
            return
        if memory := self._memory_for(demand, footprint, weights):
            self._settle(demand, cores, weights, memory)

    def add(self, demands: Sequence[Demand]) -> None:
        load: Counter[int] = Counter()
        for cell in (cell for placement in self.placed.values() for cell in placement.cells):
            load[cell.node] += len(cell.vcpus)
        stock = Stock(self.ground, tuple(map(len, self.free)), dict(self.room), load=load)
        found = search(self.chooser, stock, demands)
        if found.unplaced:
            raise EpycError(explain(self.offer, self.chooser, found))
        divided = iter(divide(found.left.spans, found.left.room) or [])
        for demand, choice in found.choices.items():
            memory = next(divided) if len(choice.nodes) > 1 else [demand.memory_kb]
            self._settle(demand, self._cores_of(choice), choice.nodes, memory)

    def _still_free(self, demand: Demand, footprint: Footprint) -> list[Core] | None:
        # Threads that `nosmt` took away do not matter while their cores remain.
        cores = sorted({self._core_of[cpu] for cpu in footprint.cpus if cpu in self._core_of}, key=self._order)
        if len(cores) != self.ground.cores_for(demand) or any(core not in self.free[core.ccx] for core in cores):
            return None
        is_alone = all(len(self.free[core.ccx]) == self.ground.sizes[core.ccx] for core in cores)
        return cores if is_alone or not demand.exclusive_l3 else None

    def _memory_for(self, demand: Demand, footprint: Footprint, weights: dict[int, int]) -> list[int] | None:
        is_unchanged = _is_unchanged(demand, footprint)
        room = {account: kb + (self._slack_kb(account) if is_unchanged else 0) for account, kb in self.room.items()}
        accounts = tuple(self.ground.account(demand, node) for node in weights)
        if demand.memory_kb > room.get((demand.pool, HOST), demand.memory_kb):
            return None
        before = tuple(footprint.memory.get(node, 0) for node in weights)
        shares = before if sum(before) == demand.memory_kb else tuple(weights.values())
        divided = divide([Span(demand.memory_kb, demand.unit_kb, accounts, shares)], room)
        return divided[0] if divided else None

    def _slack_kb(self, account: Account) -> int:
        """Memory moves a little from boot to boot, which must not move a guest. Pools of pages do not move."""
        pool, where = account
        if pool != GENERAL:
            return 0
        memory_kb = sum(node.memory_kb or 0 for node in self.offer.layout.nodes.values() if where in (node.id, HOST))
        return max(int(self.offer.room[account] * MEMORY_TOLERANCE), boot_shift_kb(memory_kb))

    def _cores_of(self, choice: Choice) -> list[Core]:
        return sorted((core for ccx, count in choice.ccxs.items() for core in self.free[ccx][:count]), key=self._order)

    def _cpus_on(self, node: int) -> frozenset[int]:
        return cpus_of([core for ccx in self.ground.ccxs_of[node] for core in self.free[ccx]])

    def _settle(self, demand: Demand, cores: list[Core], weights: Mapping[int, int], memory: Sequence[int]) -> None:
        threads, first, cells = self.ground.threads, 0, []
        for (node, weight), kb in zip(weights.items(), memory, strict=True):
            vcpus = range(first, min(first + weight * (threads if cores else 1), demand.vcpus))
            cell = Cell(node, self.ground.memory_node[node], kb, vcpus, cpus_of([c for c in cores if c.node == node]))
            cells.append(cell if cores else replace(cell, cpus=self._cpus_on(node)))
            first = vcpus.stop
            self._charge((demand.pool, cell.memory_node), kb)
            self._charge((demand.pool, HOST), kb)
        for ccx in {core.ccx for core in cores}:
            self.free[ccx] = [] if demand.exclusive_l3 else [core for core in self.free[ccx] if core not in cores]
        pins = [cpu for core in cores for cpu in core.threads[:threads]][: demand.vcpus]
        self.placed[demand.name] = Placement(demand, tuple(cells), tuple(cores), tuple(pins))

    def _charge(self, account: Account, kb: int) -> None:
        if account in self.room:
            self.room[account] -= kb

    def _order(self, core: Core) -> tuple[int, int, int]:
        return self.ground.node_of[core.ccx], core.ccx, core.threads[0]
