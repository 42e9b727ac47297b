# SPDX-License-Identifier: GPL-3.0-or-later
"""What the command line's ledger remembers of trials. A line is known by the items that make it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

from ...change.record import Item, Ledger
from ...host import Host
from ..pending import Departures, edit_of
from ..precedence import forms
from .words import is_trial_boot

KEY = "cmdline:linux"
Phase = Literal["held", "armed", "running", "failed"]


class Failure(TypedDict):
    line: list[Item]
    # The line that it was to replace.
    good: list[Item]
    cause: str


class Armed(TypedDict):
    boot_id: str
    # What the default line has in place of the trial's arguments.
    way_back: Departures


class Menu(TypedDict):
    loader: str
    place: str
    # Whether custom.cfg is there only for us.
    created: bool


class Spare(TypedDict):
    """The menu entry with the last good line."""

    line: list[Item]
    kernel: str
    text: str


class Trials(TypedDict):
    # The last line known to boot, and the default line.
    good: list[Item]
    staged: list[Item]
    # The wanted line while it is kept from being the default, and what it has in place of the default's arguments.
    held: list[Item]
    way_ahead: Departures
    armed: Armed | None
    failures: list[Failure]
    menu: Menu | None
    spare: Spare | None


def trials_of(ledger: Ledger) -> Trials:
    blank = Trials(good=[], staged=[], held=[], way_ahead={}, armed=None, failures=[], menu=None, spare=None)
    found: Trials = ledger.setdefault("trial", blank)
    return found


def same(one: Sequence[Item], other: Sequence[Item]) -> bool:
    return edit_of(one) == edit_of(other)


def failures_in(trials: Trials, items: Sequence[Item]) -> list[Failure]:
    """A line that makes every change that a failed one made counts as failed, whatever else it changes."""
    words, found = _words(items), []
    for failure in trials["failures"]:
        added, dropped = (
            _words(failure["line"]) - _words(failure["good"]),
            _words(failure["good"]) - _words(failure["line"]),
        )
        if same(failure["line"], items) or ((added or dropped) and added <= words and not dropped & words):
            found.append(failure)
    return found


def phase(host: Host, trials: Trials) -> Phase | None:
    """A trial that ended with nobody watching has not failed: the controller may have been the one that was away."""
    if trials["armed"] and trials["armed"]["boot_id"] == host.boot_id():
        return "armed"
    if trials["armed"] and is_trial_boot(host):
        return "running"
    if trials["held"]:
        return "failed" if failures_in(trials, trials["held"]) else "held"
    return None


def describe(host: Host, trials: Trials) -> str:
    now = phase(host, trials)
    if now == "running":
        return "the host is in an unconfirmed trial boot, and reboots by itself unless site or ccx.epyc.reboot ends it"
    if now != "failed":
        return "the new line waits for its trial boot, which only ccx.epyc.reboot or epyc_reboot starts"
    failure = failures_in(trials, trials["held"])[-1]
    tried, good = _words(failure["line"]), _words(failure["good"])
    changes = " ".join([*sorted(tried - good), *(f"without {word}" for word in sorted(good - tried))])
    return (
        f"the line with `{changes or edit_of(failure['line']).show()}` failed its trial boot ({failure['cause']}), "
        "and is not made the default. Change those settings, or set epyc_reboot_retry: true and reboot to try again."
    )


def _words(items: Sequence[Item]) -> set[str]:
    edit = edit_of(items)
    return {*forms(edit.add, None), *(f"no {pattern}" for pattern in forms(edit.remove, None))}
