# SPDX-License-Identifier: GPL-3.0-or-later
"""Where each service of `epyc_services` asks to run, and which of those cores the map leaves it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils import cpuset
from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Device
from ..settings.generated.values import ServiceSpec
from ..wording import some
from . import memos, pairs
from .devices import find_device, node_of
from .found import bound_as
from .host_map import Hold, Holding, HostMap
from .layout import cpus_of
from .places import Place, cpu_list, grouped, nearest_place, workload_cores
from .planner import Planner, decision
from .reserved import reservation

SUFFIX = ".service"


class ServicePlace(NamedTuple):
    spec: ServiceSpec
    cores: Place
    # Under `per: gpu` or `per: drive`.
    device: Device | None = None


@decision
def service_places(planner: Planner) -> dict[str, ServicePlace]:
    """By unit."""
    places: dict[str, ServicePlace] = {}
    turns: Counter[tuple[str, str]] = Counter()
    for service in planner.settings.get("services") or []:
        pool = _pool(planner, service, f"epyc_services: {service['name']}")
        shares = _shares(planner, service, pool)
        # Services that draw on the same places carry on where the last one stopped.
        queue = (cpu_list(pool), service.get("per", ""))
        for unit in _units(service, len(shares)):
            if unit in places:
                raise EpycError(f"epyc_services binds {unit} twice")
            places[unit] = shares[turns[queue] % len(shares)]
            turns[queue] += 1
    return places


def recorded_units(planner: Planner) -> list[str]:
    return [name for name in planner.facts["state"]["applied"].get("workloads", {}) if name.endswith(SUFFIX)]


def left_alone(planner: Planner) -> dict[str, memos.ServiceMemo]:
    """The services that another call has bound, and that this one neither lists nor undoes."""
    units = [] if planner.undoes("services") else recorded_units(planner)
    listed = service_places(planner)
    return {unit: memo for unit in units if unit not in listed and (memo := planner.memo(memos.service(unit)))}


def memo_of(planner: Planner, place: ServicePlace, cores: Place) -> memos.ServiceMemo:
    return {"place": cpu_list(place.cores), "cpus": cpu_list(cores), "page_nodes": _page_nodes(planner, place)}


def page_users(planner: Planner) -> dict[str, list[int]]:
    """The bound services that huge pages follow, each with the nodes of its memory."""
    users = {unit: _page_nodes(planner, place) for unit, place in service_places(planner).items()}
    users |= {unit: memo["page_nodes"] for unit, memo in left_alone(planner).items()}
    return {unit: nodes for unit, nodes in users.items() if nodes}


def claims(planner: Planner) -> Iterator[Holding]:
    """Services share their cores with each other, and give up those that a guest or a device cannot do without."""
    places = service_places(planner)
    for unit, place in places.items():
        cores = _standing(planner, unit, place) or place.cores
        is_narrow = "ccxs" in place.spec or place.spec.get("per") in ("ccx", "gpu")
        yield Holding("service", unit, cpus_of(cores), hold=Hold.LOOSE, shared=True)
        yield Holding("service", unit, cpus_of(cores if is_narrow else cores[-1:]), hold=Hold.WISHED, shared=True)
    for unit, memo in left_alone(planner).items():
        yield Holding("service", unit, cpuset.parse(memo["cpus"]), hold=Hold.WISHED, shared=True)
    for unit, cpus in running_cpus(planner).items():
        if not (unit in places and places[unit].spec.get("restart")):
            yield Holding("service", unit, cpus, hold=Hold.TAKEN, shared=True, until_restart=True)


@decision
def running_cpus(planner: Planner) -> dict[str, cpuset.CpuSet]:
    """The workload CPUs that our services run on now. One that has them all is in no place, unless we gave it them."""
    workload, places = reservation(planner).workload, service_places(planner)
    running: dict[str, cpuset.CpuSet] = {}
    for unit, listed in planner.facts["state"]["affinity"]["services"].items():
        name = unit if unit in places else bound_as(planner, unit)
        memo = planner.memo(memos.service(name)) if name else None
        cpus = cpuset.parse(listed) & workload
        if name and cpus and (cpus != workload or (memo and cpuset.parse(memo["cpus"]) == cpus)):
            running[name] = running.get(name, frozenset()) | cpus
    return running


def cores_for(planner: Planner, taken: HostMap) -> dict[str, Place]:
    """Each service's cores. It keeps those that it has, and gets none that fall free: that would take a restart."""
    exclusive = taken.where(lambda one: not one.shared)
    firm = exclusive.at_least(Hold.FIRM)
    blocked = firm.plus(exclusive.where(lambda one: one.until_restart))
    firm_cpus, tiers = firm.cpus, [exclusive.cpus, exclusive.at_least(Hold.TAKEN).cpus, blocked.cpus]
    chosen = {}
    for unit, place in service_places(planner).items():
        choices = [(_standing(planner, unit, place), firm_cpus), *((place.cores, held) for held in tiers)]
        free = ([core for core in cores if held.isdisjoint(core.threads)] for cores, held in choices)
        chosen[unit] = next(filter(None, free), [])
        if not chosen[unit]:
            raise EpycError(
                f"epyc_services: no core is left for {unit} among {cpu_list(place.cores)}, which are held: "
                f"{blocked.on(cpus_of(place.cores)).describe()}; give it other nodes or ccxs"
            )
    return chosen


