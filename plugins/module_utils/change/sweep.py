# SPDX-License-Identifier: GPL-3.0-or-later
"""One pass over some resources, in stages."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from ..errors import EpycError, NotApplicable, explain
from ..outcome import DENIED, FAILED, NOT_APPLICABLE, Outcome
from ..record.model import Item, key_of
from ..record.store import Record
from ..resources.run import Mode, Run
from ..systemd import DAEMON_RELOAD
from .registry import AnyResource, resource_class


class Use(NamedTuple):
    role: str
    subject: str
    item: Item


class Row(NamedTuple):
    key: str
    role: str
    subjects: list[str]
    outcome: Outcome


def uses(record: Record) -> dict[str, list[Use]]:
    """The roles and subjects that want each resource, with their items."""
    found: dict[str, list[Use]] = {}
    for role, subjects in record.wanted.items():
        for name, subject in subjects.items():
            for item in subject["items"]:
                found.setdefault(key_of(item), []).append(Use(role, name, item))
    return found


def resources(run: Run, keys: dict[str, str]) -> dict[str, AnyResource]:
    """The resource for each key, its ledger marked with the role that now touches it."""
    used = uses(run.record)
    found = {}
    for key, role in keys.items():
        name = key.partition(":")[2]
        ledger = run.record.ledgers.setdefault(key, {"role": role})
        if key not in used:
            ledger["role"] = role
        found[key] = resource_class(key)(run, name, [use.item for use in used.get(key, [])], ledger)
    return found


def sweep(run: Run, keys: dict[str, str], keep_going: bool = False) -> list[Row]:
    """Undo what nobody wants, last stage first, then apply the rest.

    What cannot be undone, or not yet, keeps its ledger and stops nothing. Applying stops at its first failure.
    """
    used = uses(run.record)
    every = resources(run, keys)
    undone = [key for key in reversed(every) if key not in used]
    order = sorted(undone, key=lambda key: -every[key].stage)
    order += sorted((key for key in every if key in used), key=lambda key: every[key].stage)
    run.save()
    rows = []
    for _, stage in groupby(order, lambda key: (key in used, every[key].stage)):
        for key in stage:
            subjects = list(dict.fromkeys(use.subject for use in used.get(key, []) if use.role == keys[key]))
            outcomes = _converge(every[key])
            rows += [Row(key, keys[key], subjects, outcome) for outcome in outcomes]
            if any(outcome.status == FAILED for outcome in outcomes):
                run.failed.add(key)
                if run.mode is Mode.APPLY and key in used and not keep_going:
                    return rows
            elif key not in used and not every[key].ledger.get("waits"):
                del run.record.ledgers[key]
        _run_queued(run)
    _run_queued(run)
    return rows


def _converge(resource: AnyResource) -> Iterable[Outcome]:
    try:
        return resource.converge()
    except NotApplicable as reason:
        if not resource.items:
            resource.run.left.append(str(reason))
        return [Outcome(NOT_APPLICABLE, detail=str(reason))]
    except (EpycError, OSError) as error:
        return [Outcome(FAILED, detail=explain(error), code=DENIED if isinstance(error, PermissionError) else "")]


def _run_queued(run: Run) -> None:
    """A command that fails is reported once and dropped: kept, it would block every later run and the revert."""
    if run.mode is not Mode.APPLY:
        return
    for argv in sorted(run.record.todo, key=lambda argv: argv != DAEMON_RELOAD):
        try:
            run.command(argv)
        except EpycError as error:
            run.warnings.append(str(error))
        run.record.todo.remove(argv)
