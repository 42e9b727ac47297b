# SPDX-License-Identifier: GPL-3.0-or-later
"""Kernel attributes under /sys and /proc.

Item: `name` (the path), `value`, `alternatives`, its paths in other kernel versions, and `missing`, the reason to give
where the kernel has none of them.
"""

from __future__ import annotations

import re
from typing import Any

from ..change.resource import Cells
from ..errors import NotApplicable
from ..host import Host

_CHOSEN = re.compile(r"\[(\S+)\]")


def read_attribute(host: Host, path: str) -> str | None:
    """The value, or of `always [madvise] never` the chosen word."""
    value = host.value(path)
    chosen = _CHOSEN.search(value or "")
    return chosen[1] if chosen else value


def require_writable(host: Host, path: str) -> None:
    if host.is_read_only(path):
        raise NotApplicable(f"{path} is mounted read-only, as in a container")


class Attributes(Cells):
    """Cells that are paths of kernel attributes."""

    at_boot = True

    def read(self, cell: str) -> Any:
        value = read_attribute(self.host, cell)
        if value is None:
            reason = self.items[-1].get("missing") if self.items else None
            raise NotApplicable(reason or f"this kernel has no {cell}")
        require_writable(self.host, cell)
        return value

    def write(self, cell: str, value: Any) -> None:
        self.host.poke(cell, value)


class Knob(Attributes):
    def wanted(self) -> dict[str, Any]:
        item = self.items[-1]
        paths = [self.name, *item.get("alternatives", [])]
        return {next((path for path in paths if self.host.exists(path)), self.name): item["value"]}


RESOURCE = Knob
