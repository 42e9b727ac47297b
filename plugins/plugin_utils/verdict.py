# SPDX-License-Identifier: GPL-3.0-or-later
"""What the outcomes of `verify` come to for a host."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

from ..module_utils.outcome import DRIFT, NOT_APPLICABLE, OK, PENDING_REBOOT, OutcomeData, Status
from .summary import describe_outcome

_WORST_FIRST: tuple[Status, ...] = (DRIFT, PENDING_REBOOT, NOT_APPLICABLE, OK)


class VerifySection(TypedDict):
    state: Status
    counts: dict[Status, int]
    items: list[OutcomeData]


@dataclass(frozen=True)
class Verdict:
    state: Status
    counts: dict[Status, int]
    lines: list[str]
    outcomes: list[OutcomeData]

    @property
    def section(self) -> VerifySection:
        """As HOST.json has it."""
        return {"state": self.state, "counts": self.counts, "items": self.outcomes}

    def fails(self, on_pending: bool) -> bool:
        return self.state == DRIFT or (on_pending and self.state == PENDING_REBOOT)


def judge(outcomes: list[OutcomeData]) -> Verdict:
    seen = Counter(outcome["status"] for outcome in outcomes)
    totals = ", ".join(f"{seen[status]} {status}" for status in _WORST_FIRST if seen[status]) or "nothing is planned"
    lines = [
        describe_outcome(outcome) for status in _WORST_FIRST[:-1] for outcome in outcomes if outcome["status"] == status
    ]
    state: Status = DRIFT if seen[DRIFT] else PENDING_REBOOT if seen[PENDING_REBOOT] else OK
    return Verdict(state, {status: seen[status] for status in _WORST_FIRST}, [totals, *lines], outcomes)
