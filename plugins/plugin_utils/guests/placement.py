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
from .model import GENERAL, HOST, Account, Cell, ExistingPlacement, HostCapacity, Placement, Requirement
from .refusal import explain
from .remaining import Choice, HostCores, RemainingCapacity
from .search import search


def place(
    capacity: HostCapacity,
    requirements: Sequence[Requirement],
    earlier: Mapping[str, Sequence[ExistingPlacement]] | None = None,
) -> list[Placement]:
    """In the order of `requirements`. `earlier` has, by name, where a guest may be already, the most trusted first."""
    if not requirements:
        return []
    placer = _Placer(capacity)
    known = [
        (requirement, existing)
        for requirement in requirements
        for existing in (earlier or {}).get(requirement.name, [])
    ]
    # Guests that did not change go first, and one that now wants its L3s to itself gives way to its neighbours.
    for requirement, existing in sorted(known, key=lambda pair: (not _is_unchanged(*pair), pair[0].exclusive_l3)):
        if requirement.name not in placer.placed:
            placer.keep(requirement, existing)
    placer.add([requirement for requirement in requirements if requirement.name not in placer.placed])
    return [placer.placed[requirement.name] for requirement in requirements]


def _is_unchanged(requirement: Requirement, existing: ExistingPlacement) -> bool:
    return existing.planned and sum(existing.memory.values()) == requirement.memory_kb


class _Placer:
    """A host with the guests placed so far."""

    def __init__(self, capacity: HostCapacity) -> None:
        self.capacity, self.host = capacity, HostCores(capacity)
        self.chooser = Chooser(RemainingCapacity(self.host, tuple(map(len, self.host.cores)), capacity.room))
        self.free = self.host.free_cores(frozenset().union(*capacity.held_cpus.values()))
        self.room = less(capacity.room, capacity.held_memory)
        self.placed: dict[str, Placement] = {}
        self._core_of = {cpu: core for core in capacity.layout.cores for cpu in core.threads}

    def keep(self, requirement: Requirement, existing: ExistingPlacement) -> None:
        """Place a guest where it is, if the rules allow that."""
        cores = [] if self.host.shared else self._still_free(requirement, existing)
        if cores is None:
            return
        nodes = sorted({self.host.node_of[core.ccx] for core in cores} | existing.memory.keys())
        if (
            not nodes
            or not self.host.ccxs_of.keys() >= set(nodes)
            or requirement.memory_kb < len(nodes) * requirement.unit_kb
        ):
            return
        if self.host.shared:
            weights = deal(requirement.vcpus, {node: len(self._cpus_on(node)) for node in nodes})
            if sum(weights.values()) < requirement.vcpus:
                return
        else:
            weights = {node: sum(core.node == node for core in cores) for node in nodes}
        is_compact = Shape(len(nodes), len({core.ccx for core in cores})) == self.chooser.shape(requirement)
        # A shared guest's size cannot be told from where it runs.
        is_trusted = _is_unchanged(requirement, existing) and not self.host.shared
        if not (is_compact or is_trusted or requirement.scatter) or (
            requirement.near is not None and not weights.get(requirement.near)
        ):
            return
        if memory := self._memory_for(requirement, existing, weights):
            self._settle(requirement, cores, weights, memory)

    def add(self, requirements: Sequence[Requirement]) -> None:
        load: Counter[int] = Counter()
        for cell in (cell for placement in self.placed.values() for cell in placement.cells):
            load[cell.node] += len(cell.vcpus)
        remaining = RemainingCapacity(self.host, tuple(map(len, self.free)), dict(self.room), load=load)
        found = search(self.chooser, remaining, requirements)
        if found.unplaced:
            raise EpycError(explain(self.capacity, self.chooser, found))
        divided = iter(divide(found.left.spans, found.left.room) or [])
        for requirement, choice in found.choices.items():
            memory = next(divided) if len(choice.nodes) > 1 else [requirement.memory_kb]
            self._settle(requirement, self._cores_of(choice), choice.nodes, memory)

    def _still_free(self, requirement: Requirement, existing: ExistingPlacement) -> list[Core] | None:
        # Threads that `nosmt` took away do not matter while their cores remain.
        cores = sorted({self._core_of[cpu] for cpu in existing.cpus if cpu in self._core_of}, key=self._order)
        if len(cores) != self.host.cores_for(requirement) or any(core not in self.free[core.ccx] for core in cores):
            return None
        is_alone = all(len(self.free[core.ccx]) == self.host.sizes[core.ccx] for core in cores)
        return cores if is_alone or not requirement.exclusive_l3 else None

    def _memory_for(
        self, requirement: Requirement, existing: ExistingPlacement, weights: dict[int, int]
    ) -> list[int] | None:
        is_unchanged = _is_unchanged(requirement, existing)
        room = {account: kb + (self._slack_kb(account) if is_unchanged else 0) for account, kb in self.room.items()}
        accounts = tuple(self.host.account(requirement, node) for node in weights)
        if requirement.memory_kb > room.get((requirement.pool, HOST), requirement.memory_kb):
            return None
        before = tuple(existing.memory.get(node, 0) for node in weights)
        shares = before if sum(before) == requirement.memory_kb else tuple(weights.values())
        divided = divide([Span(requirement.memory_kb, requirement.unit_kb, accounts, shares)], room)
        return divided[0] if divided else None

    def _slack_kb(self, account: Account) -> int:
        """Memory moves a little from boot to boot, which must not move a guest. Pools of pages do not move."""
        pool, where = account
        if pool != GENERAL:
            return 0
        memory_kb = sum(node.memory_kb or 0 for node in self.capacity.layout.nodes.values() if where in (node.id, HOST))
        return max(int(self.capacity.room[account] * MEMORY_TOLERANCE), boot_shift_kb(memory_kb))

    def _cores_of(self, choice: Choice) -> list[Core]:
        return sorted((core for ccx, count in choice.ccxs.items() for core in self.free[ccx][:count]), key=self._order)

    def _cpus_on(self, node: int) -> frozenset[int]:
        return cpus_of([core for ccx in self.host.ccxs_of[node] for core in self.free[ccx]])

    def _settle(
        self, requirement: Requirement, cores: list[Core], weights: Mapping[int, int], memory: Sequence[int]
    ) -> None:
        threads, first, cells = self.host.threads, 0, []
        for (node, weight), kb in zip(weights.items(), memory, strict=True):
            vcpus = range(first, min(first + weight * (threads if cores else 1), requirement.vcpus))
            cell = Cell(node, self.host.memory_node[node], kb, vcpus, cpus_of([c for c in cores if c.node == node]))
            cells.append(cell if cores else replace(cell, cpus=self._cpus_on(node)))
            first = vcpus.stop
            self._charge((requirement.pool, cell.memory_node), kb)
            self._charge((requirement.pool, HOST), kb)
        for ccx in {core.ccx for core in cores}:
            self.free[ccx] = [] if requirement.exclusive_l3 else [core for core in self.free[ccx] if core not in cores]
        pins = [cpu for core in cores for cpu in core.threads[:threads]][: requirement.vcpus]
        self.placed[requirement.name] = Placement(requirement, tuple(cells), tuple(cores), tuple(pins))

    def _charge(self, account: Account, kb: int) -> None:
        if account in self.room:
            self.room[account] -= kb

    def _order(self, core: Core) -> tuple[int, int, int]:
        return self.host.node_of[core.ccx], core.ccx, core.threads[0]
