# SPDX-License-Identifier: GPL-3.0-or-later
"""What the controller asks of a host, and how that enters the record."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypedDict

from .. import cpuset
from ..record.layout import Fingerprint
from ..record.model import Item, RecordedSubject, key_of
from ..resources.run import Run
from .registry import resource_class
from .sweep import uses


class Wanted(TypedDict):
    items: list[Item]
    # Whether the items hold CPU or node numbers.
    per_layout: bool
    memo: object


class RoleRequest(TypedDict, total=False):
    wanted: dict[str, Wanted]
    # Subjects to undo.
    absent: list[str]
    # Whether to undo every other recorded subject too, but for the unmanaged ones.
    prune: bool
    unmanaged: list[str]
    # CPUs that the planned command line takes away, as `nosmt` does.
    going_offline: str
    # What is asked of recorded resources beyond their items, by key, such as a step of the trial boot.
    events: dict[str, object]


Request = dict[str, RoleRequest]


def merge(run: Run, request: Request, layout_without: Callable[[cpuset.CpuSet], Fingerprint]) -> dict[str, str]:
    """Enter the request into the record, and give the keys of the resources to visit, each with its role."""
    keys: dict[str, str] = {}
    run.events = {key: event for asked in request.values() for key, event in asked.get("events", {}).items()}
    for role, asked in request.items():
        subjects = run.record.wanted.setdefault(role, {})
        wanted = asked.get("wanted", {})
        leaving = subjects.keys() - set(asked.get("unmanaged", [])) if asked.get("prune") else asked.get("absent", [])
        for name in [name for name in subjects if name in leaving or name in wanted]:
            keys.update((key_of(item), role) for item in subjects[name]["items"])
            if name not in wanted:
                del subjects[name]
        # The layout as it is now, and as it will be after the next boot.
        offline = dict.fromkeys([frozenset[int](), cpuset.parse(asked.get("going_offline", ""))])
        layouts = list(map(layout_without, offline)) if any(new["per_layout"] for new in wanted.values()) else []
        for name, new in wanted.items():
            suits = layouts if new["per_layout"] else []
            subjects[name] = RecordedSubject(
                items=new["items"],
                layouts=[layout.nodes for layout in suits],
                memo=new["memo"],
                cores=[layout.cores for layout in suits],
            )
            for item in new["items"]:
                # Moved to the end, so that the order is the request's.
                keys.pop(key_of(item), None)
                keys[key_of(item)] = role
    in_use = uses(run.record)
    for key, users in in_use.items():
        if key in run.events or ((keys or run.events) and resource_class(key).in_every_run):
            keys.setdefault(key, users[0].role)
    unfinished = {key: ledger["role"] for key, ledger in run.record.ledgers.items() if key not in in_use}
    return {**{key: role for key, role in unfinished.items() if role in request}, **keys}
