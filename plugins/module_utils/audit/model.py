# SPDX-License-Identifier: GPL-3.0-or-later
"""What is read from a host for findings alone. Planning needs none of it, so it is not among the facts."""

from __future__ import annotations

from typing import TypedDict


class Slot(TypedDict):
    """An SMBIOS memory device."""

    locator: str
    bank: str
    size_mb: int | None  # 0 if empty; None for a module of unknown size
    rated_mts: int | None
    running_mts: int | None


class Link(TypedDict):
    """A PCIe link, by its lower end."""

    address: str
    device: str  # the address of the card: another than `address` if there is a switch between them
    width: int
    max_width: int
    port_width: int | None  # what the upper end offers


class Counters(TypedDict):
    """In pages since boot."""

    uptime_s: int | None
    vmstat: dict[str, int]
    foreign: dict[str, int]  # by node: meant for it, and placed elsewhere


class Scaling(TypedDict):
    """cpufreq policies that are set alike."""

    governor: str
    epp: str | None
    policies: int


class Readings(TypedDict):
    slots: list[Slot] | None  # None where SMBIOS cannot be read
    links: list[Link]
    redirecting: list[str]  # the bridges above GPUs and NICs whose ACS redirects are on, on a host with GPUs
    counters: Counters
    scaling: list[Scaling]
    irqs: dict[str, list[str]]  # by device address: the CPUs of each IRQ that can be moved
    guest_cpus: dict[str, str]  # of each running, pinned guest
    init_cpus: str | None  # PID 1's, which services inherit
    ineffective_args: dict[str, str]  # why, by the arguments of one label
    vulnerable: list[str]
    latency_holders: str  # the processes that have /dev/cpu_dma_latency open
