# SPDX-License-Identifier: GPL-3.0-or-later
"""A file of our own.

Item: `name` (the path), `content`, `mode`, and `then`, commands to run once it has been written or removed.
"""

from __future__ import annotations

from typing import Any

from .. import initramfs
from ..change.leftovers import is_ours
from ..change.resource import Cells, Outcome, Stage


class OwnFiles(Cells):
    """Cells that are paths. A value is None for no file, `{link}` for a dangling link, or `{content, mode}`."""

    def read(self, cell: str) -> dict[str, Any] | None:
        if self.host.is_dangling(cell):
            return {"link": self.host.readlink(cell)}
        self.host.require_regular(cell)
        content, stat = self.host.read(cell), self.host.stat(cell)
        return None if content is None or stat is None else {"content": content, "mode": stat.mode}

    def write(self, cell: str, value: dict[str, Any] | None) -> None:
        if value is None or self.host.is_dangling(cell):
            self.host.remove(cell)
        if value and "link" in value:
            self.host.symlink(cell, value["link"])
        elif value:
            self.run.write_file(cell, value["content"], value["mode"])

    def require_writable(self, cell: str) -> None:
        self.host.require_changeable(cell)

    def as_original(self, cell: str, found: Any) -> Any:
        """After a lost record, or in a folder that hosts share, the file that is there can be one of ours."""
        return None if is_ours(text_of(found)) else found

    def restored(self, cell: str, original: Any) -> Any:
        # Release 1.0.0 recorded such files as originals.
        return self.as_original(cell, original)


class File(OwnFiles):
    stage = Stage.FILES
    cause = "the file was edited or removed"

    def wanted(self) -> dict[str, Any]:
        item = self.items[-1]
        self.ledger["then"] = item.get("then", [])
        return {self.name: {"content": item["content"], "mode": item.get("mode", 0o644)}}

    def before_writing(self) -> None:
        renewals = [] if self.items else initramfs.renewals(self.host, self.name)
        for argv in [*self.ledger.get("then", []), *renewals]:
            self.run.later(argv)

    def converge(self) -> list[Outcome]:
        if not self.items and not self.run.dry:
            self.host.discard_scratch(self.name)
        return super().converge()

    def show(self, values: dict[str, Any]) -> str:
        value = next(iter(values.values()), None)
        if value and "link" in value:
            return f"a link to {value['link']}"
        return "absent" if value is None else f"{len(value['content'])} bytes, mode {value['mode']:04o}"

    def outcome(self, wanted: dict[str, Any], found: dict[str, Any], changes: dict[str, Any]) -> Outcome:
        outcome = super().outcome(wanted, found, changes)
        if changes:
            before, after = ("" if "\0" in (text := text_of(side[self.name])) else text for side in (found, changes))
            outcome.diff = (before, after) if before != after else None
        return outcome


def text_of(value: dict[str, Any] | None) -> str:
    return str(value.get("content", "")) if value else ""


RESOURCE = File
