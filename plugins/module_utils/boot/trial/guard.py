# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides which line is the default: the wanted one, or the last good one while the wanted one is on trial."""

from __future__ import annotations

import copy
import posixpath
from functools import cached_property
from typing import TYPE_CHECKING

from ...change.record import Item
from ...change.resource import CHANGED, DRIFT, OK, PENDING_REBOOT, Outcome
from ...change.run import Mode, Run
from ...errors import EpycError, NotApplicable
from .. import line, pending, precedence
from ..install import NotRestored
from ..loader import Loader
from . import menus, state, timer
from .state import Spare, same
from .words import is_trial_boot

if TYPE_CHECKING:
    from ...resources.cmdline import Cmdline

_LABEL = "kernel command line"


class Guard:
    def __init__(self, cmdline: Cmdline) -> None:
        self.cmdline, self.run, self.host = cmdline, cmdline.run, cmdline.host
        self.choice = [item for item in cmdline.items if "loader" in item]
        self.wanted = [item for item in cmdline.items if "loader" not in item]
        self.trials = state.trials_of(cmdline.ledger)

    @cached_property
    def loader(self) -> Loader:
        return self.cmdline.find_loader(next((item["loader"] for item in self.choice), None))

    def converge(self) -> list[Outcome]:
        trials = self.trials
        if not self.wanted or not self.has_loader():
            tidied = self.end_trial()
            outcomes = self.cmdline.stage_items(self.cmdline.items)
            tidied |= self._drop_spare()
            del self.cmdline.ledger["trial"]
            return _with_menu(outcomes, tidied)
        was_held = same(trials["held"], self.wanted)
        if not same(trials["staged"], self.wanted) and self.is_running(trials["staged"]):
            trials["good"] = trials["staged"]
        is_on_trial = was_held and state.phase(self.host, trials) in ("armed", "running")
        tidied = not is_on_trial and self.run.mode is not Mode.VERIFY and self.end_trial()
        if is_on_trial or state.failures_in(trials, self.wanted) or self._awaits_trial(was_held):
            return _with_menu(self._withhold(was_held), tidied)
        return self._stage(tidied)

    def has_loader(self) -> bool:
        try:
            return bool(self.loader)
        except NotApplicable:
            return False

    def line_with(self, items: list[Item]) -> list[str]:
        """The default entry's arguments as they would be with these items."""
        notes = self.cmdline.ledger.get("loaders", {}).get(self.loader.name, {}).get("notes", {})
        lines = self.loader.plan(pending.edit_of(items), copy.deepcopy(notes)).lines
        args = lines[0].args if lines else []
        # grub-mkconfig finds these out for itself.
        lacking = {"root", "rootflags"} - set(map(line.key, args))
        return [arg for entry in self.loader.entries()[:1] for arg in entry.args if line.key(arg) in lacking] + args

    def departures(self, origin: list[Item], goal: list[Item]) -> pending.Departures:
        """What the line has with `goal`, wherever that differs from `origin`."""
        old, new, args = pending.edit_of(origin), pending.edit_of(goal), self.line_with(goal)
        labels = dict.fromkeys(old.labels() + new.labels())
        return {name: line.labelled(args, name) for name in labels if old.about(name) != new.about(name)}

    def is_running(self, items: list[Item]) -> bool:
        """Whether the kernel was booted with all that these items change in the last good line."""
        if same(items, self.trials["good"]):
            return False
        running, last = self.cmdline.running(), self.loader.last_cpu
        return all(
            precedence.meaning(args, name, last) == precedence.meaning(running, name, last)
            for name, args in self.departures(self.trials["good"], items).items()
        )

    def is_new(self) -> bool:
        """Whether the wanted line has yet to prove that it boots."""
        if self.trials["held"]:
            return True
        return not (same(self.wanted, self.trials["good"]) or self.is_running(self.wanted))

    @cached_property
    def _preview(self) -> list[Outcome]:
        """What staging the wanted line would report, or refuse."""
        run = Run(self.host, self.run.record, Mode.CHECK)
        twin = type(self.cmdline)(run, self.cmdline.name, self.cmdline.items, copy.deepcopy(self.cmdline.ledger))
        return twin.stage_items(twin.items)

    def _awaits_trial(self, was_held: bool) -> bool:
        """A line whose effect already holds live gets no reboot, and so could wait for ever."""
        return (
            (was_held or self.run.on_trial)
            and not same(self.wanted, self.trials["good"])
            and any(outcome.status == PENDING_REBOOT for outcome in self._preview)
            and (was_held or menus.obstacle(self.loader) is None)
        )

    def _stage(self, tidied: bool) -> list[Outcome]:
        trials = self.trials
        is_proven = same(self.wanted, trials["good"])
        # A line that an outside reboot has brought into force keeps its spare: a settled host is not written to.
        needs_spare = not is_proven and not (same(self.wanted, trials["staged"]) and self.is_running(self.wanted))
        if needs_spare:
            tidied |= self._keep_spare()
        trials["held"], trials["way_ahead"] = [], {}
        try:
            outcomes = self.cmdline.stage_items(self.cmdline.items)
        except EpycError as error:
            if same(trials["staged"], trials["good"]) and not isinstance(error, NotRestored):
                self._drop_spare()
            raise
        if needs_spare and not self.run.dry:
            # sdbootutil gives the new line to every entry of this system, ours too.
            self._keep_spare()
        trials["staged"] = self.wanted
        return _with_menu(outcomes, (is_proven and self._drop_spare()) or tidied)

    def _withhold(self, was_held: bool) -> list[Outcome]:
        trials, outcomes = self.trials, self._preview
        trials["held"], trials["way_ahead"] = self.wanted, self.departures(trials["good"], self.wanted)
        self.run.save()
        moved = [outcome for outcome in self.cmdline.stage_items(self.choice + trials["good"]) if outcome.changed]
        trials["staged"] = trials["good"]
        tidied = self._drop_spare()
        phase, why = state.phase(self.host, trials), state.describe(self.host, trials)
        edit = pending.edit_of(self.wanted)
        if phase == "failed":
            good = pending.edit_of(trials["good"]).show() or "the original line"
            outcomes = [Outcome(DRIFT, edit.show(), good, why, label=_LABEL)]
        for outcome in outcomes:
            outcome.changed = outcome.changed and not was_held
            outcome.diff = outcome.diff if outcome.changed else None
            if outcome.status == PENDING_REBOOT:
                outcome.detail += f"; {why}"
            elif outcome.status != DRIFT:
                outcome.status, outcome.detail = CHANGED if outcome.changed else OK, ""
                found = " ".join(line.labelled(self.cmdline.running(), outcome.label))
                outcome.found = found or "absent"
                if self.run.mode is Mode.VERIFY and (ignored := self.cmdline.ignored(edit.about(outcome.label))):
                    outcome.status, outcome.detail = DRIFT, f"it is on the running line, but {ignored}"
        if moved:
            cause = "the default entry does not have the last good line"
            outcomes.append(Outcome(CHANGED, "the last good line", "another", cause, True, "default entry"))
        return _with_menu(outcomes, tidied)

    def open_menu(self) -> menus.BootMenu | None:
        """The menu of the loader in use, noted in the ledger before anything is written to it."""
        found, known = menus.locate(self.loader), self.trials["menu"]
        if known and (not found or (known["loader"], known["place"]) != (found["loader"], found["place"])):
            self._drop_spare()
            known = None
        self.trials["menu"] = menu = known or found
        return menus.open_menu(self.host, menu) if menu else None

    def _keep_spare(self) -> bool:
        """Have an entry with the last good line, on the kernel that it last ran with for as long as that is there."""
        if (menu := self.open_menu()) is None:
            return False
        spare, good = self.trials["spare"], self.trials["good"]
        if not (spare and same(spare["line"], good) and self._has_kernel(spare["kernel"], menu.place)):
            model = self.loader.default_entry()
            spare = Spare(line=good, kernel=model.kernel, text=menu.render(menus.GOOD, model, self.line_with(good)))
            self.trials["spare"] = spare
        if menu.read(menus.GOOD) == spare["text"]:
            return False
        self.host.require_regular(menu.file(menus.GOOD))
        self.host.require_changeable(menu.file(menus.GOOD))
        if not self.run.dry:
            self.run.save()
            menu.write(self.run, menus.GOOD, spare["text"])
        return True

    def _has_kernel(self, kernel: str, place: str) -> bool:
        """A loader counts paths from the root of a file system, which holds loader/entries or grub/grub.cfg."""
        root = posixpath.dirname(posixpath.dirname(place))
        paths = (root + kernel, f"/boot/{posixpath.basename(kernel)}")
        return any(map(self.host.exists, paths)) or kernel == self.loader.default_entry().kernel

    def _drop_spare(self) -> bool:
        trials = self.trials
        if not (trials["menu"] and trials["spare"]):
            return False
        menu = menus.open_menu(self.host, trials["menu"])
        was_there = menu.read(menus.GOOD) is not None
        if not self.run.dry:
            menu.write(self.run, menus.GOOD, None)
        trials["spare"] = None
        return was_there

    def end_trial(self) -> bool:
        """Take away all that arming added. The running timer goes first, the note of it last."""
        armed = self.trials["armed"]
        if armed is None:
            return False
        if not self.run.dry:
            if is_trial_boot(self.host) and armed["boot_id"] != self.host.boot_id():
                timer.cancel(self.run)
                known = pending.read_departures(self.host, self.cmdline.name)
                pending.write_departures(self.run, self.cmdline.name, {**known, **armed["way_back"]})
            if self.trials["menu"]:
                menu = menus.open_menu(self.host, self.trials["menu"])
                menu.cancel_boot_once()
                menu.write(self.run, menus.TRIAL, None)
            timer.remove(self.run)
        self.trials["armed"] = None
        return True


def _with_menu(outcomes: list[Outcome], changed: bool) -> list[Outcome]:
    if changed and not any(outcome.changed for outcome in outcomes):
        cause = "the entry with the last good line was removed, or a trial boot was left unfinished"
        return [*outcomes, Outcome(CHANGED, "as planned", "other entries", cause, changed=True, label="boot menu")]
    return outcomes
