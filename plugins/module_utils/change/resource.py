# SPDX-License-Identifier: GPL-3.0-or-later
"""The one mechanism for changes: read, compare, record the old value, write, read back."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

from ..errors import NotApplicable, Rejected
from .record import Item, Ledger
from .run import Run

OK = "ok"
CHANGED = "changed"
PENDING_REBOOT = "pending_reboot"
NOT_APPLICABLE = "not_applicable"
# Not as wanted, and writing it again would not help.
DRIFT = "drift"
FAILED = "failed"

# An outcome's `code`, for programs: its `detail` is for people.
DENIED = "denied"  # it takes root
NEEDS_RESTART = "needs_restart"  # a guest runs without its tuning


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
    code: str = ""


class Resource:
    """One thing on the host, with every recorded item of its kind and name. No items means: undo it."""

    stage: ClassVar[Stage] = Stage.LIVE
    # Whether our units apply it again at boot.
    at_boot: ClassVar[bool] = False
    # Whether changing it can change what later roles find, as installing or stopping a service can.
    affects_others: ClassVar[bool] = False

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

    def __init__(self, run: Run, name: str, items: list[Item], ledger: Ledger) -> None:
        super().__init__(run, name, items, ledger)
        # The cells that are going back to their originals, and why some of those cannot.
        self._returning: list[str] = []
        self._causes: list[str] = []

    def wanted(self) -> dict[str, Any]:
        """Each cell's value, in the order of writing. Values must survive JSON."""
        raise NotImplementedError

    def read(self, cell: str) -> Any:
        """The value now. NotApplicable means that the cell is not there."""
        raise NotImplementedError

    def write(self, cell: str, value: Any) -> None:
        raise NotImplementedError

    def require_writable(self, cell: str) -> None:
        """Refuse, in the dry pass too, a write that is bound to fail."""

    def as_original(self, cell: str, found: Any) -> Any:
        """What to record of the value that is found before the first write."""
        return found

    def restored(self, cell: str, original: Any) -> Any:
        """What to write for an original on the host as it is today. Rejected means that it has lost its meaning."""
        return original

    def before_writing(self) -> None:
        """The moment to queue commands with `run.later`."""

    def show(self, values: dict[str, Any]) -> str:
        distinct = list(dict.fromkeys(map(str, values.values())))
        shown = ", ".join(distinct[:4]) + (", ..." if len(distinct) > 4 else "")
        return shown if len(values) < 2 else f"{shown} (in {len(values)} places)"

    def converge(self) -> list[Outcome]:
        wanted = self.wanted() if self.items else {}
        originals = self.ledger.setdefault("originals", {})
        self._returning, self._causes = [cell for cell in originals if cell not in wanted], []
        found, changes = {}, {}

        def compare(cell: str) -> None:
            found[cell] = self.read(cell)
            target = wanted[cell] if cell in wanted else self.restored(cell, originals[cell])
            if found[cell] != target:
                self.require_writable(cell)
                changes[cell] = target

        for cell in self._returning:
            with suppress(NotApplicable), self._leaving_if_rejected(cell):
                compare(cell)
        for cell in wanted:
            compare(cell)
        originals.update({cell: self.as_original(cell, found[cell]) for cell in wanted if cell not in originals})
        if changes and not self.run.dry:
            self.before_writing()
            self.run.save()
            self.write_all(changes)
        self.ledger["originals"] = {cell: originals[cell] for cell in wanted}
        if causes := list(dict.fromkeys(self._causes)):
            self.run.left.append("; ".join(causes[:2]) + (f"; and {len(causes) - 2} more" if causes[2:] else ""))
        return [self.outcome(wanted, found, changes)]

    def write_all(self, changes: dict[str, Any]) -> None:
        for cell, value in changes.items():
            with self._leaving_if_rejected(cell):
                self._write_and_read_back(cell, value)

    def _write_and_read_back(self, cell: str, value: Any) -> None:
        try:
            self.write(cell, value)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EBUSY, errno.ERANGE, errno.EOVERFLOW, errno.ENOTSUP):
                raise
            raise Rejected(f"the kernel refused {value!r} for {cell}: {error.strerror}") from error
        if (now := self.read(cell)) != value:
            raise Rejected(f"{cell} reads {self.show({cell: now})} after {self.show({cell: value})} was written")

    @contextmanager
    def _leaving_if_rejected(self, cell: str) -> Iterator[None]:
        try:
            yield
        except Rejected as cause:
            if cell not in self._returning:
                raise
            self._causes.append(str(cause))

    def outcome(self, wanted: dict[str, Any], found: dict[str, Any], changes: dict[str, Any]) -> Outcome:
        if not changes:
            return Outcome(OK, self.show(wanted), self.show(wanted))
        before = self.show({cell: found[cell] for cell in changes})
        return Outcome(CHANGED, self.show(changes), before, self.cause, changed=True)
