# SPDX-License-Identifier: GPL-3.0-or-later
"""A fleet as the page and the summary see it. What hosts share is kept once, so each adds little to either."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from .causes import Cause
from .chart import Chart
from .findings.model import Finding
from .overlay import Overlay
from .shape import Shape
from .steps import STATES

Decision = tuple[str, str, str]
T = TypeVar("T")


@dataclass(eq=False)
class Row:
    """A host."""

    name: str
    causes: list[Cause] = field(default_factory=list)
    # Its state where it has no cause for attention.
    quiet_state: str = ""
    error: str = ""
    # When it was read, and whether that was before this run.
    time: str = ""
    earlier: bool = False
    # In a merged report: its folder, and the others that have a host of this name.
    folder: str = ""
    also_in: list[str] = field(default_factory=list)
    number: int = 0
    profile: str = ""
    # ESXi or Windows; empty for Linux.
    system: str = ""
    inventory_groups: list[str] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    guests: list[str] = field(default_factory=list)
    variant: Variant | None = None
    odd: str = ""
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    # Autotune's last search.
    chart: Chart | None = None

    @property
    def states(self) -> list[str]:
        """The worst first."""
        return sorted({cause.step.state for cause in self.causes}, key=STATES.index) or [self.quiet_state]

    @property
    def state(self) -> str:
        return self.states[0]


@dataclass(eq=False)
class Variant:
    """The hosts of one layout that have the same plan, devices and huge pages, and have it equally in force."""

    group: Group
    profile: str
    overlay: Overlay
    decisions: list[Decision]
    notes: list[str]
    # The state that keeps the picture from being true of its hosts, if any.
    caveat: str
    label: str = ""
    rows: list[Row] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """The hosts of one layout."""

    shape: Shape
    label: str = ""
    variants: list[Variant] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for variant in self.variants for row in variant.rows]


@dataclass
class Topic:
    """One kind of finding, over all hosts."""

    example: Finding
    by_evidence: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return distinct(self.by_evidence.values())


@dataclass
class Fleet:
    rows: list[Row]
    groups: list[Group]
    topics: list[Topic]
    # What the reader should know of where the hosts came from.
    warnings: list[str] = field(default_factory=list)

    @property
    def states(self) -> dict[str, int]:
        """A host counts in each of its states."""
        seen = Counter(state for row in self.rows for state in row.states)
        return {state: seen[state] for state in STATES if seen[state]}


def rows_by(rows: Iterable[Row], keys: Callable[[Row], Iterable[T]]) -> dict[T, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        for key in dict.fromkeys(keys(row)):
            found[key].append(row)
    return dict(found)


def distinct(lists: Iterable[Iterable[Row]]) -> list[Row]:
    return list(dict.fromkeys(row for rows in lists for row in rows))
