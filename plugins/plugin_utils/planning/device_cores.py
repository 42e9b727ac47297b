# SPDX-License-Identifier: GPL-3.0-or-later
"""Cores for each drive and NIC, and the huge pages that DPDK needs beside a NIC's.

A device holds its cores on the map if it is named in `epyc_device_cores`, or is a NIC and DPDK's file is installed. The
other devices' cores are only suggestions, from what nobody has for itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Literal, NamedTuple

from ...module_utils import sizes
from ...module_utils.boot import line, pages
from ...module_utils.cpuset import CpuSet, parse
from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Device
from ..wording import count
from . import memos
from .devices import find_device, node_of
from .host_map import Hold, Holding, HostMap
from .layout import cpus_of
from .places import Place, cpu_list, grouped, workload_cores
from .planner import Planner, decision

Consumer = Literal["dpdk", "fio"]
# On each node of a NIC's cores.
DPDK_MEMORY_KB = sizes.KB_PER["G"]
_DEFAULT_CORES = 4
_CONSUMERS: dict[str, Consumer] = {"nic": "dpdk", "infiniband": "dpdk", "nvme": "fio"}


class DeviceCores(NamedTuple):
    device: Device
    # Empty where the host has more devices than cores.
    cores: Place
    is_held: bool


class _Wish(NamedTuple):
    device: Device
    node: int | None
    cores: int
    is_held: bool


def consumer_of(device: Device) -> Consumer | None:
    return _CONSUMERS.get(device["kind"])


def label(device: Device) -> str:
    return next(iter(device["names"]), device["address"])


def holds_any(planner: Planner) -> bool:
    """False spares the roles that have nothing to do with devices their choosing, and its refusals."""
    installed = planner.settings.get("workloads") or []
    return "dpdk" in installed or "devices" in planner.settings["device_cores"] or bool(_recorded(planner))


def choose(planner: Planner, taken: HostMap, earlier: Iterable[DeviceCores] = ()) -> list[DeviceCores]:
    """No two devices share a core, nor an L3 while their node has one to spare.

    Each keeps what is still free of its cores: those of `earlier`, or else of the record.
    """
    wishes, cores = _wishes(planner), _usable(planner)
    before = {address: parse(memo["cpus"]) for address, memo in _recorded(planner).items()}
    before |= {one.device["address"]: cpus_of(one.cores) for one in earlier}
    unavailable = set(taken.where(lambda one: not one.shared).at_least(Hold.FIRM).cpus)
    chosen: dict[str, Place] = {}
    for wish in sorted(wishes, key=lambda wish: not wish.is_held):
        own = before.get(wish.device["address"], frozenset())
        kept = [core for core in cores if core.threads[0] in own and unavailable.isdisjoint(core.threads)]
        chosen[wish.device["address"]] = kept[: wish.cores]
        unavailable |= cpus_of(kept[: wish.cores])
    free = grouped((core for core in cores if unavailable.isdisjoint(core.threads)), "l3")
    # Services make way for the cores that release 1.0.0 wrote into DPDK's file, as DPDK may be running on them.
    has_old_file = _is_recorded(planner, "dpdk") and memos.devices("dpdk").read(planner.facts["state"]) is None
    maps = {False: taken.where(lambda one: not one.shared), True: taken}
    levels = (Hold.LOOSE, Hold.WISHED, Hold.TAKEN)
    avoided = {(minds, level): maps[minds].at_least(level).cpus for minds, level in product(maps, levels)}
    spared = _last_of_services(planner, taken, unavailable)
    # Every device chooses on its own node before any spills over to another's.
    for anywhere, wish, level in product((False, True), wishes, levels):
        held = avoided[wish.is_held and not has_old_file, level].union(spared if wish.is_held else ())
        _take(planner, wish, chosen[wish.device["address"]], free, held, anywhere)
    return [DeviceCores(wish.device, chosen[wish.device["address"]], wish.is_held) for wish in wishes]


def holdings(planner: Planner, chosen: Iterable[DeviceCores], are_final: bool) -> Iterator[Holding]:
    """Until guests are placed, cores that are neither recorded nor asked for by number give way to them."""
    recorded, is_asked = recorded_cpus(planner), "cores" in planner.settings["device_cores"]
    for device, cores, is_held in chosen:
        if is_held and cores:
            nodes = planner.layout.memory_nodes(cores) if consumer_of(device) == "dpdk" else ()
            memory = {(dpdk_page_kb(planner), node): DPDK_MEMORY_KB for node in nodes}
            is_firm = are_final or is_asked or device["address"] in recorded
            yield Holding("device", label(device), cpus_of(cores), memory, Hold.FIRM if is_firm else Hold.WISHED)


def require_enough(planner: Planner, chosen: Iterable[DeviceCores], taken: HostMap) -> None:
    asked = planner.settings["device_cores"].get("cores", 0)
    for device, cores, is_held in chosen:
        if is_held and len(cores) < asked:
            raise EpycError(
                f"epyc_device_cores: {label(device)} gets {count(len(cores), 'core')} of {asked}. The others are held: "
                f"{taken.at_least(Hold.TAKEN).describe()}; name fewer devices, or ask for fewer cores"
            )


def memo_of(planner: Planner, chosen: Iterable[DeviceCores], consumer: str) -> dict[str, memos.DeviceMemo]:
    asked = planner.settings["device_cores"].get("cores")
    return {
        device["address"]: {"cpus": cpu_list(cores), "asked": asked, "held": is_held}
        for device, cores, is_held in chosen
        if consumer_of(device) == consumer
    }


def recorded_cpus(planner: Planner) -> dict[str, CpuSet]:
    """By address, for the devices that hold their cores."""
    return {address: parse(memo["cpus"]) for address, memo in _recorded(planner).items() if memo["held"]}


@decision
def dpdk_page_kb(planner: Planner) -> int:
    """The default size, which /dev/hugepages has; or that of the first listed pool, where none has that size."""
    asked, cmdline = planner.settings["hugepages"], planner.facts["state"]["system"]["cmdline"]
    pools = asked if isinstance(asked, list) else []
    booted = pages.parse(line.split(cmdline)).default_kb or pages.DEFAULT_KB
    default = next((pool["size"] for pool in pools if pool.get("default")), booted)
    return pools[0]["size"] if pools and all(pool["size"] != default for pool in pools) else default


def _last_of_services(planner: Planner, taken: HostMap, unavailable: set[int]) -> CpuSet:
    """One core of each service, which a device takes only if its number of cores was given."""
    if "cores" in planner.settings["device_cores"]:
        return frozenset()
    cores = [core for core in workload_cores(planner) if unavailable.isdisjoint(core.threads)]
    places = ([core for core in cores if core.threads[0] in service.cpus] for service in taken.of("service"))
    return cpus_of([place[-1] for place in places if place])


def _take(planner: Planner, wish: _Wish, chosen: Place, free: list[Place], held: CpuSet, anywhere: bool) -> None:
    """Move cores from `free` to `chosen`."""
    while len(chosen) < wish.cores:
        l3s = (l3 for l3 in free if l3 and (anywhere or l3[0].node == wish.node))
        offers = [(l3, offer) for l3 in l3s if (offer := [core for core in l3 if held.isdisjoint(core.threads)])]
        if not offers:
            return
        l3, offer = min(offers, key=lambda pair: (_distance(planner, wish.node, pair[1]), -len(pair[1])))
        for core in offer[: wish.cores - len(chosen)]:
            chosen.append(core)
            l3.remove(core)


def _usable(planner: Planner) -> Place:
    """A device's cores need memory near them."""
    return [core for core in workload_cores(planner) if core.node is not None]


