# SPDX-License-Identifier: GPL-3.0-or-later
"""Divides the memory of guests that span nodes: in proportion to their vCPUs, as far as the nodes have room."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..planning.host_map import Account
from .model import Room


@dataclass(frozen=True)
class Span:
    memory_kb: int
    unit_kb: int
    # For each cell: where its memory comes from, and its share.
    accounts: tuple[Account, ...]
    weights: tuple[int, ...]
    # The cell that is filled before any other gets more than it must.
    first: int | None = None

    @cached_property
    def fair_kb(self) -> tuple[int, ...]:
        """By cell, where every node has room."""
        return tuple(units * self.unit_kb for units in apportion(self.memory_kb // self.unit_kb, self.weights))


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """At least one for each; then by weight, with what rounding leaves going to those furthest below their share."""
    ideal = [total * weight / sum(weights) for weight in weights]
    parts = [max(int(share), 1) for share in ideal]
    while sum(parts) < total:
        parts[max(range(len(parts)), key=lambda cell: ideal[cell] - parts[cell])] += 1
    while sum(parts) > max(total, len(parts)):
        parts[parts.index(max(parts))] -= 1
    return parts


def divide(spans: Sequence[Span], room: Room) -> list[list[int]] | None:
    """Each span's kB by cell, or None if no division fits."""
    left = dict(room)
    shares = [list(span.fair_kb) for span in spans]
    cells: dict[Account, list[tuple[Span, list[int], int]]] = {}
    for span, share in zip(spans, shares, strict=True):
        for cell, account in enumerate(span.accounts):
            left[account] = left.get(account, 0) - share[cell]
            cells.setdefault(account, []).append((span, share, cell))
    if sum(map(left.__getitem__, cells)) < 0:
        return None

    def relieve(account: Account, wanted: int, seen: set[Account]) -> None:
        """Move memory away until `wanted` is left there, moving other guests' on in turn: an augmenting path."""
        seen.add(account)
        for span, share, source in cells[account]:
            unit = span.unit_kb
            for target, other in enumerate(span.accounts):
                if left[account] >= wanted:
                    return
                if other not in seen and share[source] > unit:
                    amount = min(-((left[account] - wanted) // unit) * unit, share[source] - unit)
                    if left[other] < amount:
                        relieve(other, amount, seen)
                    amount = min(amount, max(left[other], 0) // unit * unit, share[source] - unit)
                    share[source], share[target] = share[source] - amount, share[target] + amount
                    left[account], left[other] = left[account] + amount, left[other] - amount

    for account in cells:
        while (before := left[account]) < 0:
            relieve(account, 0, set())
            if left[account] <= before:
                return None
    for span, share in zip(spans, shares, strict=True):
        if span.first is not None:
            _fill(span, span.first, share, left)
    return shares


def _fill(span: Span, first: int, share: list[int], left: dict[Account, int]) -> None:
    unit, target = span.unit_kb, span.accounts[first]
    for cell, source in enumerate(span.accounts):
        kb = min(share[cell] - unit, left[target] // unit * unit) if source != target else 0
        share[cell], share[first] = share[cell] - kb, share[first] + kb
        left[source] += kb
        left[target] -= kb


def least_taken(spans: Sequence[Span], room: Room) -> Counter[Account]:
    """What they take of each account however they are divided: a unit, or all that their other accounts cannot hold."""
    taken: Counter[Account] = Counter()
    for span in spans:
        rooms = {account: room.get(account, 0) for account in span.accounts}
        spare = sum(rooms.values()) - span.memory_kb
        for account, kb in rooms.items():
            taken[account] += max(kb - spare, span.unit_kb)
    return taken


def less(room: Room, taken: Mapping[Account, int]) -> dict[Account, int]:
    return {account: kb - taken.get(account, 0) for account, kb in room.items()}
