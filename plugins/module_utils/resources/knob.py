# SPDX-License-Identifier: GPL-3.0-or-later
"""Kernel attributes under /sys and /proc."""

from __future__ import annotations

import re
from typing import Literal

from ..errors import NotApplicable
from ..host import Host
from ..record.model import Item, Ledger
from .base import ItemT, LedgerT, ValueResource

_CHOSEN = re.compile(r"\[(\S+)\]")


class KnobItem(Item):
    """Its name is the path."""

    kind: Literal["knob"]
    value: str
    # Its paths in other kernel versions, and the reason to give where the kernel has none of them.
    alternatives: list[str]
    missing: str


def read_attribute(host: Host, path: str) -> str | None:
    """The value, or of `always [madvise] never` the chosen word."""
    value = host.value(path)
    chosen = _CHOSEN.search(value or "")
    return chosen[1] if chosen else value


def require_writable(host: Host, path: str) -> None:
    if host.is_read_only(path):
        raise NotApplicable(f"{path} is mounted read-only, as in a container")


class Attributes(ValueResource[ItemT, LedgerT, str]):
    """Parts that are paths of kernel attributes."""

    def read(self, part: str) -> str:
        value = read_attribute(self.host, part)
        if value is None:
            raise NotApplicable(f"this kernel has no {part}")
        require_writable(self.host, part)
        return value

    def write(self, part: str, value: str) -> None:
        self.host.poke(part, value)


class Knob(Attributes[KnobItem, Ledger]):
    kind = "knob"

    def wanted(self) -> dict[str, str]:
        item = self.items[-1]
        paths = [self.name, *item["alternatives"]]
        if item["missing"] and all(self.host.value(path) is None for path in paths):
            raise NotApplicable(item["missing"])
        return {next((path for path in paths if self.host.exists(path)), self.name): item["value"]}
