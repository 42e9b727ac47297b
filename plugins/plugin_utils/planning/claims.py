# SPDX-License-Identifier: GPL-3.0-or-later
"""The map as guests find it, and how it is finished once they are placed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils.cpuset import parse
from . import device_cores, service_places
from .device_cores import DeviceCores
from .found import found, recorded_guests
from .host_map import Hold, Holding, HostMap, beyond
from .listed import domains, listed_guests
from .planner import Planner, decision
from .reserved import reservation


@decision
def before_guests(planner: Planner) -> HostMap:
    return _before_devices(planner).plus(device_cores.holdings(planner, _hoped_for(planner), are_final=False))


def with_guests(planner: Planner, guests: Iterable[Holding]) -> HostMap:
    """Without the devices. Of what a running guest holds, only what its new place lacks is left."""
    planned = {guest.name: guest for guest in guests}
    holdings = []
    for one in _before_devices(planner):
        if one.kind == "guest" and (new := planned.get(one.name)):
            one = replace(one, cpus=one.cpus - new.cpus, memory=beyond(one.memory, new.memory))
        holdings.append(one)
    return HostMap((*holdings, *planned.values()))


def devices_beside(planner: Planner, taken: HostMap) -> list[DeviceCores]:
    """The devices' final cores, on the map that `with_guests` gave."""
    # Shared guests run on whatever the devices leave of their nodes.
    return device_cores.choose(
        planner, taken.where(lambda one: one.kind != "guest" or not one.shared), _hoped_for(planner)
    )


def with_devices(planner: Planner, taken: HostMap) -> HostMap:
    chosen = devices_beside(planner, taken) if device_cores.holds_any(planner) else []
    return taken.plus(device_cores.holdings(planner, chosen, are_final=True))


@decision
def _before_devices(planner: Planner) -> HostMap:
    host = [Holding("host", "", reserved)] if (reserved := reservation(planner).reserved) else []
    return HostMap((*host, *(_on_workload(planner, one) for one in found(planner)), *service_places.claims(planner)))


def _on_workload(planner: Planner, holding: Holding) -> Holding:
    """A domain that merely keeps off the reserved cores is not pinned; nor, among shared guests, is one on a node."""
    if not holding.cpus:
        return holding
    workload = reservation(planner).workload
    cpus = holding.cpus & workload
    is_unpinned = holding.shared and cpus == workload
    if planner.settings["guest_mode"] == "shared" and holding.kind in ("guest", "domain", "emulator"):
        ranges = (node.cpus & workload for node in planner.layout.nodes.values())
        is_unpinned = any(cpus >= each for each in ranges if each)
    if is_unpinned:
        return replace(holding, cpus=frozenset())
    # One that is pinned to reserved cores is still pinned, and is shown there.
    return replace(holding, cpus=cpus) if holding.shared or holding.kind not in ("guest", "domain") else holding


@decision
def _hoped_for(planner: Planner) -> list[DeviceCores]:
    """The devices choose before new guests do, around those that have a place."""
    if not device_cores.holds_any(planner):
        return []
    defined = filter(None, map(domains(planner).of, listed_guests(planner)))
    pins = (Holding("guest", one["name"], parse(one["cpus"]), hold=Hold.WISHED) for one in defined if one["cpus"])
    return device_cores.choose(planner, _before_devices(planner).plus([*recorded_guests(planner), *pins]))
