# SPDX-License-Identifier: GPL-3.0-or-later
"""A kernel attribute that holds a hex CPU mask."""

from __future__ import annotations

from typing import Literal

from .. import cpuset
from ..cpuset import CpuSet
from ..record.model import Item, Ledger
from ..state.power import CPU
from .knob import Attributes


class MaskItem(Item):
    """Its name is the path."""

    kind: Literal["mask"]
    cpus: str


class Mask(Attributes[MaskItem, Ledger]):
    kind = "mask"

    def wanted(self) -> dict[str, str]:
        return {self.name: self._as_read_back(cpuset.parse(self.items[-1]["cpus"]))}

    def restored(self, part: str, original: str) -> str:
        """With SMT switched in the BIOS since, the old mask has another width, and its CPUs are other ones."""
        cpus, every = cpuset.from_mask(original), cpuset.parse(self.host.value(f"{CPU}/possible") or "")
        is_outdated = every and (len(original) != len(self.read(part)) or not cpus <= every)
        return self._as_read_back(every) if is_outdated else original

    def show(self, values: dict[str, str]) -> str:
        return super().show({part: cpuset.to_list(cpuset.from_mask(mask)) for part, mask in values.items()})

    def _as_read_back(self, cpus: CpuSet) -> str:
        """The kernel pads a mask with zeros to the number of possible CPUs."""
        now: str = self.read(self.name)
        if cpuset.from_mask(now) == cpus:
            return now
        mask = cpuset.to_mask(cpus)
        return "".join(char if char == "," else "0" for char in now[: -len(mask)]) + mask
