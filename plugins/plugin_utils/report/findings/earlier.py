# SPDX-License-Identifier: GPL-3.0-or-later
"""Earlier tuning that overlaps the plan."""

from __future__ import annotations

from collections.abc import Iterator

from ...roles.earlier_tuning import describe
from .model import AuditedHost, Finding


def overlapping(host: AuditedHost) -> Iterator[Finding]:
    for overlap in host.plan["earlier_tuning"]:
        yield Finding(
            "earlier_tuning",
            "medium",
            "Earlier tuning overlaps the plan",
            describe(overlap),
            "Two places decide one thing, so the host may not run as either of them says.",
            "Keep one of the two. Each host's line names the file, and the setting that resolves it.",
        )
