# SPDX-License-Identifier: GPL-3.0-or-later
"""The kernel arguments that wait for a reboot."""

from __future__ import annotations

from ..boot import pending as rules
from ..boot import xen
from ..boot.trial import state as trial_state
from ..change.record import Item, Record, key_of
from ..host import Host
from .model import Trial

_KEY = "cmdline:linux"


def pending(host: Host, record: Record) -> dict[str, str]:
    """Why each label needs a reboot."""
    return {**of_xen(host, record), **_of_linux(host, record)}


def _written(record: Record, key: str) -> list[Item]:
    """Arguments that no loader holds, as on a network-booted host, need no reboot."""
    subjects = [subject for role in record.wanted.values() for subject in role.values()]
    is_written = record.ledgers.get(key, {}).get("loaders")
    return [item for subject in subjects for item in subject["items"] if is_written and key_of(item) == key]


def of_xen(host: Host, record: Record) -> dict[str, str]:
    items, departures = _written(record, f"cmdline:{xen.NAME}"), rules.read_departures(host, xen.NAME)
    return rules.waiting(host, xen.running_line(host), rules.edit_of(items), departures) if items or departures else {}


def _of_linux(host: Host, record: Record) -> dict[str, str]:
    items, departures = _written(record, _KEY), rules.read_departures(host, "linux")
    trials = _trials(record)
    phase = trial_state.phase(host, trials)
    if phase == "failed":
        items = trials["good"]
    elif phase:
        items, departures = trials["held"], {**departures, **trials["way_ahead"]}
    if not items and not departures:
        return {}
    return rules.waiting(host, rules.running_line(host), rules.edit_of(items), departures)


def trial(host: Host, record: Record) -> Trial | None:
    trials = _trials(record)
    phase = trial_state.phase(host, trials)
    return Trial(phase=phase, detail=trial_state.describe(host, trials)) if phase else None


def _trials(record: Record) -> trial_state.Trials:
    return trial_state.trials_of(dict(record.ledgers.get(_KEY, {})))
