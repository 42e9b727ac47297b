# SPDX-License-Identifier: GPL-3.0-or-later
"""The one mechanism for changes: read, compare, record the old value, write, read back."""

from __future__ import annotations

import errno
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

from ..errors import EpycError, NotApplicable
from .record import Item, Ledger
from .run import Run

OK = "ok"
CHANGED = "changed"
PENDING_REBOOT = "pending_reboot"
NOT_APPLICABLE = "not_applicable"
# Not as wanted, and writing it again would not help.
DRIFT = "drift"
FAILED = "failed"


class Stage(IntEnum):
    """The order of applying; undoing runs backwards. Queued commands run between stages."""

    PACKAGES = 10
    FILES = 20
    BOOT_LOADER = 30
    UNITS = 40
    LIVE = 50
    GUESTS = 60


@dataclass
class Outcome:
    status: str = OK
    wanted: str = ""
    found: str = ""
    # Why it does not apply or waits, or the likely cause of a difference.
    detail: str = ""
    # Whether the host was changed, or would be. `verify` calls that drift.
    changed: bool = False
    # Names a part, where a resource reports on several.
    label: str = ""
    # The text before and after, where `found` and `wanted` only sum it up.
    diff: tuple[str, str] | None = None


class Resource:
    """One thing on the host, with every recorded item of its kind and name. No items means: undo it."""

    stage: ClassVar[Stage] = Stage.LIVE
    # Whether our units apply it again at boot.
    at_boot: ClassVar[bool] = False

    def __init__(self, run: Run, name: str, items: list[Item], ledger: Ledger) -> None:
        self.run = run
        self.host = run.host
        self.name = name
        self.items = items
        self.ledger = ledger

    def converge(self) -> list[Outcome]:
        """Bring the host to the items, or back to the ledger's originals; under `run.dry`, only say what would change.

        Raise EpycError to refuse, in the dry pass if it can be known by then, and NotApplicable where the host has
        no such thing. The ledger is dropped once an undo has returned.
        """
        raise NotImplementedError

    def stand_down(self) -> None:
        """At boot, in place of `converge`, when the layout is no longer the one planned for."""


class Cells(Resource):
    """A resource made of named values that are read and written one by one."""

    cause: ClassVar[str] = "another tool or an operator changed it"

    def wanted(self) -> dict[str, Any]:
        """Each cell's value, in the order of writing. Values must survive JSON."""
        raise NotImplementedError

    def read(self, cell: str) -> Any:
        """The value now. NotApplicable means that the cell is not there."""
        raise NotImplementedError

    def write(self, cell: str, value: Any) -> None:
        raise NotImplementedError

    def before_writing(self) -> None:
        """The moment to queue commands with `run.later`."""

    def show(self, values: dict[str, Any]) -> str:
        distinct = list(dict.fromkeys(map(str, values.values())))
        shown = ", ".join(distinct[:4]) + (", ..." if len(distinct) > 4 else "")
        return shown if len(values) < 2 else f"{shown} (in {len(values)} places)"

    def converge(self) -> list[Outcome]:
        wanted = self.wanted() if self.items else {}
        originals = self.ledger.setdefault("originals", {})
        target = {**{cell: value for cell, value in originals.items() if cell not in wanted}, **wanted}
        found = {}
        for cell in target:
            try:
                found[cell] = self.read(cell)
            except NotApplicable:
                if cell in wanted:
                    raise
        for cell in wanted:
            originals.setdefault(cell, found[cell])
        changes = {cell: target[cell] for cell in found if found[cell] != target[cell]}
        if changes and not self.run.dry:
            self.before_writing()
            self.run.save()
            self.write_all(changes)
        self.ledger["originals"] = {cell: originals[cell] for cell in wanted}
        return [self.outcome(wanted, found, changes)]

    def write_all(self, changes: dict[str, Any]) -> None:
        for cell, value in changes.items():
            try:
                self.write(cell, value)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.EBUSY, errno.ERANGE):
                    raise
                raise EpycError(f"the kernel refused {value!r} for {cell}: {error.strerror}") from error
            if (now := self.read(cell)) != value:
                raise EpycError(f"{cell} reads {self.show({cell: now})} after {self.show({cell: value})} was written")

    def outcome(self, wanted: dict[str, Any], found: dict[str, Any], changes: dict[str, Any]) -> Outcome:
        if not changes:
            return Outcome(OK, self.show(wanted), self.show(wanted))
        before = self.show({cell: found[cell] for cell in changes})
        return Outcome(CHANGED, self.show(changes), before, self.cause, changed=True)
