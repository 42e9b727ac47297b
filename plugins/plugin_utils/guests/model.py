# SPDX-License-Identifier: GPL-3.0-or-later
"""What the placer is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils.cpuset import CpuSet
from ...module_utils.errors import EpycError
from ..planning.host_map import GENERAL, Account, HostMap
from ..planning.layout import Core, Layout

Room = Mapping[Account, int]


@dataclass(frozen=True)
class Requirement:
    """What one guest needs of the host."""

    name: str
    vcpus: int
    memory_kb: int
    # None on ordinary memory.
    page_kb: int | None = None
    pool: int = GENERAL
    # A node that it must run on.
    near: int | None = None
    exclusive_l3: bool = False
    # Whether it may touch more nodes and CCXs than its size needs, where it would not fit otherwise.
    scatter: bool = False
    # The other nodes that it must have, beside `near`.
    also_near: tuple[int, ...] = ()
    # Set only by the search: fill CCXs one by one, because taking an equal part of each leaves gaps.
    tight: bool = field(default=False, compare=False)

    @property
    def alike(self) -> tuple[object, ...]:
        """Equal for guests that differ only in their names."""
        return (
            self.vcpus,
            self.memory_kb,
            self.page_kb,
            self.pool,
            self.near,
            self.also_near,
            self.exclusive_l3,
            self.scatter,
        )

    @property
    def nodes(self) -> list[int]:
        return [] if self.near is None else [self.near, *self.also_near]

    @property
    def unit_kb(self) -> int:
        """Each cell's memory is a multiple of this. Cells on 2M boundaries can use transparent huge pages."""
        return self.page_kb or (1024 if self.memory_kb % 2048 else 2048)


class DoesNotFit(EpycError):
    def __init__(self, text: str, names: Collection[str]) -> None:
        super().__init__(text)
        self.names = names


@dataclass(frozen=True)
class ExistingPlacement:
    """Where a guest is already."""

    cpus: CpuSet
    # In kB, by node; empty where it is not known.
    memory: Mapping[int, int]
    # Whether an earlier plan put it there. Pins from elsewhere stand only if they are as compact as ours would be.
    planned: bool = True


@dataclass(frozen=True)
class HostCapacity:
    """The cores and memory that a host has for guests."""

    layout: Layout
    workload: CpuSet
    room: Room
    # Who has what of that, with their memory in the accounts of `room`.
    taken: HostMap = field(default_factory=HostMap)
    # Bind guests to nodes, instead of giving each its own cores.
    shared: bool = False


@dataclass(frozen=True)
class Cell:
    """One of a guest's own NUMA nodes, which libvirt calls cells."""

    node: int
    memory_node: int
    memory_kb: int
    vcpus: range
    cpus: CpuSet


@dataclass(frozen=True)
class Placement:
    requirement: Requirement
    cells: tuple[Cell, ...]
    # In the order of the vCPUs, and each vCPU's CPU. A shared guest has neither.
    cores: tuple[Core, ...]
    pins: tuple[int, ...]

    @cached_property
    def cpus(self) -> CpuSet:
        return frozenset().union(*(cell.cpus for cell in self.cells))

    @property
    def nodes(self) -> list[int]:
        return [cell.node for cell in self.cells]

    @property
    def memory_nodes(self) -> list[int]:
        return sorted({cell.memory_node for cell in self.cells})