def _shares(planner: Planner, service: ServiceSpec, pool: Place) -> list[ServicePlace]:
    per = service.get("per")
    if per not in ("gpu", "drive"):
        return [
            ServicePlace(service, cores)
            for cores in (grouped(pool, "l3" if per == "ccx" else "node") if per else [pool])
        ]
    drives = [one for one in planner.facts["devices"] if one["kind"] == "nvme"]
    devices = pairs.job_gpus(planner) if per == "gpu" else drives
    devices = [one for one in devices if one["address"] not in pairs.passed_through(planner)]
    cores, noun = pairs.shares(planner, devices, workload_cores(planner)), "GPU" if per == "gpu" else "NVMe drive"
    if without := [address for address, own in cores.items() if not own]:
        raise EpycError(f"epyc_services: {service['name']}: the node of {some(without)} has more {noun}s than cores")
    found = [ServicePlace(service, [core for core in cores[one["address"]] if core in pool], one) for one in devices]
    if not (found := [place for place in found if place.cores]):
        raise EpycError(f"epyc_services: {service['name']} is per {per}, and this host has no {noun} for it")
    return found


def _standing(planner: Planner, unit: str, place: ServicePlace) -> Place:
    memo = planner.memo(memos.service(unit))
    cpus = cpuset.parse(memo["cpus"]) if memo and memo["place"] == cpu_list(place.cores) else frozenset()
    return [core for core in place.cores if core.threads[0] in cpus]


def _page_nodes(planner: Planner, place: ServicePlace) -> list[int]:
    return sorted(planner.layout.memory_nodes(place.cores)) if place.spec.get("hugepages", True) else []


def _units(service: ServiceSpec, places: int) -> list[str]:
    instances = service.get("instances", range(1, places + 1)) if service["name"].endswith("@") else [""]
    return [f"{service['name']}{instance}{SUFFIX}" for instance in instances]


def _pool(planner: Planner, service: ServiceSpec, setting: str) -> Place:
    cores = workload_cores(planner)
    if "device" in service:
        node = node_of(planner, find_device(planner, service["device"], setting))
        if node is None:
            raise EpycError(f"{setting}: the firmware names no node for {service['device']}; give its nodes instead")
        return nearest_place(planner, node)
    for key, field, listed in (("nodes", "node", service.get("nodes")), ("ccxs", "ccx", service.get("ccxs"))):
        if listed is not None:
            usable = {getattr(core, field) for core in cores} - {None}
            chosen = cpuset.parse(listed, max(usable, default=0))
            if not chosen or chosen - usable:
                raise EpycError(
                    f"{setting}: there are no workload CPUs in the {key} [{cpuset.to_list(chosen - usable)}]; "
                    f"choose among {cpuset.to_list(usable) or 'the ccxs'}"
                )
            return [core for core in cores if getattr(core, field) in chosen]
    return cores
