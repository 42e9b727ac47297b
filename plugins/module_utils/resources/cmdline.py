# SPDX-License-Identifier: GPL-3.0-or-later
"""The kernel command line: wanted, next boot's and running.

Item: `name` (`linux`, or `xen` for Xen's own) and one of `arg` with `rank`, `absent` (name or name=value) and `loader`.
Ledger: under `loaders`, for each one that we have changed, the `edit` that it holds, its own `notes`, the line that ran
`before_us`, and `unfinished` while its files are being written; under `trial`, what boot/trial/state.py describes.
"""

from __future__ import annotations

from typing import Any

from ..boot import bypass, cpu_lists, detect, effects, install, line, pending, precedence, refusals, xen
from ..boot.line import Edit
from ..boot.loader import Line, Loader, Notes, Plan
from ..boot.trial.guard import Guard
from ..change.record import Item
from ..change.resource import CHANGED, DRIFT, NOT_APPLICABLE, OK, PENDING_REBOOT, Outcome, Resource, Stage
from ..change.run import Mode
from ..errors import EpycError, NotApplicable


def _checked_plan(loader: Loader, edit: Edit, notes: Notes) -> Plan:
    """The loader's plan, or a refusal with every cause."""
    causes = loader.obstacles() if edit != Edit() else []
    try:
        plan = loader.plan(edit, notes)
    except EpycError as error:
        raise refusals.refusal([*causes, str(error)]) from error
    causes += refusals.faults(plan.lines, edit, loader.last_cpu, is_blocked=bool(causes))
    if causes:
        raise refusals.refusal([*causes, *install.obstacles(loader, plan, edit)])
    return plan


class Change:
    """What it takes to bring one loader to an edit."""

    def __init__(self, loader: Loader, edit: Edit, state: dict[str, Any]) -> None:
        self.loader, self.edit = loader, edit
        self.old = Edit(*map(tuple, state.get("edit", ())))
        self.before_us: list[str] | None = state.get("before_us")
        self.plan = _checked_plan(loader, edit, state.get("notes", {}))
        # No generator runs on a sysroot, so there its output says nothing.
        generates = bool(loader.generator()) and loader.host.runs_commands
        self.present: list[Line] = [*(loader.entries() if generates else []), *loader.lines()]
        self.before = self.present[0].args if self.present else []
        self.after = self.plan.lines[0].args if self.plan.lines else []
        # By label, a line that is not yet as wanted.
        self.wrong = {name: found for found in reversed(self.present) for name in self.unmet(found.args)}
        self.replaced = [name for name in self.old.labels() if self.old.about(name) != edit.about(name)]
        self.moved = [name for name in self.replaced if line.labelled(self.before, name) != self.coming(name)]
        has_writes = install.differing(loader.host, self.plan) or self.plan.commands
        self.is_needed = bool(has_writes or self.wrong or self.moved or state.get("unfinished"))

    def unmet(self, args: list[str]) -> list[str]:
        return precedence.unmet(args, self.edit, self.loader.last_cpu)

    def coming(self, name: str) -> list[str]:
        return line.labelled(self.after, name)

    def departing(self, running: list[str]) -> list[str]:
        """The labels under which the running kernel has something of the old edit that the new one lacks."""
        last = self.loader.last_cpu
        booted = set(precedence.forms(running, last))
        may_lack = bool(running) and running != self.before_us
        olds = {name: self.old.about(name) for name in self.replaced}
        return [
            name
            for name, old in olds.items()
            if booted & set(precedence.forms(old.add, last)) or (old.remove and may_lack)
        ]

    def state(self, edit: Edit, notes: Notes) -> dict[str, Any]:
        return {"edit": edit, "notes": notes, "before_us": self.before_us}


