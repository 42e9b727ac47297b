# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's IRQs, under names that outlast their numbers."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..host import Host
from ..topology.devices import PCI_DIR, read_function
from ..topology.sysfs import natural, numbered

PROC_IRQ = "/proc/irq"
# These drivers always leave their I/O queues to the kernel, which a capture's file modes may not show.
_MANAGED_HANDLER = re.compile(r"nvme\d+q[1-9]\d*|virtio\d+-req\.\d+")
_ATTRIBUTE = re.compile(r"node|spurious|affinity_hint|(?:smp|effective)_affinity(?:_list)?")
_INTERRUPTS_LINE = re.compile(r"^ *(\d+):.*\d-(?:edge|fasteoi|level) +(\S.*)", re.MULTILINE)
_QUEUE_NUMBER = re.compile(r"(?:(?<=\dq)|(?<=comp)|[-.])\d+(?=@|$)")
# The MSI-X table has 2,048 entries. Before 6.2, the higher bits of `hwirq` hold the device's address.
_TABLE_ENTRY = 0x7FF


class Irq(NamedTuple):
    # The device's address and the queue's place in its MSI-X table, such as `0000:41:00.0/3`.
    key: str
    number: int
    handlers: tuple[str, ...]


class Source(NamedTuple):
    """A PCI device, or the handlers of one name that none claims; the name then stands for the address."""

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
    unclaimed = _handlers(host)
    sources = []
    for address in host.listdir(PCI_DIR):
        device = read_function(host, address)
        queues = sorted(zip(_queues(host, device["irqs"]), device["irqs"]))
        irqs = [Irq(f"{address}/{queue}", irq, unclaimed.pop(irq)) for queue, irq in queues if irq in unclaimed]
        if irqs or device["names"]:
            sources.append(Source(address, device["names"], device["driver"], device["node"], irqs))
    others: dict[str, Source] = {}
    for number, handlers in unclaimed.items():
        if name := ",".join(_QUEUE_NUMBER.sub("", handler) for handler in handlers):
            node = natural(host.value(f"{PROC_IRQ}/{number}/node"))
            source = others.setdefault(name, Source(name, [], None, node, [], on_pci=False))
            source.irqs.append(Irq(f"{name}/{len(source.irqs)}", number, handlers))
    return [*sources, *others.values()]


def is_managed(host: Host, irq: Irq) -> bool:
    """Whether the kernel alone decides where this IRQ goes."""
    # A drive with a single vector shares it between the admin queue and I/O, and that one can move.
    by_name = bool(irq.handlers) and all(map(_MANAGED_HANDLER.fullmatch, irq.handlers))
    return by_name or host.is_fixed_irq(affinity_path(irq))


def _handlers(host: Host) -> dict[int, tuple[str, ...]]:
    """The names of each IRQ's handlers. /proc/interrupts has a column for every CPU, so it is the last resort."""
    found = {
        irq: tuple(name for name in host.listdir(f"{PROC_IRQ}/{irq}") if not _ATTRIBUTE.fullmatch(name))
        for irq in numbered(host, PROC_IRQ)
    }
    if found and not any(found.values()):
        # Captures often lack the handlers' directories, which are empty.
        lines = _INTERRUPTS_LINE.findall(host.value("/proc/interrupts") or "")
        found.update({int(irq): tuple(names.split(", ")) for irq, names in lines if int(irq) in found})
    return found


def _queues(host: Host, numbers: list[int]) -> list[int]:
    if len(numbers) > 1:
        entries = [natural(host.value(f"/sys/kernel/irq/{number}/hwirq")) for number in numbers]
        known = [entry & _TABLE_ENTRY for entry in entries if entry is not None]
        if len(set(known)) == len(numbers):
            return known
    return list(range(len(numbers)))
