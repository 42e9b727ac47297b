# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps of a trial boot. Each leaves a record from which the next run, or a revert, can go on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from ... import systemd
from ...change.resource import FAILED
from ...change.run import Mode, Run
from ...change.sweep import claims, resources, sweep
from ...errors import EpycError
from ...host import Host
from ...resources.cmdline import Cmdline
from ...state.boot import of_xen
from ...state.snapshot import read_facts
from .. import line, xen
from . import menus, state, timer
from .guard import Guard
from .state import KEY, Armed, Failure
from .words import trial_words

Result = dict[str, Any]
_KEYS = {KEY: "kernel_cmdline"}


def take(host: Host, params: dict[str, Any]) -> Result:
    step = params["step"]
    result: Result = {"changed": False, "obstacle": None, "armed": False}
    if step == "settle":
        # Before the lock is taken: our own units need it.
        if systemd.is_running(host):
            host.query(["systemctl", "is-system-running", "--wait"], timeout=params["seconds"])
    else:
        with host.locked():
            run = Run.start(host, Mode.CHECK if step == "inspect" else Mode.APPLY)
            if KEY in claims(run.record):
                guard = Guard(cast(Cmdline, resources(run, _KEYS)[KEY]))
                if guard.wanted and guard.has_loader():
                    result.update(_ON_THE_LINE[step](guard, params))
            if step in ("inspect", "arm") and f"cmdline:{xen.NAME}" in claims(run.record) and of_xen(host, run.record):
                result["obstacle"] = menus.XEN
    return result if step == "inspect" else {**result, "ansible_facts": {"epyc": read_facts(host)}}


def _inspect(guard: Guard, _: dict[str, Any]) -> Result:
    return {"obstacle": menus.obstacle(guard.loader) if guard.is_new() else None}


def _hold(guard: Guard, _: dict[str, Any]) -> Result:
    guard.run.on_trial = True
    return _converge(guard)


def _generalise(guard: Guard, _: dict[str, Any]) -> Result:
    """Take CPU lists and per-node counts off the wanted line and off the last good one, ahead of a new layout."""
    trials, subjects = guard.trials, guard.run.record.wanted["kernel_cmdline"]
    if guard.is_running(trials["staged"]):
        trials["good"] = trials["staged"]
    guard.end_trial()
    bound = [subjects.pop(name) for name in list(subjects) if subjects[name]["layouts"]]
    ranks = {item["rank"] for subject in bound for item in subject["items"]}
    trials["good"] = trials["staged"] = [item for item in trials["good"] if item.get("rank") not in ranks]
    trials["held"] = []
    return _hold(guard, {})


def _arm(guard: Guard, params: dict[str, Any]) -> Result:
    trials, host = guard.trials, guard.host
    if not guard.is_new():
        return {}
    if obstacle := menus.obstacle(guard.loader):
        if params["plain"] and trials["held"]:
            _acquit(guard)
            return {**_converge(guard), "obstacle": obstacle}
        return {"obstacle": obstacle}
    # The trial's arguments come last, so that they prevail.
    words = trial_words(params["seconds"] if host.which("dracut") else None)
    args = line.Edit(tuple(words)).applied_to(guard.line_with(guard.wanted))
    if guard.loader.default_entry().overhead + len(" ".join(args).encode("utf-8", "surrogateescape")) > line.MAX_BYTES:
        return {"obstacle": f"the line leaves no room for `{' '.join(words)}`"}
    guard.end_trial()
    menu = cast(menus.BootMenu, guard.open_menu())
    trials["held"] = guard.wanted
    trials["armed"] = Armed(boot_id=host.boot_id(), way_back=guard.departures(guard.wanted, trials["good"]))
    _converge(guard)
    timer.install(guard.run, params["seconds"])
    menu.write(guard.run, menus.TRIAL, menu.render(menus.TRIAL, guard.loader.default_entry(), args))
    menu.boot_once()
    return {"changed": True, "armed": True}


def _confirm(guard: Guard, _: dict[str, Any]) -> Result:
    phase = state.phase(guard.host, guard.trials)
    if phase == "running" and state.same(guard.trials["held"], guard.wanted):
        guard.end_trial()
    elif phase is not None or not guard.is_running(guard.wanted):
        return _converge(guard)
    _acquit(guard)
    guard.trials["good"] = guard.wanted
    return _converge(guard)


def _reject(guard: Guard, params: dict[str, Any]) -> Result:
    trials = guard.trials
    if trials["armed"] is None:
        return {}
    others = [failure for failure in trials["failures"] if not state.same(failure["line"], trials["held"])]
    trials["failures"] = [*others, Failure(line=trials["held"], good=trials["good"], cause=params["cause"])]
    guard.run.save()
    guard.end_trial()
    return _converge(guard)


def _acquit(guard: Guard) -> None:
    trials = guard.trials
    lifted = state.failures_in(trials, guard.wanted)
    trials["failures"] = [failure for failure in trials["failures"] if failure not in lifted]
    trials["held"] = []


def _converge(guard: Guard) -> Result:
    outcomes = [row.outcome for row in sweep(guard.run, _KEYS)]
    guard.run.record.close()
    if failures := [outcome.detail for outcome in outcomes if outcome.status == FAILED]:
        raise EpycError("\n".join(failures))
    return {"changed": any(outcome.changed for outcome in outcomes)}


_ON_THE_LINE: dict[str, Callable[[Guard, dict[str, Any]], Result]] = {
    "inspect": _inspect,
    "hold": _hold,
    "generalise": _generalise,
    "arm": _arm,
    "confirm": _confirm,
    "reject": _reject,
}
STEPS = (*_ON_THE_LINE, "settle")
