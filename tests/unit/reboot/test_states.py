# SPDX-License-Identifier: GPL-3.0-or-later
"""The trial boot's table is true of the code: every walk keeps to it, and every row of it is walked."""

import random
from contextlib import suppress

from ansible_collections.ccx.epyc.plugins.module_utils.boot import stored
from ansible_collections.ccx.epyc.plugins.module_utils.boot.trial_states import TRANSITIONS, Event, State, state_of
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.record.store import Record
from ansible_collections.ccx.epyc.plugins.module_utils.trial.machine import Machine
from tests.support.rebooting import PANIC, GrubHost


def state(host):
    live = host.open_host(str(host.root))
    return state_of(live, stored.ledger_in(Record(live), "linux").get("trial") or stored.no_trials())


def test_seeded_walks_keep_to_the_table_and_never_make_an_untried_line_the_default_of_a_trial(simulated, monkeypatch):
    seen, fire = set(), Machine.fire

    def watched(machine, event):
        before = machine.state
        outcomes = fire(machine, event)
        seen.add((before, event, machine.state))
        return outcomes

    monkeypatch.setattr(Machine, "fire", watched)
    for seed in range(6):
        rng, host = random.Random(seed), GrubHost(simulated(ccxs=1, cores_per_ccx=1, smt=False, devices=[]))
        for _ in range(45):
            line = rng.choice(["loglevel=6", "loglevel=5", PANIC])
            move = rng.choice(["tune", "tune", "boot", "boot", "hold", "arm", "arm", "confirm", "reject", "rare"])
            move = rng.choice(["generalise", "revert"]) if move == "rare" else move
            before = state(host)
            with suppress(EpycError):
                if move == "tune":
                    host.target(kernel_args=[line]).tune("kernel_cmdline", True, line == PANIC or rng.random() < 0.5)
                elif move == "revert":
                    host.revert()
                elif move != "boot":
                    host.target().call("trial", step=move, seconds=60, plain=False, cause="a test")
                elif PANIC not in host.default_line():
                    host.power_cycle()
                    seen.add((before, Event.BOOT, state(host)))
            if state(host) not in (State.PROVEN, State.UNTRIED):
                assert PANIC not in host.default_line()
    strays = {
        (before, event, after)
        for before, event, after in seen
        if after is not before and not (before in TRANSITIONS[event].sources and after in TRANSITIONS[event].targets)
    }
    assert strays == set()
    assert {event for before, event, _ in seen if before in TRANSITIONS[event].sources} == set(Event)
    assert {after for _, _, after in seen} == set(State)
