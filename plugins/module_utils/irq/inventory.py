# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's IRQs, under names that outlast their numbers."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from ..host import Host
from ..topology.devices import PCI_DIR, read_function
from ..topology.sysfs import natural, numbered

PROC_IRQ = "/proc/irq"
# These drivers always leave their I/O queues to the kernel, which a capture's file modes may not show.
_MANAGED_ACTION = re.compile(r"nvme\d+q[1-9]\d*|virtio\d+-req\.\d+")
# The MSI-X table has 2,048 entries. Before 6.2, the higher bits of `hwirq` hold the device's address.
_TABLE_ENTRY = 0x7FF


class Irq(NamedTuple):
    # The device's address and the queue's place in its MSI-X table, such as `0000:41:00.0/3`.
    key: str
    number: int


class Source(NamedTuple):
    """A PCI device, or a handler outside PCI, whose name then stands for the address."""

    address: str
    names: list[str]
    driver: str | None
    node: int | None
    irqs: list[Irq]
    on_pci: bool = True

    @property
    def label(self) -> str:
        return f"{self.names[0]} ({self.address})" if self.names else self.address


def affinity_path(irq: Irq) -> str:
    return f"{PROC_IRQ}/{irq.number}/smp_affinity_list"


def read_sources(host: Host) -> list[Source]:
    """Each IRQ once. One that is allocated but was never requested has no affinity yet, and is left out."""
    unclaimed = set(numbered(host, PROC_IRQ))
    sources = []
    for address in host.listdir(PCI_DIR):
        device = read_function(host, address)
        queues = sorted(zip(_queues(host, device["irqs"]), device["irqs"]))
        irqs = [Irq(f"{address}/{queue}", number) for queue, number in queues if number in unclaimed]
        unclaimed.difference_update(device["irqs"])
        if irqs or device["names"]:
            sources.append(Source(address, device["names"], device["driver"], device["node"], irqs))
    seen: Counter[str] = Counter()
    for number in sorted(unclaimed):
        if name := ",".join(actions(host, number)):
            irq, node = Irq(f"{name}/{seen[name]}", number), natural(host.value(f"{PROC_IRQ}/{number}/node"))
            sources.append(Source(name, [], None, node, [irq], on_pci=False))
            seen[name] += 1
    return sources


def actions(host: Host, number: int) -> list[str]:
    """The names of an IRQ's handlers."""
    folder = f"{PROC_IRQ}/{number}"
    return [name for name in host.listdir(folder) if "affinity" not in name and host.is_dir(f"{folder}/{name}")]


def is_managed(host: Host, irq: Irq) -> bool:
    """Whether the kernel alone decides where this IRQ goes."""
    return has_managed_name(host, irq.number) or host.is_fixed_irq(affinity_path(irq))


def has_managed_name(host: Host, number: int) -> bool:
    names = actions(host, number)
    # A drive with a single vector shares it between the admin queue and I/O, and that one can move.
    return bool(names) and all(map(_MANAGED_ACTION.fullmatch, names))


def _queues(host: Host, numbers: list[int]) -> list[int]:
    if len(numbers) > 1:
        entries = [natural(host.value(f"/sys/kernel/irq/{number}/hwirq")) for number in numbers]
        known = [entry & _TABLE_ENTRY for entry in entries if entry is not None]
        if len(set(known)) == len(numbers):
            return known
    return list(range(len(numbers)))
