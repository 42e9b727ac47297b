# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a host is to be rebooted, and whether it may be."""

from __future__ import annotations

from ...module_utils.errors import EpycError
from ...module_utils.outcome import OutcomeData
from ...module_utils.state.model import State
from ..controller import is_controller
from ..settings.resolve import Settings
from ..summary import describe_work


def phase(state: State) -> str | None:
    return state["trial"]["phase"] if state["trial"] else None


def is_due(state: State, asked: bool) -> bool:
    """A trial boot that a killed run left unconfirmed is finished unasked: its timer would reboot the host."""
    return phase(state) == "running" or (asked and bool(state["pending"] or state["trial"]))


def refuse_controller(state: State, is_local: bool) -> None:
    if is_local or is_controller(state):
        raise EpycError(
            "this host needs a reboot, but Ansible itself runs on it; reboot it by hand, or run from another machine"
        )


def refuse_failed_line(state: State, settings: Settings) -> None:
    if state["trial"] and phase(state) == "failed" and not settings["reboot_retry"]:
        raise EpycError(state["trial"]["detail"])


def needs_drain(state: State, settings: Settings) -> bool:
    return bool(describe_work(state["work"])) and not settings["reboot_force"]


def refuse_running_work(state: State, settings: Settings) -> None:
    """A drain hook is trusted: after it has run, whatever still runs may be stopped."""
    if needs_drain(state, settings) and not settings["reboot_drain"]:
        raise EpycError(
            f"not rebooted, because the host runs {describe_work(state['work'])}. Drain it and run ccx.epyc.reboot, "
            "name a drain hook in epyc_reboot_drain, or set epyc_reboot_force: true."
        )


def may_kexec(settings: Settings) -> bool:
    asked = settings["reboot_kexec"]
    return not settings["reboot_without_trial"] if asked is None else asked


def is_about_the_line(outcome: OutcomeData) -> bool:
    """Only these decide a trial: the old line would not mend any other drift."""
    return outcome["kind"] == "cmdline"


def refuse_without_trial(obstacle: str | None, settings: Settings) -> None:
    if obstacle and not settings["reboot_without_trial"]:
        raise EpycError(
            f"not rebooted, because the new command line cannot be booted just once: {obstacle}. "
            "With the host's console at hand, set epyc_reboot_without_trial: true for a plain reboot."
        )
