# SPDX-License-Identifier: GPL-3.0-or-later
"""The kernel arguments that wait for a reboot."""

from __future__ import annotations

from ..boot import pending as rules
from ..change.record import Record, key_of
from ..host import Host

_KEY = "cmdline:linux"


def pending(host: Host, record: Record) -> dict[str, str]:
    """Why each label needs a reboot. Arguments that no loader holds, as on a network-booted host, need none."""
    subjects = [subject for role in record.wanted.values() for subject in role.values()]
    is_written = record.ledgers.get(_KEY, {}).get("loaders")
    items = [item for subject in subjects for item in subject["items"] if is_written and key_of(item) == _KEY]
    departures = rules.read_departures(host, "linux")
    if not items and not departures:
        return {}
    return rules.waiting(host, rules.running_line(host), rules.edit_of(items), departures)
