# SPDX-License-Identifier: GPL-3.0-or-later
"""An idle state, disabled on every CPU so that SMT siblings agree."""

from __future__ import annotations

from typing import Literal

from .. import cpuset
from ..errors import NotApplicable
from ..record.model import Item, Ledger
from ..state.power import CPU
from .knob import Attributes


class IdleItem(Item):
    """Its name is the state's, as the kernel has it."""

    kind: Literal["idle"]


class IdleState(Attributes[IdleItem, Ledger]):
    kind = "idle"

    def wanted(self) -> dict[str, str]:
        names = self.host.glob(f"{CPU}/cpu0/cpuidle/state*/name")
        if not names:
            raise NotApplicable("there is no cpuidle driver: this is a guest, or the BIOS has C-states off")
        # A state that is gone, as C2 is under processor.max_cstate=1, counts as disabled.
        states = [path.split("/")[-2] for path in names if self.host.value(path) == self.name]
        online = sorted(cpuset.parse(self.host.value(f"{CPU}/online") or ""))
        switches = [f"{CPU}/cpu{cpu}/cpuidle/{state}/disable" for cpu in online for state in states]
        return {path: "1" for path in switches if self.host.exists(path)}

    def show(self, values: dict[str, str]) -> str:
        return (
            super().show({part: "disabled" if value == "1" else "enabled" for part, value in values.items()}) or "gone"
        )
