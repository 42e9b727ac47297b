# SPDX-License-Identifier: GPL-3.0-or-later
"""A file of our own."""

from __future__ import annotations

from typing import Literal, Optional, TypedDict

from .. import initramfs
from ..outcome import Outcome
from ..record.model import Item, Ledger
from ..record.own_files import is_ours
from .base import ItemT, LedgerT, Stage, ValueResource


class FileItem(Item):
    """Its name is the path."""

    kind: Literal["file"]
    content: str
    mode: int
    # Commands to run once it has been written or removed.
    then: list[list[str]]


class FileLedger(Ledger, total=False):
    then: list[list[str]]


class Content(TypedDict, total=False):
    """What is at a path: a file's `content` and `mode`, or the target of a dangling `link`."""

    content: str
    mode: int
    link: str


class OwnFiles(ValueResource[ItemT, LedgerT, Optional[Content]]):
    """Parts that are paths. The value None means that nothing is there."""

    at_boot = False

    def read(self, part: str) -> Content | None:
        if self.host.is_dangling(part):
            return {"link": self.host.readlink(part) or ""}
        self.host.require_regular(part)
        content, stat = self.host.read(part), self.host.stat(part)
        return None if content is None or stat is None else {"content": content, "mode": stat.mode}

    def write(self, part: str, value: Content | None) -> None:
        if value is None or self.host.is_dangling(part):
            self.host.remove(part)
        if value and "link" in value:
            self.host.symlink(part, value["link"])
        elif value:
            self.run.write_file(part, value["content"], value["mode"])

    def require_writable(self, part: str) -> None:
        self.host.require_changeable(part)

    def as_original(self, part: str, found: Content | None) -> Content | None:
        """After a lost record, or in a folder that hosts share, the file that is there can be one of ours."""
        return None if is_ours(text_of(found)) else found

    def restored(self, part: str, original: Content | None) -> Content | None:
        # Release 1.0.0 recorded such files as originals.
        return self.as_original(part, original)


class OneFile(OwnFiles[ItemT, LedgerT]):
    """The file at the resource's name."""

    stage = Stage.FILES
    cause = "the file was edited or removed"

    def converge(self) -> list[Outcome]:
        if not self.items and not self.run.dry:
            self.host.discard_scratch(self.name)
        return super().converge()

    def show(self, values: dict[str, Content | None]) -> str:
        value = next(iter(values.values()), None)
        if value and "link" in value:
            return f"a link to {value['link']}"
        return "absent" if value is None else f"{len(value['content'])} bytes, mode {value['mode']:04o}"

    def outcome(
        self, wanted: dict[str, Content | None], found: dict[str, Content | None], changes: dict[str, Content | None]
    ) -> Outcome:
        outcome = super().outcome(wanted, found, changes)
        if changes:
            before, after = ("" if "\0" in (text := text_of(side[self.name])) else text for side in (found, changes))
            outcome.diff = (before, after) if before != after else None
        return outcome


class File(OneFile[FileItem, FileLedger]):
    kind = "file"

    def wanted(self) -> dict[str, Content | None]:
        item = self.items[-1]
        self.ledger["then"] = item["then"]
        return {self.name: {"content": item["content"], "mode": item["mode"]}}

    def before_writing(self) -> None:
        renewals = [] if self.items else initramfs.renewals(self.host, self.name)
        for argv in [*self.ledger.get("then", []), *renewals]:
            self.run.later(argv)


def text_of(value: Content | None) -> str:
    return value.get("content", "") if value else ""
