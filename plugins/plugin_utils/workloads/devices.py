# SPDX-License-Identifier: GPL-3.0-or-later
"""Cores of their own for each drive and NIC."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Device
from ..planning.devices import find_device, node_of
from ..planning.planner import Planner, decision
from .places import Place, grouped, workload_cores

_DEFAULT_CORES = 4


class DeviceCores(NamedTuple):
    device: Device
    # Empty where the host has more devices than cores.
    cores: Place


@decision
def device_cores(planner: Planner) -> list[DeviceCores]:
    """No two devices share a core, nor an L3 while their node has one to spare."""
    asked = planner.settings["device_cores"]
    devices = _devices(planner, asked.get("devices"))
    # A device's cores need memory near them.
    cores = [core for core in workload_cores(planner) if core.node is not None]
    if asked.get("cores", 0) * len(devices) > len(cores):
        raise EpycError(
            f"epyc_device_cores: {len(devices)} devices with {asked['cores']} cores each need more than the "
            f"{len(cores)} workload cores; name fewer devices, or ask for {max(len(cores) // len(devices), 1)}"
        )
    nodes = [node_of(planner, device) for device in devices]
    devices_on, cores_on = Counter(nodes), Counter(core.node for core in cores)
    fair = min(_DEFAULT_CORES, len(cores) // max(len(devices), 1))
    counts = [
        asked.get("cores") or max(fair if node is None else min(fair, cores_on[node] // devices_on[node]), 1)
        for node in nodes
    ]
    free = grouped(cores, "l3")
    taken: list[Place] = [[] for _ in devices]
    # Every device chooses on its own node before any spills over to another's.
    for anywhere in (False, True):
        for node, count, chosen in zip(nodes, counts, taken, strict=True):
            while len(chosen) < count and (near := [l3 for l3 in free if l3 and (anywhere or l3[0].node == node)]):
                l3 = min(near, key=lambda l3: (_distance(planner, node, l3), -len(l3)))
                lacking = count - len(chosen)
                chosen += l3[:lacking]
                del l3[:lacking]
    return [DeviceCores(*pair) for pair in zip(devices, taken, strict=True)]


def _devices(planner: Planner, names: list[str] | None) -> list[Device]:
    if names is None:
        return [device for device in planner.facts["devices"] if device["kind"] != "gpu"]
    named = {find_device(planner, name, "epyc_device_cores")["address"] for name in names}
    return [device for device in planner.facts["devices"] if device["address"] in named]


def _distance(planner: Planner, node: int | None, place: Place) -> int:
    return 0 if node is None else planner.layout.distance(node, place[0].node)
