# SPDX-License-Identifier: GPL-3.0-or-later
"""Which NICs serve each GPU, and how GPUs or drives divide the cores beside them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice

from ...module_utils.cpuset import parse
from ...module_utils.topology.model import Device
from .devices import node_of
from .places import Place, grouped
from .planner import Planner, decision

AMD, NVIDIA, INTEL = "0x1002", "0x10de", "0x8086"
_HELD_FOR_GUESTS = ("vfio-pci", "pci-stub")


@decision
def passed_through(planner: Planner) -> set[str]:
    """The addresses of the devices that are guests', and no longer the host's to use."""
    virt = planner.facts["state"]["virt"]
    named = {address for domain in virt["defined"] + virt["running"] for address in domain.get("devices", [])}
    return named | {device["address"] for device in planner.facts["devices"] if device["driver"] in _HELD_FOR_GUESTS}


@decision
def job_gpus(planner: Planner) -> list[Device]:
    return [gpu for gpu in driven_gpus(planner) if gpu["address"] not in passed_through(planner)]


@decision
def driven_gpus(planner: Planner) -> list[Device]:
    """The GPUs that the host's runtime has now, as it numbers them. A console's, of another vendor, is left out."""
    own = [one for one in planner.facts["devices"] if one["kind"] == "gpu" and one["driver"] not in _HELD_FOR_GUESTS]
    gpus = max(([gpu for gpu in own if gpu.get("vendor") == vendor] for vendor in (NVIDIA, AMD, INTEL)), key=len)
    # CUDA is told to go by address. The others go by the order in which their driver found them.
    files = {gpu["address"]: "" if gpu["vendor"] == NVIDIA else gpu["file"] or "" for gpu in gpus}
    return sorted(gpus, key=lambda gpu: (len(files[gpu["address"]]), files[gpu["address"]]))


def nearest_nics(planner: Planner, gpu: Device) -> list[Device]:
    """Those that share its deepest bridge, else those of its node. Where some adapters do RDMA, only they count."""
    nics = [one for one in planner.facts["devices"] if one["kind"] in ("nic", "infiniband") and not one["is_vf"]]
    nics = [nic for nic in nics if nic["rdma"] or nic["kind"] == "infiniband"] or nics
    for bridge in reversed(gpu["bridges"]):
        if sharing := [nic for nic in nics if bridge in nic["bridges"]]:
            return sharing
    return [nic for nic in nics if nic["node"] == gpu["node"]]


def shares(planner: Planner, devices: Sequence[Device], cores: Place) -> dict[str, Place]:
    """By address. Where a node has more devices than cores, none of them gets any."""
    places = {place[0].node: place for place in grouped(cores, "node")}
    by_node: dict[int | None, list[Device]] = {}
    for device in devices if places else ():
        node = node_of(planner, device)
        nearest = None if node is None else min(places, key=partial(planner.layout.distance, node))
        by_node.setdefault(nearest, []).append(device)
    if None in by_node:
        # A device of no known node gets what no other has, or else they all divide the whole host.
        places[None] = [core for core in cores if core.node is None or core.node not in by_node]
        if not places[None]:
            by_node, places[None] = {None: list(devices)}, cores
    found: dict[str, Place] = {device["address"]: [] for device in devices}
    for node, here in by_node.items():
        parts = _as_firmware_has_it(here, places[node]) or _divide(places[node], len(here))
        found.update(zip((device["address"] for device in here), parts, strict=False))
    return found


def _as_firmware_has_it(devices: Sequence[Device], cores: Place) -> list[Place]:
    """On some machines each GPU has a link to one CCD, which its local CPUs tell."""
    parts = [[core for core in cores if core.threads[0] in parse(one["local_cpus"] or "")] for one in devices]
    are_apart = len({core for part in parts for core in part}) == sum(map(len, parts))
    return parts if devices[1:] and all(parts) and are_apart else []


def _divide(cores: Place, count: int) -> list[Place]:
    """In whole CCXs where there are enough. Otherwise no part lies in two."""
    l3s = grouped(cores, "l3")
    if count > len(cores):
        return []
    if count <= len(l3s):
        # The first CCX is the one that the host may have thinned, so the first parts get any odd ones.
        rest = iter(l3s)
        return [[core for l3 in islice(rest, size) for core in l3] for size in _sizes(len(l3s), count)]
    users = [1] * len(l3s)
    for _ in range(count - len(l3s)):
        users[max(range(len(l3s)), key=lambda index: len(l3s[index]) / (users[index] + 1))] += 1
    return [
        list(islice(left, size))
        for l3, number in zip(l3s, users, strict=True)
        for left in [iter(l3)]
        for size in _sizes(len(l3), number)
    ]


def _sizes(total: int, parts: int) -> list[int]:
    return [total // parts + (index < total % parts) for index in range(parts)]
