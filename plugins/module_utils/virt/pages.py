# SPDX-License-Identifier: GPL-3.0-or-later
"""The huge pages that other people's domains need, for a revert to leave in place."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .. import cpuset
from .model import Domain


def to_keep(domains: Collection[Domain], size_kb: int, counts: Mapping[str, int]) -> tuple[dict[str, int], list[str]]:
    """How many of each node's pages, `counts`, the domains need, and the names of those that need any."""
    parts = [(one["name"], part) for one in domains for part in one["memory"] if part["page_kb"] == size_kb]
    kept = dict.fromkeys(counts, 0)
    # Memory that is bound has no other node to go to, so it is served first.
    for _, part in sorted(parts, key=lambda pair: len(cpuset.parse(pair[1]["nodes"])) or cpuset.MAX_CPUS):
        pages, allowed = -(-part["kb"] // size_kb), cpuset.parse(part["nodes"])
        for node in (node for node in counts if int(node) in allowed or not allowed):
            taken = min(pages, counts[node] - kept[node])
            kept[node], pages = kept[node] + taken, pages - taken
    return kept, list(dict.fromkeys(name for name, _ in parts))
