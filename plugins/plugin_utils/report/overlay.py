# SPDX-License-Identifier: GPL-3.0-or-later
"""What a picture shows besides the layout: whose each core is, and what lies at each node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils import sizes
from ...module_utils.cpuset import parse
from ...module_utils.topology.model import Topology
from ..summary import describe_holding, describe_move, device_name
from ..wording import some

# Stands for the node of a device whose node is unknown.
NO_NODE = -1
_KINDS = {"nic": "NIC", "infiniband": "InfiniBand", "nvme": "NVMe", "gpu": "GPU"}
# Each with its letter, for where a name has no room. Of two on one core, the later is drawn.
STYLES = {"service": "S", "found": "F", "leaving": "R", "device": "D"}


class Guest(NamedTuple):
    name: str
    vcpus: int
    memory_mb: int
    cpus: str
    pinned: bool


class Held(NamedTuple):
    """A holder on the map, other than the host and the listed guests in their places."""

    # One of STYLES.
    style: str
    name: str
    cpus: str
    words: str


class Overlay(NamedTuple):
    reserved: str
    guests: list[Guest]
    # By node: each line's heading, and the things that it lists.
    captions: dict[int, list[tuple[str, list[str]]]]
    held: list[Held]
    moves: list[str]


def overlay_of(facts: Topology, plan: Mapping[str, Any]) -> Overlay:
    guests = plan.get("guests", [])
    known = {node["id"] for node in facts["nodes"]}
    # Firmware names no node where there is only one.
    only = min(known) if len(known) == 1 and all(ccx["node"] is not None for ccx in facts["ccxs"]) else None
    lines: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node in facts["nodes"]:
        present = {pool["size_kb"]: pool["total"] for pool in node["hugepages"]}
        planned = {pool["size_kb"]: pool["nodes"].get(str(node["id"]), 0) for pool in plan.get("hugepages", [])}
        for size_kb, pages in sorted((present | planned).items(), reverse=True):
            now = present.get(size_kb, 0)
            if pages or now:
                pending = "" if pages == now else f" planned, {now:,} now"
                lines[node["id"]]["Huge pages"].append(f"{pages:,} × {sizes.show(size_kb)}{pending}")
    names = {device["address"]: device_name(device) for device in facts["devices"]}
    paired = {gpu["address"]: gpu for gpu in plan.get("gpus", []) if gpu["cpus"] and gpu["node"] in known}
    for kind, heading in _KINDS.items():
        for device in (device for device in facts["devices"] if device["kind"] == kind):
            if gpu := paired.get(device["address"]):
                nics = some(names.get(address, address) for address in gpu["nics"]) or "no near NIC"
                lines[gpu["node"]][f"GPU {gpu['index']}"] += [f"{gpu['address']} with {nics}", f"CPUs {gpu['cpus']}"]
                continue
            at = device["node"] if device["node"] in known else only
            lines[NO_NODE if at is None else at][heading].append(names[device["address"]])
    for guest in (guest for guest in guests if guest["mode"] != "pinned"):
        for at in guest["nodes"]:
            lines[at]["Shared by"].append(guest["name"])
    listed = {guest["name"] for guest in guests}
    held = []
    for one in plan.get("map", []):
        if one["until_restart"] or not (one["kind"] == "host" or (one["kind"] == "guest" and one["name"] in listed)):
            style = "leaving" if one["until_restart"] else one["kind"] if one["kind"] in STYLES else "found"
            held.append(Held(style, one["name"].removesuffix(".service"), one["cpus"], describe_holding(one)))
    return Overlay(
        plan.get("reserved_cpus", ""),
        [Guest(one["name"], one["vcpus"], one["memory_mb"], one["cpus"], one["mode"] == "pinned") for one in guests],
        {at: list(by_heading.items()) for at, by_heading in sorted(lines.items())},
        held,
        list(map(describe_move, plan.get("moves", []))),
    )


HOST, WORKLOAD = -1, 0


def owners(overlay: Overlay) -> dict[int, int | Held]:
    """By CPU: HOST, a pinned guest's place in the list, from 1, or another holder. Any other CPU is the workload's."""
    found: dict[int, int | Held] = {}
    for held in sorted(overlay.held, key=lambda held: (list(STYLES).index(held.style), -len(parse(held.cpus)))):
        found.update(dict.fromkeys(parse(held.cpus), held))
    found.update(dict.fromkeys(parse(overlay.reserved), HOST))
    for number, guest in enumerate(overlay.guests, 1):
        found.update(dict.fromkeys(parse(guest.cpus) if guest.pinned else (), number))
    return found
