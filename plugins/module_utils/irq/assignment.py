# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives each IRQ one CPU. On x86 a wider mask would spread nothing: the kernel picks a single CPU from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..cpuset import CpuSet

# Of a CPU's 200 or so vectors, the rest is for managed IRQs and for IRQs that are on the move.
BUDGET = 150


class DeviceIrqs(NamedTuple):
    """One device's IRQs, and the CPUs for them: a pool is used only once those before it are full."""

    keys: list[str]
    pools: list[CpuSet]


class _Tally:
    """IRQs on each CPU, core and CCX."""

    def __init__(self) -> None:
        self.cpu: Counter[int] = Counter()
        self.core: Counter[CpuSet] = Counter()
        self.ccx: Counter[int] = Counter()


def assign(
    devices: Sequence[DeviceIrqs],
    ccxs: Sequence[Sequence[CpuSet]],
    previous: Mapping[str, int],
    full: CpuSet = frozenset(),
) -> dict[str, int]:
    """A CPU for each key that finds room. `ccxs` holds each CCX's cores, and `full` the CPUs that take no more.

    `previous` stands wherever it can, so that a device that comes or goes moves no other device's IRQs.
    """
    place = {cpu: (ccx, core) for ccx, cores in enumerate(ccxs) for core in cores for cpu in core}
    total, own = _Tally(), [_Tally() for _ in devices]
    pins: dict[str, int] = {}

    def pin(device: int, key: str, cpu: int) -> None:
        pins[key] = cpu
        for tally in (total, own[device]):
            tally.cpu[cpu] += 1
            tally.ccx[place[cpu][0]] += 1
            tally.core[place[cpu][1]] += 1

    def has_room(cpu: int) -> bool:
        return total.cpu[cpu] < BUDGET and cpu not in full

    def choose(mine: _Tally, groups: dict[int, list[int]]) -> int | None:
        """The device's own queues spread over CCXs, then cores, then threads; other devices' load breaks ties."""
        for ccx in sorted(
            groups, key=lambda ccx: (mine.ccx[ccx] / len(groups[ccx]), total.ccx[ccx] / len(groups[ccx]))
        ):
            if free := list(filter(has_room, groups[ccx])):
                return min(
                    free,
                    key=lambda cpu: (
                        mine.cpu[cpu],
                        mine.core[place[cpu][1]],
                        total.cpu[cpu],
                        total.core[place[cpu][1]],
                    ),
                )
        return None

    # Devices take turns, so that a shortage costs each its last queues, and none all of them.
    rounds = zip_longest(*([(device, key) for key in irqs.keys] for device, irqs in enumerate(devices)))
    turns = [turn for turns in rounds for turn in turns if turn]
    for device, key in turns:
        if previous.get(key) in place and total.cpu[previous[key]] < BUDGET:
            pin(device, key, previous[key])
    for rank in range(max((len(device.pools) for device in devices), default=0)):
        grouped: dict[CpuSet, dict[int, list[int]]] = {}
        for device, key in turns:
            if key in pins or rank >= len(devices[device].pools):
                continue
            pool = devices[device].pools[rank]
            if pool not in grouped:
                grouped[pool] = {}
                for member in sorted(pool & place.keys()):
                    grouped[pool].setdefault(place[member][0], []).append(member)
            if (cpu := choose(own[device], grouped[pool])) is not None:
                pin(device, key, cpu)
    return pins


def transmit_groups(ccxs: Sequence[Sequence[CpuSet]], queues: int) -> list[CpuSet]:
    """XPS: the CPUs that send on each queue. Neighbours share a queue, so that its lock stays within an L3."""
    units = [core for cores in ccxs for core in cores]
    if queues > len(units):
        units = [frozenset([cpu]) for core in units for cpu in sorted(core)]
    if queues > len(units):
        return [units[queue % len(units)] for queue in range(queues)]
    edges = [len(units) * queue // queues for queue in range(queues + 1)] if queues else []
    return [frozenset().union(*units[start:end]) for start, end in zip(edges, edges[1:])]
