# SPDX-License-Identifier: GPL-3.0-or-later
"""PCIe's Access Control Services, whose redirects send traffic between two cards up through the root complex."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..host import Host
from .devices import PCI_DIR

# In the control register: the redirects of requests and of completions, and egress control.
REDIRECTS, EGRESS = 0x0C, 0x20
_ACS, _FIRST_EXTENDED, _CONFIG_BYTES = 0x0D, 0x100, 0x1000


class Control(NamedTuple):
    offset: int
    value: int


def config_of(bridge: str) -> str:
    return f"{PCI_DIR}/{bridge}/config"


def between(one: Sequence[str], other: Sequence[str]) -> list[str]:
    """The bridges that traffic between two devices passes, given those above each."""
    return [bridge for bridge in (*one, *other) if "." in bridge and (bridge in one) != (bridge in other)]


def read_control(host: Host, bridge: str) -> Control | None:
    """None without the capability, or without root, for whom alone the kernel shows more than 64 bytes."""
    config, offset = host.read_bytes(config_of(bridge)) or b"", _FIRST_EXTENDED
    # The list may be a circle.
    for _ in range(_CONFIG_BYTES // 8):
        if not _FIRST_EXTENDED <= offset <= len(config) - 8:
            break
        header = int.from_bytes(config[offset : offset + 4], "little")
        if header & 0xFFFF == _ACS:
            return Control(offset + 6, int.from_bytes(config[offset + 6 : offset + 8], "little"))
        offset = header >> 20 & ~3
    return None
