# SPDX-License-Identifier: GPL-3.0-or-later
"""The PCIe links between root ports and cards: their widths, and their redirects."""

from __future__ import annotations

import posixpath
import re

from ..host import Host
from ..topology import acs
from ..topology.devices import PCI_DIR
from ..topology.model import Device
from ..topology.sysfs import natural
from .model import Link

# Storage, network, display, InfiniBand and Fibre Channel, accelerators.
_CARD_CLASSES = ("0x01", "0x02", "0x03", "0x0c04", "0x0c06", "0x12")
_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_MAX_LANES = 32


def read_links(host: Host) -> list[Link]:
    """Each link once, however many functions or cards lie behind it."""
    links: dict[str, Link] = {}
    for address in host.listdir(PCI_DIR):
        card = f"{PCI_DIR}/{address}"
        if not (host.value(f"{card}/class") or "").startswith(_CARD_CLASSES) or host.exists(f"{card}/physfn"):
            continue
        # Upwards, a link's lower and upper ends alternate: card and switch port, then switch and root port.
        folder = host.resolve(card)
        while _ADDRESS.fullmatch(end := posixpath.basename(folder)):
            port = posixpath.dirname(folder)
            width, most = _lanes(host, f"{folder}/current_link_width"), _lanes(host, f"{folder}/max_link_width")
            if width and most:
                offered = _lanes(host, f"{port}/max_link_width")
                link = Link(address=end, device=address, width=width, max_width=most, port_width=offered)
                links.setdefault(end.rpartition(".")[0], link)
            folder = posixpath.dirname(port)
    return list(links.values())


def read_redirecting(host: Host, devices: list[Device]) -> list[str]:
    if all(device["kind"] != "gpu" for device in devices):
        return []
    bridges = {bridge for device in devices if device["kind"] != "nvme" for bridge in device["bridges"][1:]}
    controls = {bridge: acs.read_control(host, bridge) for bridge in sorted(bridges)}
    return [bridge for bridge, control in controls.items() if control and control.value & acs.REDIRECTS]


def _lanes(host: Host, path: str) -> int | None:
    """A link that is down or asleep reads as 0, 63 or 255."""
    lanes = natural(host.value(path))
    return lanes if lanes and lanes <= _MAX_LANES else None
