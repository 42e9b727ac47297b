# SPDX-License-Identifier: GPL-3.0-or-later
"""A kernel attribute that holds a hex CPU mask.

Item: `name` (the path) and `cpus`, a list.
"""

from __future__ import annotations

from typing import Any

from .. import cpuset
from ..cpuset import CpuSet
from ..state.power import CPU
from .knob import Attributes


class Mask(Attributes):
    def wanted(self) -> dict[str, Any]:
        return {self.name: self._as_read_back(cpuset.parse(self.items[-1]["cpus"]))}

    def restored(self, cell: str, original: Any) -> Any:
        """With SMT switched in the BIOS since, the old mask has another width, and its CPUs are other ones."""
        cpus, every = cpuset.from_mask(original), cpuset.parse(self.host.value(f"{CPU}/possible") or "")
        is_outdated = every and (len(original) != len(self.read(cell)) or not cpus <= every)
        return self._as_read_back(every) if is_outdated else original

    def show(self, values: dict[str, Any]) -> str:
        return super().show({cell: cpuset.to_list(cpuset.from_mask(mask)) for cell, mask in values.items()})

    def _as_read_back(self, cpus: CpuSet) -> str:
        """The kernel pads a mask with zeros to the number of possible CPUs."""
        now: str = self.read(self.name)
        if cpuset.from_mask(now) == cpus:
            return now
        mask = cpuset.to_mask(cpus)
        return "".join(char if char == "," else "0" for char in now[: -len(mask)]) + mask


RESOURCE = Mask
