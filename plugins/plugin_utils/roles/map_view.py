# SPDX-License-Identifier: GPL-3.0-or-later
"""The map for people: the plan's keys `map` and `moves`, and a note wherever two holders still meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils import sizes
from ...module_utils.cpuset import CpuSet, parse, to_list
from ..allocation import device_cores, guest_placements, host_map, service_cores
from ..hugepages.pools import Pools, hugepage_pools
from ..planning import memos
from ..planning.capacity import describe, recorded_pools
from ..planning.claims import before_guests
from ..planning.device_cores import label, recorded_cpus
from ..planning.devices import node_of
from ..planning.found import live_pages
from ..planning.host_map import HOST, Account, Holding, HostMap, Kind, describe_holder
from ..planning.layout import cpus_of
from ..planning.listed import listed_names
from ..planning.planner import Planner, decision
from ..planning.reserved import reservation
from ..planning.service_places import running_cpus, service_places
from ..wording import some

_ANYWHERE = "any CPU"


def map_data(planner: Planner) -> dict[str, Any]:
    """Our keys of the plan."""
    taken = host_map(planner)
    for note in (*_meetings(planner, taken), *_shortfalls(planner, taken)):
        planner.note(note)
    entries = (_entry(one) for one in taken)
    return {"map": [entry for entry in entries if entry["cpus"] or entry["pages"]], "moves": list(_moves(planner))}


@decision
def unpinned_beside(planner: Planner) -> list[str]:
    """The domains that we do not place and that may run on any core."""
    listed, state = listed_names(planner), planner.facts["state"]
    others = before_guests(planner).of("guest", "domain", "affinity").where(lambda one: one.name not in listed)
    known = {one.name for one in others} | {domain["name"] for domain in state["virt"]["running"]} | listed
    by_hand = [guest["name"] for guest in state["work"]["guests"] if not guest["pinned"] and guest["name"] not in known]
    pinned = {one.name for one in others if one.cpus}
    return [one.name for one in others.of("guest", "domain") if one.name not in pinned] + by_hand


def _entry(holding: Holding) -> dict[str, Any]:
    return {
        "kind": holding.kind,
        "name": holding.name,
        "holder": holding.holder,
        "cpus": to_list(holding.cpus),
        "pages": [
            {"size_kb": size, "node": None if node == HOST else node, "count": kb // size}
            for (size, node), kb in sorted(holding.memory.items())
            if size
        ],
        "shared": holding.shared,
        "until_restart": holding.until_restart,
    }


def _meetings(planner: Planner, taken: HostMap) -> Iterator[str]:
    listed = listed_names(planner)
    ours = taken.where(lambda one: one.kind == "device" or (one.kind == "guest" and one.name in listed))
    ours = ours.where(lambda one: not one.until_restart and not one.shared)
    owners = {cpu: one for one in ours for cpu in one.cpus}
    for other in taken.where(lambda one: one.kind != "host"):
        met = [one for cpu in sorted(other.cpus) if (one := owners.get(cpu)) and one.name != other.name]
        if not met:
            continue
        names = some(dict.fromkeys(one.name if one.kind == "guest" else one.holder for one in met))
        cpus = to_list(cpu for cpu in other.cpus if cpu in owners)
        if other.until_restart:
            yield f"Until it is restarted, {other.name} runs on cores that are planned for {names}."
        elif other.kind == "isolated":
            yield f"CPUs {cpus}, which {other.name} isolates, go to {names}. Whatever else is pinned there must move."
        else:
            yield f"CPUs {cpus} go to {names}, but are also held by {other.holder}."
    if owners and (names := some(unpinned_beside(planner))):
        lists_all = any(entry["name"] == "*" for entry in planner.settings.get("guests") or [])
        way = (
            "pin them to other CPUs yourself"
            if lists_all
            else 'list them in epyc_guests; {name: "*"} lists every domain'
        )
        yield f"Unpinned guests are not kept off the pinned cores: {names}. To keep them apart, {way}."
    isolated = taken.of("isolated").where(lambda one: one.name == "isolcpus").cpus
    for unit, cores in service_cores(planner).items():
        if both := cpus_of(cores) & isolated:
            yield (
                f"Warning: {unit} gets CPUs {to_list(both)}, which isolcpus isolates. Where the kernel balances "
                "no load, its threads crowd on one CPU; name isolcpus in epyc_kernel_args_absent, or place it "
                "elsewhere."
            )


def _shortfalls(planner: Planner, taken: HostMap) -> Iterator[str]:
    for unit, cores in service_cores(planner).items():
        place = service_places(planner)[unit].cores
        if idle := taken.where(lambda one: not one.shared).free(core for core in place if core not in cores):
            yield (
                f"{unit} keeps its CPUs, though {to_list(cpus_of(idle))} of its place have fallen free. To give it "
                "those too, run site once without it in epyc_services."
            )
    for device, cores, is_held in device_cores(planner):
        node = node_of(planner, device)
        if is_held and not cores:
            yield f"No core is left for {label(device)}; choose the devices in epyc_device_cores."
        elif is_held and node is not None and any(core.node != node for core in cores):
            yield f"{label(device)} is on node {node}, which has too few free cores, so it gets some of another node."
    pools, needs = _pools_kb(planner), taken.of("guest", "domain", "device").memory
    for one in taken.of("device"):
        for size, node in (account for account in one.memory if needs[account] > pools.get(account, 0)):
            yield (
                f"DPDK needs {sizes.show(one.memory[size, node])} of huge pages on node {node} for {one.name}, and "
                f"none are left for it. Set epyc_hugepages to guests, or to a pool of {sizes.show(size)} with room."
            )


def _pools_kb(planner: Planner) -> Mapping[Account, int]:
    live = dict(live_pages(planner))
    planned = hugepage_pools(planner)
    pools = planned.pools if isinstance(planned, Pools) else []
    return live | {(pool.size_kb, node): count * pool.size_kb for pool in pools for node, count in pool.nodes.items()}


def _moves(planner: Planner) -> Iterator[dict[str, str]]:
    def move(kind: Kind, name: str, before: CpuSet | None, after: CpuSet, when: str) -> list[dict[str, str]]:
        """`before` is None for what had no place, and empty for what ran anywhere."""
        if before is None or before == after:
            return []
        was, now = (f"CPUs {to_list(cpus)}" if cpus else _ANYWHERE for cpus in (before, after))
        return [{"what": describe_holder(kind, name), "from": was, "to": now, "when": when}]

    online, reserved = planner.layout.cpus, planner.memo(memos.RESERVED)
    yield from move("host", "", reserved and parse(reserved["cpus"]) & online, reservation(planner).reserved, "at once")
    before = _guests_now(planner)
    for guest in guest_placements(planner):
        name = guest.requirement.name
        cpus, is_running = before.get(name, (None, False))
        # The spare thread of its last core is not among a domain's pins.
        is_there = cpus is not None and guest.cores and cpus == frozenset(guest.pins)
        when = "when it is shut down and started" if is_running else "at its next start"
        yield from [] if is_there else move("guest", name, cpus, guest.cpus, when)
    for unit, cores in service_cores(planner).items():
        memo, restarts = planner.memo(memos.service(unit)), service_places(planner)[unit].spec.get("restart")
        cpus = running_cpus(planner).get(unit) or (parse(memo["cpus"]) if memo else None)
        yield from move("service", unit, cpus, cpus_of(cores), "at once" if restarts else "at its next start")
    for device, cores, _ in device_cores(planner):
        cpus = recorded_cpus(planner).get(device["address"]) or None
        yield from move("device", label(device), cpus, cpus_of(cores), "at their next start")
    planned, recorded = hugepage_pools(planner), {pool.size_kb: pool for pool in recorded_pools(planner)}
    for pool in planned.asked if isinstance(planned, Pools) else []:
        if (old := recorded.get(pool.size_kb)) and any(n > pool.nodes.get(node, 0) for node, n in old.nodes.items()):
            was, now = (describe([one]).partition(": ")[2] for one in (old, pool))
            yield {"what": f"the {sizes.show(pool.size_kb)} pages", "from": was, "to": now, "when": "as memory allows"}


def _guests_now(planner: Planner) -> dict[str, tuple[CpuSet | None, bool]]:
    """Each guest's CPUs, and whether it runs. The process goes before the definition, and that before the record."""
    virt, online = planner.facts["state"]["virt"], planner.layout.cpus
    recorded = {name: planner.memo(memos.guest(name)) for name in listed_names(planner)}
    now: dict[str, tuple[CpuSet | None, bool]] = {
        name: (parse(memo["cpus"]) & online, False) for name, memo in recorded.items() if memo and memo["cpus"]
    }
    now |= {one["name"]: (parse(one["cpus"]) & online, False) for one in virt["defined"] if one["cpus"]}
    return now | {one["name"]: (parse(one["cpus"]) & online, True) for one in virt["running"]}
