# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record says was applied, and what of it waits for a reboot."""

from __future__ import annotations

from ..host import Host
from ..record.layout import fingerprint
from ..record.store import Record
from . import boot, pools
from .model import Applied, RecordSummary


def read_summary(host: Host) -> RecordSummary:
    record = Record(host)
    layout = fingerprint(host) if record.wanted else None
    applied = {
        role: {
            name: Applied(
                memo=subject["memo"],
                per_layout=bool(subject["layouts"]),
                stale=layout is not None and layout.outdates(subject),
            )
            for name, subject in subjects.items()
        }
        for role, subjects in record.wanted.items()
    }
    for ledger in record.ledgers.values():
        applied.setdefault(ledger["role"], {})
    pending = {**boot.pending(host, record), **pools.pending(host, record)}
    restarts = {key.partition(":")[0]: why for key, ledger in record.ledgers.items() if (why := ledger.get("waits"))}
    return RecordSummary(applied=applied, pending=pending, restarts=restarts, trial=boot.trial(host, record))