class Cmdline(Resource):
    stage = Stage.BOOT_LOADER

    def find_loader(self, name: str | None) -> Loader:
        return xen.find_loader(self.host, name) if self.name == xen.NAME else detect.detect(self.host, name)

    def running(self) -> list[str]:
        return xen.running_line(self.host) if self.name == xen.NAME else pending.running_line(self.host)

    def converge(self) -> list[Outcome]:
        return Guard(self).converge() if self.name == "linux" else self.stage_items(self.items)

    def stage_items(self, items: list[Item]) -> list[Outcome]:
        """Make the line with these items the default."""
        edit = pending.edit_of(items)
        refusals.require_safe(edit)
        states = self.ledger.setdefault("loaders", {})
        current, outcomes = [], []
        if edit != Edit():
            chosen = next((item["loader"] for item in items if "loader" in item), None)
            try:
                loader = self.find_loader(chosen)
                bypass.refuse(self.host, loader, is_chosen=bool(chosen))
                current = [Change(loader, edit, states.get(loader.name, {}))]
            except NotApplicable as reason:
                last = cpu_lists.last_cpu(self.host)
                if isinstance(reason, detect.SetElsewhere) and precedence.unmet(self.running(), edit, last):
                    self.run.warnings.append(f"{reason}; give it these in its provisioning: {edit.show()}")
                outcomes = [
                    Outcome(NOT_APPLICABLE, edit.about(name).show(), detail=str(reason), label=name)
                    for name in edit.labels()
                ]
        for name in [name for name in states if name not in (change.loader.name for change in current)]:
            outcomes += self._carry_out(Change(self.find_loader(name), Edit(), states[name]))
            # Two loaders can share a file.
            current = [Change(change.loader, edit, states.get(change.loader.name, {})) for change in current]
        return outcomes + [outcome for change in current for outcome in self._carry_out(change)]

    def _carry_out(self, change: Change) -> list[Outcome]:
        running = self.running()
        earlier = pending.read_departures(self.host, self.name)
        departures = {name: change.coming(name) for name in (*earlier, *change.departing(running))}
        if change.old == Edit() and change.unmet(running):
            change.before_us = running
        if change.is_needed and (causes := list(install.obstacles(change.loader, change.plan, change.edit))):
            raise refusals.refusal(causes)
        if not self.run.dry:
            if change.is_needed:
                self._install(change)
            for path in change.plan.files:
                self.host.discard_scratch(path)
            pending.write_departures(self.run, self.name, pending.unsettled(self.host, running, departures))
        if change.edit == Edit():
            self.ledger["loaders"].pop(change.loader.name, None)
        else:
            self.ledger["loaders"][change.loader.name] = change.state(change.edit, change.plan.notes)
        return self._outcomes(change, running, pending.waiting(self.host, running, change.edit, departures))

    def _install(self, change: Change) -> None:
        states, name = self.ledger["loaders"], change.loader.name
        before = states.get(name)
        both = Edit(*(tuple(dict.fromkeys(old + new)) for old, new in zip(change.old, change.edit)))
        states[name] = {**change.state(both, change.plan.interim_notes), "unfinished": True}
        self.run.save()
        try:
            install.install(self.run, change.loader, change.plan, change.edit)
        except install.NotRestored:
            raise
        except EpycError:
            if before is None:
                del states[name]
            else:
                states[name] = before
            raise

    def _outcomes(self, change: Change, running: list[str], waiting: dict[str, str]) -> list[Outcome]:
        outcomes = []
        for name in dict.fromkeys([*change.edit.labels(), *change.moved, *waiting]):
            own = change.edit.about(name)
            found = " ".join(line.labelled(running, name)) or "absent"
            outcome = Outcome(OK, own.show() or " ".join(change.coming(name)) or "absent", found, label=name)
            if name in change.wrong or name in change.moved:
                wrong = change.wrong.get(name)
                outcome.status, outcome.changed = CHANGED, True
                outcome.found = " ".join(line.labelled(wrong.args if wrong else change.before, name)) or "absent"
                cause = "an argument that is no longer planned is still there"
                if wrong:
                    cause = "; ".join(refusals.faults([wrong], own, change.loader.last_cpu))
                outcome.detail = f"for the next boot, {cause}"
            if name in waiting and not (outcome.changed and self.run.mode is Mode.VERIFY):
                outcome.status, outcome.detail = PENDING_REBOOT, waiting[name]
            elif self.run.mode is Mode.VERIFY and outcome.status == OK and (ignored := self.ignored(own)):
                outcome.status, outcome.detail = DRIFT, f"it is on the running line, but {ignored}"
            outcomes.append(outcome)
        if change.is_needed and not any(outcome.changed for outcome in outcomes):
            files = ", ".join(install.differing(self.host, change.plan)) or "the boot files"
            cause = "they were edited, or a run was cut short"
            outcomes.append(Outcome(CHANGED, "as planned", files, cause, changed=True, label="boot files"))
        changed = [outcome for outcome in outcomes if outcome.changed]
        if changed and change.before != change.after:
            changed[0].diff = (_printable(change.before), _printable(change.after))
        return outcomes

    def ignored(self, own: Edit) -> str | None:
        """How the running kernel departs from arguments that it was given."""
        try:
            return effects.missing(self.host, own.add) if own.add and self.name != xen.NAME else None
        except effects.Unknown:
            return None


def _printable(args: list[str]) -> str:
    return " ".join(args).encode("utf-8", "replace").decode() + "\n"


RESOURCE = Cmdline
