# SPDX-License-Identifier: GPL-3.0-or-later
"""A file of our own.

Item: `name` (the path), `content`, `mode`, and `then`, commands to run once it has been written or removed.
"""

from __future__ import annotations

from typing import Any

from ..change.resource import Cells, Outcome, Stage


class File(Cells):
    stage = Stage.FILES
    cause = "the file was edited or removed"

    def wanted(self) -> dict[str, Any]:
        item = self.items[-1]
        self.ledger["then"] = item.get("then", [])
        return {self.name: {"content": item["content"], "mode": item.get("mode", 0o644)}}

    def read(self, cell: str) -> dict[str, Any] | None:
        content, stat = self.host.read(cell), self.host.stat(cell)
        return None if content is None or stat is None else {"content": content, "mode": stat.mode}

    def write(self, cell: str, value: dict[str, Any] | None) -> None:
        if value is None:
            self.host.remove(cell)
        else:
            self.run.write_file(cell, value["content"], value["mode"])

    def before_writing(self) -> None:
        for argv in self.ledger.get("then", []):
            self.run.later(argv)

    def converge(self) -> list[Outcome]:
        if not self.items and not self.run.dry:
            self.host.discard_scratch(self.name)
        return super().converge()

    def show(self, values: dict[str, Any]) -> str:
        value = next(iter(values.values()), None)
        return "absent" if value is None else f"{len(value['content'])} bytes, mode {value['mode']:04o}"

    def outcome(self, wanted: dict[str, Any], found: dict[str, Any], changes: dict[str, Any]) -> Outcome:
        outcome = super().outcome(wanted, found, changes)
        if changes:
            before, after = (_printable(side[self.name]) for side in (found, changes))
            outcome.diff = (before, after) if before != after else None
        return outcome


def _printable(value: dict[str, Any] | None) -> str:
    content: str = value["content"] if value else ""
    return "" if "\0" in content else content.encode("utf-8", "replace").decode()


RESOURCE = File
