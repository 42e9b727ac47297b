# SPDX-License-Identifier: GPL-3.0-or-later
"""Devices as settings name them."""

from __future__ import annotations

import re

from ...module_utils.cpuset import parse
from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Device
from ..settings.kinds import nearest
from ..wording import some
from .planner import Planner


def find_device(planner: Planner, name: str, setting: str) -> Device:
    """By interface, controller or namespace name, or by PCI address."""
    devices = planner.facts["devices"]
    word = re.sub(r"^(nvme[0-9]+)n[0-9]+(?:p[0-9]+)?$", r"\1", name.removeprefix("/dev/"))
    by_name = {known: device for device in devices for known in (device["address"], *device["names"])}
    if device := by_name.get(word) or by_name.get(word.lower()) or by_name.get(f"0000:{word.lower()}"):
        return device
    known = [known for device in devices for known in device["names"] or [device["address"]]]
    raise EpycError(
        f"{setting}: this host has no device {name}{nearest(word, by_name)}; it has {some(known, 40) or 'none'}"
    )


def node_of(planner: Planner, device: Device) -> int | None:
    """Firmware names no node where there is only one, and some tells only the device's CPUs."""
    if device["node"] in planner.layout.nodes:
        return device["node"]
    # Facts that release 1.0.0 stored have no such key.
    local = parse(device.get("local_cpus") or "") or planner.layout.cpus
    nodes = [node.id for node in planner.layout.nodes.values() if node.cpus & local]
    return nodes[0] if len(nodes) == 1 else None
