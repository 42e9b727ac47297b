# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a guest would find its huge pages at its next start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from .. import sizes
from ..outcome import DRIFT, NEEDS_RESTART, Code, Outcome
from ..topology.sysfs import NODE_DIR
from ..virt.model import Memory
from .run import Run

_REMEDY = "run the role memory, and reboot if that asks for it"


def missing_pages(run: Run, name: str, planned: Iterable[Memory], running: Iterable[Memory]) -> str:
    """What it waits for, with a warning; empty if it can start. `running` is the memory that a shutdown would free.

    Guests that each fit a short pool may not all fit, so those that this run has seen before it count too.
    """
    held, lacks = _pages(running), []
    for (size_kb, node), needed in _pages(planned).items():
        # Where the running guest's pages are not bound, they may all be on this node.
        own = sum(
            pages
            for (size, nodes), pages in held.items()
            if size == size_kb and (nodes == node or not nodes.isdecimal())
        )
        folder = f"{NODE_DIR}/node{node}/hugepages/hugepages-{size_kb}kB"
        total, free = (int(run.host.value(f"{folder}/{count}_hugepages") or 0) for count in ("nr", "free"))
        coming = run.coming_pages.get((size_kb, node), total)
        run.needed_pages[size_kb, node] += needed
        short = max(needed - own - (free + coming - total), run.needed_pages[size_kb, node] - coming)
        if short > 0 and held[size_kb, node] < needed:
            lacks.append(f"node {node} has {min(short, needed)} more of its {sizes.show(size_kb)} pages")
    if lacks:
        run.warnings.append(f"the guest {name} cannot start until {' and '.join(lacks)}: {_REMEDY}")
    return " and ".join(lacks)


def restart_due(name: str, cause: str, advice: str, lack: str) -> Outcome:
    """A guest that could not start again is not among those to restart."""
    if lack:
        advice = f"leave it running, as it cannot start again until {lack}"
    code: Code = "" if lack else NEEDS_RESTART
    return Outcome(DRIFT, "running as tuned", "needs a restart", f"{cause}; {advice}", label=f"guest {name}", code=code)


def _pages(memory: Iterable[Memory]) -> Counter[tuple[int, str]]:
    pages: Counter[tuple[int, str]] = Counter()
    for part in memory:
        if size_kb := part["page_kb"]:
            pages[size_kb, part["nodes"]] += -(-part["kb"] // size_kb)
    return pages