@decision
def _wishes(planner: Planner) -> list[_Wish]:
    asked, cores, recorded = planner.settings["device_cores"], _usable(planner), _recorded(planner)
    installed = planner.settings.get("workloads") or []
    named = {find_device(planner, name, "epyc_device_cores")["address"] for name in asked.get("devices", [])}
    devices = [
        device
        for device in planner.facts["devices"]
        if (device["address"] in named if "devices" in asked else device["kind"] != "gpu")
    ]
    if asked.get("cores", 0) * len(devices) > len(cores):
        raise EpycError(
            f"epyc_device_cores: {len(devices)} devices with {asked['cores']} cores each need more than the "
            f"{len(cores)} workload cores; name fewer devices, or ask for {max(len(cores) // len(devices), 1)}"
        )
    devices_on, cores_on = Counter(node_of(planner, device) for device in devices), Counter(core.node for core in cores)
    fair = min(_DEFAULT_CORES, len(cores) // max(len(devices), 1))
    wishes = []
    for device in planner.facts["devices"]:
        node, memo, consumer = node_of(planner, device), recorded.get(device["address"]), consumer_of(device)
        had = sum(core.threads[0] in parse(memo["cpus"]) for core in cores) if memo else 0
        if memo and consumer not in installed:
            # Another call installed its file.
            wishes.append(_Wish(device, node, had, memo["held"]))
        elif device in devices:
            share = max(fair if node is None else min(fair, cores_on[node] // devices_on[node]), 1)
            number = asked.get("cores") or (had if memo and had and memo["asked"] is None else share)
            is_held = device["address"] in named or (consumer == "dpdk" and consumer in installed)
            wishes.append(_Wish(device, node, number, is_held))
    return wishes


@decision
def _recorded(planner: Planner) -> Mapping[str, memos.DeviceMemo]:
    """By address, for the files that stay installed."""
    installed = planner.settings.get("workloads") or []
    staying = [name for name in ("dpdk", "fio") if name in installed or not planner.undoes("workloads")]
    return {address: memo for name in staying for address, memo in (planner.memo(memos.devices(name)) or {}).items()}


def _is_recorded(planner: Planner, consumer: Consumer) -> bool:
    return consumer in planner.facts["state"]["applied"].get("workloads", {})


def _distance(planner: Planner, node: int | None, place: Place) -> int:
    return 0 if node is None else planner.layout.distance(node, place[0].node)
