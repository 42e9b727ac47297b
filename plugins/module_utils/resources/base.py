# SPDX-License-Identifier: GPL-3.0-or-later
"""The one mechanism for changes: read, compare, record the old value, write, read back."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any, ClassVar, Generic, TypeVar, cast

from ..errors import NotApplicable, Rejected
from ..outcome import CHANGED, OK, Outcome
from ..record.model import Item, Ledger
from .run import Run

ItemT = TypeVar("ItemT", bound=Item)
LedgerT = TypeVar("LedgerT", bound=Ledger)
ValueT = TypeVar("ValueT")


class Stage(IntEnum):
    """The order of applying; undoing runs backwards. Queued commands run between stages."""

    PACKAGES = 10
    FILES = 20
    BOOT_LOADER = 30
    UNITS = 40
    LIVE = 50
    GUESTS = 60


class Resource(Generic[ItemT, LedgerT]):
    """One thing on the host, with every recorded item of its kind and name. No items means: undo it."""

    # The `kind` of its items.
    kind: ClassVar[str]
    stage: ClassVar[Stage] = Stage.LIVE
    # Whether our units apply it again at boot.
    at_boot: ClassVar[bool] = False
    # Whether changing it can change what later roles find, as installing or stopping a service can.
    affects_others: ClassVar[bool] = False
    # Whether every run looks at it, whichever role wants it.
    in_every_run: ClassVar[bool] = False

    def __init__(self, run: Run, name: str, items: list[ItemT], ledger: LedgerT) -> None:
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


class ValueResource(Resource[ItemT, LedgerT], Generic[ItemT, LedgerT, ValueT]):
    """A resource made of named parts, such as files, whose values are read and written one by one."""

    at_boot = True
    cause: ClassVar[str] = "another tool or an operator changed it"

    def __init__(self, run: Run, name: str, items: list[ItemT], ledger: LedgerT) -> None:
        super().__init__(run, name, items, ledger)
        # The parts that are going back to their originals, and why some of those cannot.
        self._returning: list[str] = []
        self._causes: list[str] = []

    @property
    def originals(self) -> dict[str, ValueT]:
        """Each part's value from before our first write. They are kept in the ledger."""
        found: dict[str, ValueT] = cast(dict[str, Any], self.ledger).setdefault("originals", {})
        return found

    def wanted(self) -> dict[str, ValueT]:
        """Each part's value, in the order of writing. Values must survive JSON."""
        raise NotImplementedError

    def read(self, part: str) -> ValueT:
        """The value now. NotApplicable means that the part is not there."""
        raise NotImplementedError

    def write(self, part: str, value: ValueT) -> None:
        raise NotImplementedError

    def require_writable(self, part: str) -> None:
        """Refuse, in the dry pass too, a write that is bound to fail."""

    def as_original(self, part: str, found: ValueT) -> ValueT:
        """What to record of the value that is found before the first write."""
        return found

    def restored(self, part: str, original: ValueT) -> ValueT:
        """What to write for an original on the host as it is today. Rejected means that it has lost its meaning."""
        return original

    def before_writing(self) -> None:
        """The moment to queue commands with `run.later`."""

    def label(self, part: str) -> str:
        """What to show before a part's value, where the resource's name does not tell which it is."""
        return ""

    def show(self, values: dict[str, ValueT]) -> str:
        distinct = list(dict.fromkeys(f"{self.label(part)} {value}".lstrip() for part, value in values.items()))
        if any(map(self.label, values)):
            return ", ".join(distinct)
        shown = ", ".join(distinct[:4]) + (", ..." if len(distinct) > 4 else "")
        return shown if len(values) < 2 else f"{shown} (in {len(values)} places)"

    def converge(self) -> list[Outcome]:
        wanted = self.wanted() if self.items else {}
        originals = self.originals
        self._returning, self._causes = [part for part in originals if part not in wanted], []
        found: dict[str, ValueT] = {}
        changes: dict[str, ValueT] = {}

        def compare(part: str) -> None:
            found[part] = self.read(part)
            target = wanted[part] if part in wanted else self.restored(part, originals[part])
            if found[part] != target:
                self.require_writable(part)
                changes[part] = target

        for part in self._returning:
            with suppress(NotApplicable), self._leaving_if_rejected(part):
                compare(part)
        for part in wanted:
            compare(part)
        originals.update({part: self.as_original(part, found[part]) for part in wanted if part not in originals})
        if changes and not self.run.dry:
            self.before_writing()
            self.run.save()
            self.write_all(changes)
        for part in self._returning:
            del originals[part]
        if causes := list(dict.fromkeys(self._causes)):
            self.run.left.append("; ".join(causes[:2]) + (f"; and {len(causes) - 2} more" if causes[2:] else ""))
        return [self.outcome(wanted, found, changes)]

    def write_all(self, changes: dict[str, ValueT]) -> None:
        for part, value in changes.items():
            with self._leaving_if_rejected(part):
                self._write_and_read_back(part, value)

    def _write_and_read_back(self, part: str, value: ValueT) -> None:
        try:
            self.write(part, value)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EBUSY, errno.ERANGE, errno.EOVERFLOW, errno.ENOTSUP):
                raise
            raise Rejected(f"the kernel refused {value!r} for {part}: {error.strerror}") from error
        if (now := self.read(part)) != value:
            raise Rejected(f"{part} reads {self.show({part: now})} after {self.show({part: value})} was written")

    @contextmanager
    def _leaving_if_rejected(self, part: str) -> Iterator[None]:
        try:
            yield
        except Rejected as cause:
            if part not in self._returning:
                raise
            self._causes.append(str(cause))

    def outcome(self, wanted: dict[str, ValueT], found: dict[str, ValueT], changes: dict[str, ValueT]) -> Outcome:
        if not changes:
            return Outcome(OK, self.show(wanted), self.show(wanted))
        before = self.show({part: found[part] for part in changes})
        return Outcome(CHANGED, self.show(changes), before, self.cause, changed=True)
