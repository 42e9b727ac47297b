# SPDX-License-Identifier: GPL-3.0-or-later
"""Apply, verify and restore at boot. Revert is applying nothing, with `prune`."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any, TypedDict

from .. import cpuset
from ..host import Host
from .layout import fingerprint
from .record import Item, Record, Subject, is_stale, key_of
from .resource import DRIFT, FAILED, Outcome
from .run import Mode, Run
from .sweep import Row, claims, resources, sweep


class Wanted(TypedDict):
    items: list[Item]
    # Whether the items hold CPU or node numbers.
    per_layout: bool
    memo: Any


class RoleRequest(TypedDict, total=False):
    wanted: dict[str, Wanted]
    # Subjects to undo.
    absent: list[str]
    # Whether to undo every other recorded subject too, but for the unmanaged ones.
    prune: bool
    unmanaged: list[str]
    # CPUs that the planned command line takes away, as `nosmt` does.
    going_offline: str
    # Whether a reboot will follow, so that a new command line can wait for its trial.
    on_trial: bool


Request = dict[str, RoleRequest]


@dataclass
class Report:
    rows: list[Row]
    warnings: list[str] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        return any(row.outcome.changed for row in self.rows)

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.outcome.status == FAILED]


def check(host: Host, request: Request) -> Report:
    """What `apply` would do."""
    return _dry_pass(host, request)[0]


def apply(host: Host, request: Request) -> Report:
    """Nothing is written unless a dry pass over the whole request has raised no refusal."""
    with host.locked():
        report, is_settled = _dry_pass(host, request)
        if is_settled:
            return report
        if report.failures:
            return Report(report.failures)
        run = Run(host, Record(host), Mode.APPLY)
        before = copy.deepcopy(run.record.wanted)
        report = Report(sweep(run, _merge(run, request)), run.warnings)
        for row in report.failures:
            _withdraw(run.record, before, row)
        try:
            run.record.close()
        except OSError:
            # What filled the disk is already in the report, and the saved record covers all that was written.
            if not report.failures:
                raise
        return report


def verify(host: Host, request: Request) -> Report:
    """Check what is planned and whatever else is recorded, but for unmanaged subjects."""
    run = Run(host, Record(host), Mode.VERIFY)
    recorded = copy.deepcopy(run.record.wanted)
    stale = _stale_subjects(host, recorded)
    keys = _merge(run, request)
    for role, subjects in run.record.wanted.items():
        for name, subject in subjects.items():
            if name not in request.get(role, {}).get("unmanaged", []):
                keys.update((key_of(item), role) for item in subject["items"])
    rows = sweep(run, keys)
    for row in rows:
        if row.outcome.changed and row.outcome.status != FAILED:
            row.outcome.detail = _unapplied(row, recorded, run.record) or row.outcome.detail
        if row.outcome.changed or row.outcome.status == FAILED:
            row.outcome.status = DRIFT
    for role, names in stale.items():
        cause = "the layout changed since tuning (BIOS NPS or SMT, or CPUs taken offline); run site again"
        outcome = Outcome(DRIFT, recorded[role][names[0]]["layouts"][-1], fingerprint(host), cause)
        rows.insert(0, Row("layout", role, names, outcome))
    return Report(rows, run.warnings)


def restore(host: Host, role: str) -> Report:
    """Put a role's live values back in force from the record, but for those planned for another layout."""
    with host.locked():
        run = Run(host, Record(host), Mode.BOOT)
        stale = _stale_subjects(host, run.record.wanted).get(role, [])
        subjects = run.record.wanted.get(role, {})
        keys = {key_of(item): role for subject in subjects.values() for item in subject["items"]}
        if not keys:
            return Report([])
        outdated = {key_of(item) for name in stale for item in subjects[name]["items"]}
        every = resources(run, keys)
        for key in outdated:
            every[key].stand_down()
        rows = sweep(run, {key: role for key in keys if every[key].at_boot and key not in outdated})
        run.save()
        warnings = [f"{name} was planned for another layout and is not applied; run site again" for name in stale]
        return Report(rows, warnings + run.warnings)


def _dry_pass(host: Host, request: Request) -> tuple[Report, bool]:
    """The report, and whether both the host and its record are already as wanted."""
    run = Run(host, Record(host), Mode.CHECK)
    report = Report(sweep(run, _merge(run, request)), run.warnings)
    return report, not (report.changed or report.failures or run.record.todo) and run.record.is_saved()


def _merge(run: Run, request: Request) -> dict[str, str]:
    """Enter the request into the record, and give the keys of the resources to visit, each with its role."""
    keys: dict[str, str] = {}
    run.on_trial = any(asked.get("on_trial") for asked in request.values())
    for role, asked in request.items():
        subjects = run.record.wanted.setdefault(role, {})
        wanted = asked.get("wanted", {})
        leaving = subjects.keys() - set(asked.get("unmanaged", [])) if asked.get("prune") else asked.get("absent", [])
        for name in [name for name in subjects if name in leaving or name in wanted]:
            keys.update((key_of(item), role) for item in subjects[name]["items"])
            if name not in wanted:
                del subjects[name]
        layouts = _layouts(run.host, asked) if any(new["per_layout"] for new in wanted.values()) else []
        for name, new in wanted.items():
            subjects[name] = Subject(items=new["items"], layouts=layouts if new["per_layout"] else [], memo=new["memo"])
            for item in new["items"]:
                # Moved to the end, so that the order is the request's.
                keys.pop(key_of(item), None)
                keys[key_of(item)] = role
    in_use = claims(run.record)
    unfinished = {key: ledger["role"] for key, ledger in run.record.ledgers.items() if key not in in_use}
    return {**{key: role for key, role in unfinished.items() if role in request}, **keys}


def _layouts(host: Host, asked: RoleRequest) -> list[str]:
    return list(dict.fromkeys([fingerprint(host), fingerprint(host, cpuset.parse(asked.get("going_offline", "")))]))


def _stale_subjects(host: Host, wanted: dict[str, dict[str, Subject]]) -> dict[str, list[str]]:
    now = fingerprint(host)
    stale = {
        role: [name for name, subject in subjects.items() if is_stale(subject, now)]
        for role, subjects in wanted.items()
    }
    return {role: names for role, names in stale.items() if names}


def _withdraw(record: Record, before: dict[str, dict[str, Subject]], row: Row) -> None:
    """A wish that failed must not stay in the record, where every later run and boot would try it again."""
    for name in row.subjects:
        if name in before.get(row.role, {}):
            record.wanted[row.role][name] = before[row.role][name]
        else:
            record.wanted[row.role].pop(name, None)


def _unapplied(row: Row, recorded: dict[str, dict[str, Subject]], record: Record) -> str:
    """The cause of a difference that lies with the plan rather than with the host."""
    if not row.subjects:
        return "it is no longer planned, and not yet undone; run site"
    for name in row.subjects:
        old = recorded.get(row.role, {}).get(name)
        if old is None:
            return f"{name} is planned but was never applied; run site"
        if _items_for(row.key, old) != _items_for(row.key, record.wanted[row.role][name]):
            return f"the plan for {name} changed since it was applied; run site"
    return ""


def _items_for(key: str, subject: Subject) -> list[Item]:
    return [item for item in subject["items"] if key_of(item) == key]
