# SPDX-License-Identifier: GPL-3.0-or-later
"""The trial boot: it decides which line is the default, by the transitions of `boot/trial_states.py`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Literal, TypedDict, cast

from ..boot import line, pending, precedence, trial_states
from ..boot.stored import LINUX, Armed, CmdlineItem, CmdlineLedger, Failure, Trials, key, no_trials
from ..boot.trial_args import is_trial_boot, trial_words
from ..boot.trial_states import TRANSITIONS, Event, State, failures_in, same
from ..errors import EpycError
from ..outcome import BY_KEXEC, CHANGED, DRIFT, NO_TRIAL, NOT_APPLICABLE, OK, PENDING_REBOOT, Outcome
from ..resources.base import Resource, Stage
from ..resources.boot_files import NotRestored
from ..resources.cmdline import Cmdline
from ..resources.run import Mode, Run
from . import timer, watchdog
from .entries import Entries

_LABEL = "kernel command line"


class Step(TypedDict, total=False):
    """What a reboot asks of the line, as an event of a request."""

    step: Literal["hold", "generalise", "arm", "confirm", "reject", "follow_kernel"]
    # For `arm`: how long the trial waits to be confirmed, and whether to go without a trial where none is possible.
    seconds: int
    plain: bool
    # Whether kexec may stand in for the loader, and whether the timer reboots under running work.
    kexec: bool
    force: bool
    # For `reject`.
    cause: str


_EVENT_OF_STEP = {"generalise": Event.NEW_LAYOUT, "arm": Event.ARM, "confirm": Event.CONFIRM, "reject": Event.REJECT}


class TrialBoot(Resource[CmdlineItem, CmdlineLedger]):
    kind = "cmdline"
    stage = Stage.BOOT_LOADER

    def converge(self) -> list[Outcome]:
        cmdline = Cmdline(self.run, self.name, self.items, self.ledger)
        if self.name != LINUX:
            return cmdline.converge()
        return Machine(cmdline, cast(Step, self.run.events.get(key(LINUX), {}))).advance()


class Machine:
    """One pass over the line: a step of a reboot, if there is one, and then the event for the line that is wanted."""

    def __init__(self, cmdline: Cmdline, step: Step) -> None:
        self.cmdline, self.step, self.run, self.host = cmdline, step, cmdline.run, cmdline.host
        self.wanted = [item for item in cmdline.items if "loader" not in item]
        self.trials: Trials = cmdline.ledger.setdefault("trial", no_trials())
        self.entries = Entries(cmdline, self.trials)
        # Whether an entry or the timer was added or taken away.
        self._menu_changed = False

    @property
    def state(self) -> State:
        return trial_states.state_of(self.host, self.trials)

    def advance(self) -> list[Outcome]:
        if self.step.get("step") == "follow_kernel":
            # From a package's hook, where nothing but our own entry may be touched.
            moved = self.entries.refresh_fallback()
            return [Outcome(CHANGED if moved else OK, "the default kernel", changed=moved)]
        if not self.wanted or not self.entries.has_loader():
            outcomes = self.fire(Event.NO_LINE)
        else:
            # A boot that was not ours may have proved the default line.
            if not same(self.trials["default"], self.wanted) and self._is_running(self.trials["default"]):
                self.trials["good"] = self.trials["default"]
            step = _EVENT_OF_STEP.get(self.step.get("step", ""))
            outcomes = (self.fire(step) if step else []) or self.fire(self._wanted_event())
        if self._menu_changed and not any(outcome.changed for outcome in outcomes):
            cause = "the entry with the last good line was removed, or a trial boot was left unfinished"
            outcomes.append(Outcome(CHANGED, "as planned", "other entries", cause, changed=True, label="boot menu"))
        return outcomes

    def fire(self, event: Event) -> list[Outcome]:
        """A step gives outcomes only if nothing is left to do in this pass."""
        return _ACTIONS[event](self) if self.state in TRANSITIONS[event].sources else []

    def _wanted_event(self) -> Event:
        was_held = same(self.trials["held"], self.wanted)
        if was_held and self.state in TRANSITIONS[Event.SAME_LINE].sources:
            return Event.SAME_LINE
        # What an earlier trial has left goes first. It is no drift, so `verify` passes over it.
        if self.run.mode is not Mode.VERIFY:
            self._end_trial()
        if failures_in(self.trials, self.wanted):
            return Event.FAILED_LINE
        # A line whose effect already holds live gets no reboot, and so could wait for ever.
        is_for_trial = (
            (was_held or self.step.get("step") in ("hold", "generalise"))
            and not same(self.wanted, self.trials["good"])
            and any(outcome.status == PENDING_REBOOT for outcome in self._preview())
        )
        return Event.HOLD if is_for_trial and (was_held or self.entries.way().obstacle is None) else Event.SET

    # The actions, one for each event.

    def _undo(self) -> list[Outcome]:
        self._end_trial()
        outcomes = self.cmdline.converge()
        self._menu_changed |= self.entries.drop_fallback()
        self.trials = no_trials()
        del self.cmdline.ledger["trial"]
        return outcomes

    def _set(self) -> list[Outcome]:
        trials = self.trials
        is_proven = same(self.wanted, trials["good"])
        # A line that an outside reboot has brought into force keeps its fallback: a settled host is not written to.
        needs_fallback = not is_proven and not (same(self.wanted, trials["default"]) and self._is_running(self.wanted))
        try:
            if needs_fallback:
                self._menu_changed |= self.entries.keep_fallback()
            elif not is_proven:
                self._menu_changed |= self.entries.refresh_fallback()
        except EpycError:
            # The line's own refusals go first: they name every cause, a read-only /boot among them.
            self._preview()
            raise
        trials["held"], trials["held_args"] = [], {}
        try:
            outcomes = self.cmdline.converge()
        except EpycError as error:
            if same(trials["default"], trials["good"]) and not isinstance(error, NotRestored):
                self.entries.drop_fallback()
            raise
        if needs_fallback and not self.run.dry:
            # sdbootutil gives the new line to every entry of this system, ours too.
            self.entries.keep_fallback()
        trials["default"] = self.wanted
        if is_proven:
            self._menu_changed |= self.entries.drop_fallback()
        return outcomes

    def _hold(self) -> list[Outcome]:
        trials, outcomes = self.trials, self._preview()
        was_held = same(trials["held"], self.wanted)
        trials["held"], trials["held_args"] = self.wanted, self.entries.differences(trials["good"], self.wanted)
        self.run.save()
        choice = [item for item in self.cmdline.items if "loader" in item]
        moved = any(outcome.changed for outcome in self.cmdline.make_default(choice + trials["good"]))
        trials["default"] = trials["good"]
        self._menu_changed |= self.entries.drop_fallback()
        outcomes = self._as_held(outcomes, was_held)
        if moved:
            cause = "the default entry does not have the last good line"
            outcomes.append(Outcome(CHANGED, "the last good line", "another", cause, True, "default entry"))
        return outcomes

    def _arm(self) -> list[Outcome]:
        trials, seconds = self.trials, self.step.get("seconds", 0)
        if not trials["held"] and self._is_running(self.wanted):
            return []
        obstacle, by_kexec = self.entries.way(self.step.get("kexec", False))
        if obstacle:
            outcomes = [Outcome(NOT_APPLICABLE, detail=obstacle, label=_LABEL, code=NO_TRIAL)]
            if self.step.get("plain", False) and trials["held"]:
                self._end_trial()
                self._forgive()
                outcomes += self._set()
            return outcomes
        # The trial's arguments come last, so that they prevail.
        words = trial_words(seconds if self.host.which("dracut") else None)
        args = line.Edit(tuple(words)).applied_to(self.entries.line_with(self.wanted, as_written=not by_kexec))
        expanded = " ".join([*self.entries.line_with(self.wanted), *words])
        size = self.entries.loader.default_entry().overhead + len(expanded.encode("utf-8", "surrogateescape"))
        if size > line.MAX_BYTES:
            obstacle = f"the line leaves no room for `{' '.join(words)}`"
            return [Outcome(NOT_APPLICABLE, detail=obstacle, label=_LABEL, code=NO_TRIAL)]
        self._end_trial()
        trials["held"] = self.wanted
        default_args = self.entries.differences(self.wanted, trials["good"])
        trials["armed"] = Armed(boot_id=self.host.boot_id(), default_args=default_args, by_kexec=by_kexec)
        outcomes = self._hold()
        if not self.run.dry:
            watchdog.install(self.run, seconds)
            timer.install(self.run, seconds, waits_for_work=not self.step.get("force", False))
            try:
                self.entries.arm(args, by_kexec)
            except EpycError:
                self._end_trial()
                raise
        self._menu_changed = True
        return [*outcomes, Outcome(OK, label=_LABEL, code=BY_KEXEC)] if by_kexec else outcomes

    def _confirm(self) -> list[Outcome]:
        is_on_trial = self.state is State.RUNNING
        if same(self.trials["held"], self.wanted) if is_on_trial else self._is_running(self.wanted):
            self._end_trial()
            self._forgive()
            self.trials["good"] = self.wanted
            return self._set()
        return []

    def _reject(self) -> list[Outcome]:
        trials = self.trials
        others = [failure for failure in trials["failures"] if not same(failure["line"], trials["held"])]
        trials["failures"] = [*others, Failure(line=trials["held"], good=trials["good"], cause=self.step["cause"])]
        self.run.save()
        self._end_trial()
        return []

    def _forget_layout(self) -> list[Outcome]:
        """Take CPU lists and per-node counts off the last good line. The request has taken them off the wanted one."""
        trials = self.trials
        if self._is_running(trials["default"]):
            trials["good"] = trials["default"]
        self._end_trial()
        trials["good"] = trials["default"] = [item for item in trials["good"] if not item.get("per_layout", False)]
        trials["held"] = []
        return []

    # What the actions share.

    def _is_running(self, items: list[CmdlineItem]) -> bool:
        """Whether the kernel was booted with all that these items change in the last good line."""
        if same(items, self.trials["good"]):
            return False
        running, last = self.cmdline.running(), self.entries.loader.last_cpu
        return all(
            precedence.meaning(args, name, last) == precedence.meaning(running, name, last)
            for name, args in self.entries.differences(self.trials["good"], items).items()
        )

    def _preview(self) -> list[Outcome]:
        """What making the wanted line the default would report, or refuse."""
        run, ledger = Run(self.host, self.run.record, Mode.CHECK), copy.deepcopy(self.cmdline.ledger)
        return Cmdline(run, LINUX, self.cmdline.items, ledger).converge()

    def _as_held(self, outcomes: list[Outcome], was_held: bool) -> list[Outcome]:
        """The preview's outcomes, for a line that is not the default after all."""
        why, edit = trial_states.describe(self.host, self.trials), pending.edit_of(self.wanted)
        if trial_states.phase(self.host, self.trials) == "failed":
            good = pending.edit_of(self.trials["good"]).show() or "the original line"
            return [Outcome(DRIFT, edit.show(), good, why, label=_LABEL)]
        for outcome in outcomes:
            outcome.changed = outcome.changed and not was_held
            outcome.diff = outcome.diff if outcome.changed else None
            if outcome.status == PENDING_REBOOT:
                outcome.detail += f"; {why}"
            elif outcome.status != DRIFT:
                outcome.status, outcome.detail = CHANGED if outcome.changed else OK, ""
                outcome.found = " ".join(line.labelled(self.cmdline.running(), outcome.label)) or "absent"
                if self.run.mode is Mode.VERIFY and (ignored := self.cmdline.ignored(edit.about(outcome.label))):
                    outcome.status, outcome.detail = DRIFT, f"it is on the running line, but {ignored}"
        return outcomes

    def _forgive(self) -> None:
        """The wanted line no longer counts as failed, and no longer waits."""
        lifted = failures_in(self.trials, self.wanted)
        self.trials["failures"] = [failure for failure in self.trials["failures"] if failure not in lifted]
        self.trials["held"] = []

    def _end_trial(self) -> None:
        """Take away all that arming added. The running timer goes first, and the note of it last."""
        if (armed := self.trials["armed"]) is None:
            return
        if not self.run.dry:
            if is_trial_boot(self.host) and armed["boot_id"] != self.host.boot_id():
                timer.cancel(self.run)
                self.cmdline.note_next_boot({**pending.read_next_boot(self.host, LINUX), **armed["default_args"]})
            self.entries.disarm()
            watchdog.remove(self.run)
            timer.remove(self.run)
        self.trials["armed"], self._menu_changed = None, True


_ACTIONS: dict[Event, Callable[[Machine], list[Outcome]]] = {
    Event.NO_LINE: Machine._undo,
    Event.SET: Machine._set,
    Event.HOLD: Machine._hold,
    Event.FAILED_LINE: Machine._hold,
    Event.SAME_LINE: Machine._hold,
    Event.ARM: Machine._arm,
    Event.CONFIRM: Machine._confirm,
    Event.REJECT: Machine._reject,
    Event.NEW_LAYOUT: Machine._forget_layout,
}
