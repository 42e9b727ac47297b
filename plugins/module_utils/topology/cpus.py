# SPDX-License-Identifier: GPL-3.0-or-later
"""Online CPUs, gathered into cores and CCXs by the kernel's sharing lists. Its ids have gaps and repeats."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .. import cpuset
from ..cpuset import MAX_CPUS, CpuSet
from ..errors import EpycError
from ..host import Host
from .sysfs import CPU_DIR, natural, numbered, read_cpus

_KB_PER_UNIT = {"K": 1, "M": 1024}


class L3(NamedTuple):
    cpus: CpuSet
    id: int | None
    size_kb: int | None


class Complex(NamedTuple):
    """A CCX as the kernel describes it."""

    cores: list[CpuSet]
    node: int | None
    socket: int
    die: int | None
    l3: L3 | None

    @property
    def cpus(self) -> CpuSet:
        return frozenset().union(*self.cores)


def read_online(host: Host) -> tuple[CpuSet, CpuSet]:
    """Online and offline CPUs. The kernel's own `offline` also counts empty hot-plug slots, so it is not used."""
    listed = numbered(host, CPU_DIR, "cpu")
    if listed and listed[-1] >= MAX_CPUS:
        raise EpycError(f"{CPU_DIR}/cpu{listed[-1]} is past the limit: the highest CPU number is {MAX_CPUS - 1}")
    present = read_cpus(host, f"{CPU_DIR}/present") or frozenset(listed)
    online = read_cpus(host, f"{CPU_DIR}/online") or frozenset(
        cpu for cpu in present if host.value(f"{CPU_DIR}/cpu{cpu}/online") != "0"
    )
    if not online:
        raise EpycError(f"{host.path(CPU_DIR)} lists no CPU; a sysroot must be the directory that holds sys/ and proc/")
    return online, present - online


def read_complexes(host: Host, node_of: Mapping[int, int | None], notes: list[str]) -> list[Complex]:
    """The CCXs of the CPUs in `node_of`, by lowest CPU. They partition those CPUs whatever a hypervisor invents."""
    l3_of: dict[int, L3] = {}
    complexes: dict[tuple[int | None, int, L3 | None], Complex] = {}
    unplaced: set[int] = set()
    for core in _read_cores(host, frozenset(node_of)):
        first = min(core)
        topology = f"{CPU_DIR}/cpu{first}/topology"
        socket = natural(host.value(f"{topology}/physical_package_id"))
        if socket is None:
            socket = 0
            unplaced |= core
        if first not in l3_of and (l3 := _read_l3(host, first)):
            l3_of.update(dict.fromkeys(l3.cpus | core, l3))
        key = (node_of[first], socket, l3_of.get(first))
        if key not in complexes:
            complexes[key] = Complex([], key[0], socket, natural(host.value(f"{topology}/die_id")), key[2])
        complexes[key].cores.append(core)

    caches = [l3 for _, _, l3 in complexes if l3]
    if unplaced:
        notes.append(f"The kernel names no socket for CPUs {cpuset.to_list(unplaced)}; they count as socket 0.")
    if len(caches) < len(complexes):
        notes.append("Where the kernel shows no L3, the CPUs that share a node and a socket count as one CCX.")
    if len(set(caches)) < len(caches):
        notes.append("An L3 spans several nodes or sockets; each part of it counts as one CCX.")
    return list(complexes.values())


def _read_cores(host: Host, online: CpuSet) -> list[CpuSet]:
    cores = []
    free = set(online)
    for cpu in sorted(online):
        if cpu in free:
            siblings = f"{CPU_DIR}/cpu{cpu}/topology/thread_siblings"
            core = (read_cpus(host, f"{siblings}_list", siblings) or frozenset()) & free | {cpu}
            free -= core
            cores.append(core)
    return cores


def _read_l3(host: Host, cpu: int) -> L3 | None:
    caches = f"{CPU_DIR}/cpu{cpu}/cache"
    for index in reversed(numbered(host, caches, "index")):
        cache = f"{caches}/index{index}"
        if host.value(f"{cache}/level") == "3":
            cpus = read_cpus(host, f"{cache}/shared_cpu_list", f"{cache}/shared_cpu_map")
            size = re.fullmatch("([0-9]{1,12})([KM])", host.value(f"{cache}/size") or "")
            size_kb = int(size[1]) * _KB_PER_UNIT[size[2]] if size else None
            return L3(cpus, natural(host.value(f"{cache}/id")), size_kb) if cpus else None
    return None
