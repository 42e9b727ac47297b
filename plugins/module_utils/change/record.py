# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's record: what is wanted of it, and how to put back what was there before."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable
from typing import Any, TypedDict

from ..errors import EpycError
from ..host import Host

FORMAT = 1
FOLDER = "/var/lib/epyc"
PATH = f"{FOLDER}/record.json"

# One thing to have on a host: `kind` picks the resource class, `name` the instance; the rest is the kind's own.
Item = dict[str, Any]
# A resource's own notes, above all the original values. `role` is the role that touched it last.
Ledger = dict[str, Any]


class _SinceRelease1(TypedDict, total=False):
    # For each of `layouts`, a checksum of its cores and CCXs. Release 1.0.0 stored none.
    cores: list[str]


class Subject(_SinceRelease1):
    """What one setting comes to on one host. It is replaced or undone as a whole."""

    items: list[Item]
    # The layouts that the items were planned for; empty where they suit any.
    layouts: list[str]
    # What the planner wants to see again, to keep the plan stable.
    memo: Any


def key_of(item: Item) -> str:
    return f"{item['kind']}:{item['name']}"


class Record:
    """Saved before each write that it describes, so that a killed run loses nothing."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._stored = host.read(PATH)
        data = {} if self._stored is None else _parse(self._stored)
        self.wanted: dict[str, dict[str, Subject]] = data.get("wanted", {})
        self.ledgers: dict[str, Ledger] = data.get("ledgers", {})
        self.directories: list[str] = data.get("directories", [])
        self.todo: list[list[str]] = data.get("todo", [])

    def is_empty(self) -> bool:
        return not (any(self.wanted.values()) or self.ledgers or self.todo)

    def is_saved(self) -> bool:
        return not self._host.exists(FOLDER) if self.is_empty() else self.text() == self._stored

    def save(self) -> None:
        missing = self._note_missing(FOLDER)
        text = self.text()
        if text != self._stored:
            for folder in missing:
                self._host.mkdir(folder)
            self._host.replace(PATH, text, 0o600)
            self._stored = text

    def make_parents(self, path: str) -> None:
        """Create the directories above `path`, to be removed again once they are empty."""
        missing = self._note_missing(posixpath.dirname(path))
        if missing:
            self.save()
        for folder in missing:
            self._host.mkdir(folder)

    def close(self) -> None:
        """Remove the directories that nothing needs any more, and the record itself once it holds nothing."""
        deepest_first = sorted(self.directories, reverse=True)
        self.directories = sorted(folder for folder in deepest_first if not self._host.rmdir(folder))
        if not self.is_empty():
            self.save()
        elif self._host.exists(FOLDER):
            self._host.remove(PATH)
            for folder in sorted({FOLDER, *self.directories}, reverse=True):
                self._host.rmdir(folder)
            self._stored = None

    def _note_missing(self, folder: str) -> list[str]:
        missing: list[str] = []
        while folder != "/" and not self._host.is_dir(folder):
            missing.insert(0, folder)
            folder = posixpath.dirname(folder)
        self.directories = sorted({*self.directories, *missing})
        return missing

    def text(self) -> str:
        data = {
            "format": FORMAT,
            "wanted": {role: subjects for role, subjects in self.wanted.items() if subjects},
            "ledgers": self.ledgers,
            "directories": self.directories,
            "todo": self.todo,
        }
        # Not sorted, since the order of cells is the order of writing; not indented, which takes ten times as long.
        return json.dumps(data) + "\n"


def _parse(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(str(error)) from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged("it has no format number")
    if version > FORMAT:
        raise EpycError(
            f"{PATH} has format {version}, and this release reads up to {FORMAT}. "
            "It is left as it is: use the newer release of ccx.epyc that wrote it."
        )
    for section, is_whole in _SECTIONS.items():
        if not is_whole(data.get(section)):
            raise _damaged(f"its section {section!r} is missing or malformed")
    return dict(data)


def _damaged(cause: str) -> EpycError:
    return EpycError(
        f"{PATH} is damaged ({cause}). It is left as it is: restore it from a backup, "
        "or move it away and run site, which recognises our own files but not the other original values."
    )


def _list_of(value: object, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(check, value))


def _dict_of(value: object, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, dict) and all(map(check, value.values()))


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_item(value: object) -> bool:
    return isinstance(value, dict) and _is_text(value.get("kind")) and _is_text(value.get("name"))


def _is_subject(value: object) -> bool:
    return (
        isinstance(value, dict)
        and _list_of(value.get("items"), _is_item)
        and _list_of(value.get("layouts"), _is_text)
        and _list_of(value.get("cores", []), _is_text)
        and "memo" in value
    )


def _is_ledger(value: object) -> bool:
    return isinstance(value, dict) and _is_text(value.get("role")) and isinstance(value.get("originals", {}), dict)


_SECTIONS: dict[str, Callable[[object], bool]] = {
    "wanted": lambda value: _dict_of(value, lambda subjects: _dict_of(subjects, _is_subject)),
    "ledgers": lambda value: _dict_of(value, _is_ledger),
    "directories": lambda value: _list_of(value, _is_text),
    "todo": lambda value: _list_of(value, lambda argv: bool(argv) and _list_of(argv, _is_text)),
}
