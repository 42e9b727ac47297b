# SPDX-License-Identifier: GPL-3.0-or-later
"""Says why a guest does not fit: what it needs, what is free, and the largest guest that would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ...module_utils import sizes
from ...module_utils.cpuset import to_list
from ..planning.host_map import GENERAL, HOST, Account, Hold, HostMap
from ..wording import count, some
from .choices import Chooser
from .memory import divide, less
from .model import Requirement
from .remaining import RemainingCapacity
from .search import SearchResult


def explain(taken: HostMap, chooser: Chooser, found: SearchResult) -> str:
    requirement, remaining = found.unplaced[0], _settled(found.left)
    size = f"{count(requirement.vcpus, 'vCPU')}, {sizes.show(requirement.memory_kb)}"
    others = f", nor {some([one.name for one in found.unplaced[1:]])}" if found.unplaced[1:] else ""
    said = [f"{requirement.name} ({size}) does not fit{_needs(chooser, requirement)}{others}."]
    said.append(f"Free beside the other guests: {_free(remaining, requirement)}.")
    if largest := _largest(chooser, remaining, requirement):
        said.append(
            f"The largest guest that would fit has {count(largest.vcpus, 'vCPU')} and {sizes.show(largest.memory_kb)}."
        )
    else:
        said.append("No further guest would fit.")
    said += _holders(taken.at_least(Hold.TAKEN), requirement)
    wanted = sum(map(remaining.host.cores_for, found.unplaced))
    if not remaining.host.shared and found.unplaced[1:] and wanted > sum(remaining.free):
        said.append(
            f"Those that are left need {wanted} cores in all, and {sum(remaining.free)} are free; "
            "under `epyc_guest_mode: shared` guests share cores."
        )
    elif not requirement.scatter and chooser.first(remaining, replace(requirement, scatter=True)):
        said.append("With `scatter: true` it would fit, on more CCXs or nodes.")
    if found.gave_up:
        said.append("Not every arrangement was tried; listing the guests in another order may find one.")
    return " ".join(said)


def _holders(taken: HostMap, guest: Requirement) -> Iterator[str]:
    taken = taken.where(lambda one: one.kind != "host" and one.name != guest.name)
    staying, leaving = taken.where(lambda one: not one.until_restart), taken.where(lambda one: one.until_restart)
    if domains := [
        f"{to_list(one.cpus)} ({one.name})" for one in staying.of("guest", "domain", "emulator") if one.cpus
    ]:
        yield f"Other domains hold {some(domains)}."
    if others := staying.of("device", "affinity").describe():
        yield f"Also held: {others}."
    if any(pool == guest.pool for pool, _ in staying.of("programs", "device").memory):
        yield "Pages that DPDK needs, or that other programs use, are not free."
    if guests := [one.name for one in leaving.of("guest") if one.cpus or one.memory]:
        yield f"The old cores and memory of {some(guests)} stay taken while they run; shut them down, and run again."
    if services := leaving.of("service").describe():
        yield f"Running services hold {services}; stop them for this run, or give them `restart: true`."


def _settled(remaining: RemainingCapacity) -> RemainingCapacity:
    taken: Counter[Account] = Counter()
    for span, share in zip(remaining.spans, divide(remaining.spans, remaining.room) or [], strict=True):
        for account, kb in zip(span.accounts, share, strict=True):
            taken[account] += kb
    return replace(remaining, room=less(remaining.room, taken), spans=())


def _needs(chooser: Chooser, requirement: Requirement) -> str:
    shape = chooser.shape(requirement)
    if shape is None:
        return " on this host"
    ccxs = f"{count(shape.ccxs, 'CCX')}{' of its own' if requirement.exclusive_l3 else ''} of " if shape.ccxs else ""
    return f" in {ccxs}{count(shape.nodes, 'node')}" + (
        ""
        if requirement.near is None
        else f" with node{'s' * bool(requirement.also_near)} {to_list(requirement.nodes)}"
    )


def _free(remaining: RemainingCapacity, requirement: Requirement) -> str:
    alike: dict[str, list[int]] = {}
    for node, ccxs in remaining.host.ccxs_of.items():
        free = [remaining.free[ccx] for ccx in ccxs]
        cores = count(sum(free), "core") + (f" (at most {max(free)} in one CCX)" if any(free) else "")
        kb = remaining.room.get(remaining.host.account(requirement, node), 0)
        known = remaining.host.layout.nodes[node].memory_kb is not None or requirement.pool != GENERAL
        alike.setdefault(f"{cores} and {sizes.about(max(kb, 0))}" if known else cores, []).append(node)
    text = "; ".join(
        f"{free} on {'each of nodes' if nodes[1:] else 'node'} {to_list(nodes)}" for free, nodes in alike.items()
    )
    in_all = remaining.room.get((requirement.pool, HOST))
    by_node = sum(kb for (pool, node), kb in remaining.room.items() if pool == requirement.pool and node != HOST)
    if in_all is not None and in_all < by_node:
        text += f"; {sizes.about(max(in_all, 0))} in all"
    return text if requirement.pool == GENERAL else f"{text}, counting the pool of {sizes.show(requirement.pool)} pages"


def _largest(chooser: Chooser, remaining: RemainingCapacity, like: Requirement) -> Requirement | None:
    """The most vCPUs, and with them the most memory. Whole GiBs go first, as they would get pages of that size."""
    pages = [like.unit_kb] if like.pool != GENERAL else [sizes.KB_PER["G"], 2 * sizes.KB_PER["M"]]
    for cores, page_kb in product(_core_counts(chooser, remaining, like), pages):
        probe = replace(like, vcpus=cores * remaining.host.threads, memory_kb=0, page_kb=page_kb)
        if not (found := chooser.first(remaining, probe)):
            continue
        nodes = list(found[0].nodes)
        node_sets = [[node] for node in remaining.host.ccxs_of] if len(nodes) == 1 else [nodes]
        for kb in sorted({_memory_on(remaining, probe, nodes) for nodes in node_sets}, reverse=True):
            if kb and chooser.first(remaining, sized := replace(probe, memory_kb=kb)):
                return sized
    return None


def _core_counts(chooser: Chooser, remaining: RemainingCapacity, like: Requirement) -> list[int]:
    """Those worth trying, from the most down. No guest may take more CCXs than it would need of the smallest."""
    smallest = min(filter(None, chooser.empty.usable(like)), default=1)
    free = sorted(remaining.usable(like), reverse=True)
    return [
        cores
        for cores in range(sum(remaining.free), 0, -1)
        if like.scatter or remaining.host.shared or sum(free[: -(-cores // smallest)]) >= cores
    ]


def _memory_on(remaining: RemainingCapacity, requirement: Requirement, nodes: list[int]) -> int:
    unit = requirement.unit_kb
    accounts = {remaining.host.account(requirement, node) for node in nodes}
    kb = sum(max(remaining.room.get(account, 0), 0) // unit * unit for account in accounts)
    kb = max(min(kb, remaining.room.get((requirement.pool, HOST), kb)), 0)
    step = max(unit, sizes.KB_PER["G"]) if kb >= sizes.KB_PER["G"] else unit
    return kb // step * step
