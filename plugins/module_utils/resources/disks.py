# SPDX-License-Identifier: GPL-3.0-or-later
"""The queues of the disks that rules pick. They are matched on the host, since disks come and go."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Literal, TypedDict

from ..errors import NotApplicable
from ..record.model import Item, Ledger
from .knob import Attributes

# A new scheduler can reset the others.
OPTIONS: tuple[Literal["scheduler", "read_ahead_kb", "rq_affinity"], ...] = (
    "scheduler",
    "read_ahead_kb",
    "rq_affinity",
)


class DiskRule(TypedDict, total=False):
    name: str
    type: str
    scheduler: str
    read_ahead_kb: int
    rq_affinity: int


class DisksItem(Item):
    kind: Literal["disks"]
    rules: list[DiskRule]


class Disks(Attributes[DisksItem, Ledger]):
    kind = "disks"

    def wanted(self) -> dict[str, str]:
        values: dict[str, str] = {}
        for disk in self.host.listdir("/sys/block"):
            rules = [rule for rule in self.items[-1]["rules"] if self._matches(rule, disk)]
            for option in OPTIONS:
                path = f"/sys/block/{disk}/queue/{option}"
                # The head of a multipath drive has no queue of its own, and shows a bare `none`.
                shown = self.host.value(path) if rules else None
                if shown and (option != "scheduler" or "[" in shown):
                    values.update((path, str(rule[option])) for rule in reversed(rules) if option in rule)
        for rule in self.items[-1]["rules"]:
            if "name" in rule and not any(self._matches(rule, disk) for disk in self.host.listdir("/sys/block")):
                self.run.warnings.append(f"epyc_disks: no disk in /sys/block matches {rule['name']}")
        if not values:
            raise NotApplicable("no disk matches a rule now")
        return values

    def label(self, part: str) -> str:
        return part.removeprefix("/sys/block/").replace("/queue/", " ")

    def _matches(self, rule: DiskRule, disk: str) -> bool:
        """A type leaves out loop devices, arrays and volumes, which have no hardware."""
        spins = self.host.value(f"/sys/block/{disk}/queue/rotational") == "1"
        own = "nvme" if disk.startswith("nvme") else "hdd" if spins else "ssd"
        is_of_type = "type" not in rule or (rule["type"] == own and self.host.exists(f"/sys/block/{disk}/device"))
        return is_of_type and fnmatchcase(disk, rule.get("name", "*"))
