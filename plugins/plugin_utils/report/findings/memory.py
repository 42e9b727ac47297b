# SPDX-License-Identifier: GPL-3.0-or-later
"""Memory channels, nodes without memory, and the kernel's signs of memory running short."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ....module_utils.audit.model import Slot
from ...wording import count, memory, some
from .model import AuditedHost, Finding

_CHANNELS = {
    **dict.fromkeys(("Naples", "Rome", "Milan", "Trento"), 8),
    **dict.fromkeys(("Genoa", "Bergamo", "Turin"), 12),
    **dict.fromkeys(("Raphael", "Grado"), 2),
    "Siena": 6,
}
# In MT/s: the most that each generation is specified for, with one module in a channel.
_SPEEDS = {
    "Naples": 2666,
    **dict.fromkeys(("Rome", "Milan", "Trento"), 3200),
    **dict.fromkeys(("Genoa", "Bergamo", "Siena"), 4800),
    "Turin": 6000,
}
# These Romes have eight channels, and the bandwidth of four.
_FOUR_CHANNEL_PARTS = re.compile(r"EPYC 72(?:32P|52|72|82)\b")
# AMD's reference firmware writes `P0 CHANNEL A`, and others `P0_Node0_Channel0_Dimm0`.
_CHANNEL = re.compile(r"P\d+.*?CHANNEL[ _]?(?:\d+|[A-Z])", re.IGNORECASE)
_PAGES_PER_MB = 256
# Counters run since boot, so a count matters only at this rate or more: 1 GiB a day.
_PAGES_A_DAY = 1024 * _PAGES_PER_MB
_MISS_SHARE = 0.01


def channels(host: AuditedHost) -> Iterator[Finding]:
    cpu, slots = host.facts["cpu"], host.readings["slots"]
    per_socket = _CHANNELS.get(cpu["codename"] or "")
    if host.facts["virtual"] or not per_socket or not slots or not (filled := [s for s in slots if s["size_mb"] != 0]):
        return
    sockets = len(host.facts["sockets"])
    total = per_socket * sockets
    needed = 4 * sockets if _FOUR_CHANNEL_PARTS.search(cpu["model_name"] or "") else total
    named = _by_channel(slots)
    # Labels count only where they tell every channel apart.
    named = named if len(named) == total else {}
    used = sum(map(bool, named.values())) if named else min(len(filled), total)
    sizes = Counter(slot["size_mb"] for slot in filled)
    modules = " and ".join(f"{n} × {memory(size) if size else 'unknown size'}" for size, n in sizes.most_common())
    if used < needed:
        empty = some(name for name, size in named.items() if not size) or count(len(slots) - len(filled), "slot")
        empty = f"empty: {empty}" if slots != filled else "the firmware lists no empty slot"
        yield Finding(
            "empty_channels",
            "high",
            "Empty memory channels",
            f"{modules} fill {'' if named else 'at most '}{used} of {total} channels; {empty}",
            "Peak memory bandwidth falls by the share of channels that are empty.",
            "No setting helps: fit a DIMM in every channel, in the order that the board's manual gives.",
        )
    # Two sizes are in balance where every channel has one of each.
    uneven = len(set(named.values()) - {0}) > 1 if named else _cannot_balance(sizes, used, needed)
    if uneven and None not in sizes:
        yield Finding(
            "unequal_channels",
            "medium",
            "Unequal memory channels",
            f"{modules} do not lie evenly on {used} channels",
            "Part of memory is interleaved over fewer channels, so bandwidth depends on where a page lands.",
            "No setting helps: give every channel the same number and size of DIMMs.",
        )


def _by_channel(slots: list[Slot]) -> dict[str, int]:
    """MiB in each channel that the firmware names; empty unless it names every slot's."""
    found: Counter[str] = Counter()
    for slot in slots:
        if not (match := _CHANNEL.search(slot["bank"])):
            return {}
        found[match[0]] += 1 if slot["size_mb"] is None else slot["size_mb"]
    return found


def _cannot_balance(sizes: Counter[int | None], used: int, needed: int) -> bool:
    return any(modules % used for modules in sizes.values()) and any(modules % needed for modules in sizes.values())


def slow_modules(host: AuditedHost) -> Iterator[Finding]:
    """A module that is faster than its processor is no fault."""
    most = _SPEEDS.get(host.facts["cpu"]["codename"] or "", 0)
    slow = Counter(
        (rated, running)
        for slot in host.readings["slots"] or []
        if slot["size_mb"] != 0 and (rated := slot["rated_mts"]) and (running := slot["running_mts"])
        # Firmware rounds 2666.67 either way.
        if running + 1 < min(rated, most)
    )
    if slow and not host.facts["virtual"]:
        found = (
            f"{count(n, 'module')} rated for {rated} MT/s {'runs' if n == 1 else 'run'} at {running}"
            for (rated, running), n in slow.items()
        )
        yield Finding(
            "slow_dimms",
            "medium",
            "DIMMs below their rated speed",
            f"{' and '.join(found)}; the processor takes {most}",
            "Peak memory bandwidth falls by the same share.",
            "Check the memory speed in the BIOS. Two DIMMs in a channel, or one slow DIMM, lower it for all.",
        )


def memoryless_nodes(host: AuditedHost) -> Iterator[Finding]:
    if nodes := [node for node in host.facts["nodes"] if node["cpus"] and node["memory_mb"] == 0]:
        yield Finding(
            "memoryless_nodes",
            "high",
            "Nodes without memory",
            some(f"node {node['id']} (CPUs {node['cpus']})" for node in nodes),
            "Every memory access from these CPUs is remote, and binding memory to their node fails.",
            "Fit DIMMs in those nodes' channels, or lower `epyc_bios_nps`.",
        )


def node_overflow(host: AuditedHost) -> Iterator[Finding]:
    counters = host.readings["counters"]
    missed = counters["vmstat"].get("numa_miss", 0)
    if _is_steady(host, missed) and (share := missed / (missed + counters["vmstat"]["numa_hit"])) >= _MISS_SHARE:
        fullest = max(counters["foreign"], key=lambda node: counters["foreign"][node])
        where = f", most of all from node {fullest}" if counters["foreign"][fullest] else ""
        yield Finding(
            "node_overflow",
            "medium",
            "Nodes overflow",
            f"numa_miss is {missed:,}: {share:.0%} of allocations since boot went to another node{where}",
            "Those pages are remote. On Naples, Dell measured 30% less bandwidth within a socket and 65% less across.",
            "Spread the work over the nodes, shrink `epyc_hugepages` on the full node, or lower `epyc_bios_nps`.",
        )


def direct_reclaim(host: AuditedHost) -> Iterator[Finding]:
    vmstat = host.readings["counters"]["vmstat"]
    # Zone reclaim is direct reclaim, by design.
    if _is_steady(host, scanned := vmstat.get("pgscan_direct", 0)) and not host.planner.settings.get("zone_reclaim"):
        yield Finding(
            "direct_reclaim",
            "medium",
            "Applications stall on reclaim",
            f"pgscan_direct is {scanned:,} ({memory(scanned // _PAGES_PER_MB)}) since boot, "
            f"beside pgscan_kswapd {vmstat['pgscan_kswapd']:,}",
            "A thread that allocates waits while the kernel looks for pages to free.",
            "Leave the host more memory with a smaller `epyc_hugepages`, and set `epyc_zone_reclaim: 0`.",
        )


def _is_steady(host: AuditedHost, pages: int) -> bool:
    days = (host.readings["counters"]["uptime_s"] or 0) / 86400
    return pages >= _PAGES_A_DAY * max(days, 1)
