# SPDX-License-Identifier: GPL-3.0-or-later
"""Memos: what a plan leaves with a subject in the host's record, so that later plans come out the same.

Hosts keep the memos of every earlier release, so a key may be added here but never renamed or given another meaning.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NewType, TypedDict, TypeVar, cast

from ...module_utils.state.model import State
from ...module_utils.virt.model import Domain

T = TypeVar("T")
# Made only by `MemoSlot.write`, so that whoever writes a memo and whoever reads it use the same type.
Memo = NewType("Memo", object)
GUEST_PREFIX = "guest:"


@dataclass(frozen=True)
class MemoSlot(Generic[T]):
    """Where in the record a memo is kept, and its type."""

    role: str
    subject: str

    def write(self, value: T | None) -> Memo:
        return Memo(value)

    def read(self, state: State) -> T | None:
        """Whichever layout it was written for. `Planner.memo` gives only those for the present one."""
        applied = state["applied"].get(self.role, {}).get(self.subject)
        # The host stores a memo as JSON, and hands it back unread.
        return cast("T | None", applied["memo"]) if applied else None


class _Chosen(TypedDict, total=False):
    # `auto` or `minimal`, where one of them chose the cores.
    rule: str


class ReservedMemo(_Chosen):
    cpus: str


class ConfineMemo(TypedDict):
    mode: str
    # None for the default list.
    services: list[str] | None


class Dom0Memo(TypedDict):
    memory_kb: int


class _Origin(TypedDict, total=False):
    # Only under Proxmox, where a name can change or repeat.
    vmid: int
    # Its domain before tuning, if that had pins, bound memory or huge pages.
    original: Domain


class GuestMemo(_Origin):
    cpus: str
    # What no other guest may have: those CPUs, or their whole CCXs under `exclusive_l3`.
    kept_cpus: str
    # By node.
    memory_kb: dict[str, int]
    page_kb: int | None
    cpu_model: str | None


class ServiceMemo(TypedDict):
    # The CPUs of the place that it asks for, and those of them that it has.
    place: str
    cpus: str
    # The nodes that huge pages follow it to.
    page_nodes: list[int]


class DeviceMemo(TypedDict):
    cpus: str
    # The number of cores, where the setting gave one.
    asked: int | None
    # Whether guests and services are kept off them.
    held: bool


class PoolCounts(TypedDict):
    size_kb: int
    # Pages by node.
    nodes: dict[str, int]


class PoolOrigin(TypedDict):
    """What one pool's counts were worked out from."""

    request: str
    # By node.
    memory_kb: dict[str, int]
    default: bool


class _PoolsOfOneCall(TypedDict):
    # `guests`, or `ENTRY; ENTRY on NODES`. Each entry names its pool with `size=KB`.
    request: str
    # By node.
    memory_kb: dict[str, int]
    pools: list[PoolCounts]


class PoolsMemo(_PoolsOfOneCall, total=False):
    # By page size in kB. Only where different calls planned the pools, so that the keys above cannot tell.
    origins: dict[str, PoolOrigin]
    # For the pools that follow services: their even counts, which come back when no service is bound.
    spread: list[PoolCounts]


RESERVED = MemoSlot[ReservedMemo]("reserved_cores", "reserved")
CONFINE = MemoSlot[ConfineMemo]("reserved_cores", "confine")
DOM0 = MemoSlot[Dom0Memo]("kernel_cmdline", "xen")
THP_SIZES = MemoSlot[list[str]]("memory", "thp:sizes")
EPP = MemoSlot[str]("cpupower", "epp")
# Each node's memory in kB, as it was when kubelet's file was installed.
KUBELET_NODES = MemoSlot[dict[str, int]]("workloads", "kubelet_nodes")


def pools(role: str) -> MemoSlot[PoolsMemo]:
    return MemoSlot(role, "hugepages")


def guest(name: str) -> MemoSlot[GuestMemo]:
    return MemoSlot("guests", GUEST_PREFIX + name)


def service(unit: str) -> MemoSlot[ServiceMemo]:
    return MemoSlot("workloads", unit)


def devices(consumer: str) -> MemoSlot[dict[str, DeviceMemo]]:
    """By PCI address, for the file of DPDK or fio."""
    return MemoSlot("workloads", consumer)


def total_mb(consumer: str) -> MemoSlot[int]:
    """The host's memory, as it was when the file for Slurm or kubelet was installed."""
    return MemoSlot("workloads", consumer)
