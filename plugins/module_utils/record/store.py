# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's record: what is wanted of it, and how to put back what was there before."""

from __future__ import annotations

import json
import posixpath

from ..host import Host
from .formats import FORMAT, parse
from .model import Item, Ledger, RecordedSubject, key_of

FOLDER = "/var/lib/epyc"
PATH = f"{FOLDER}/record.json"


class Record:
    """Saved before each write that it describes, so that a killed run loses nothing."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._stored = host.read(PATH)
        data = {} if self._stored is None else parse(self._stored, PATH)
        self.wanted: dict[str, dict[str, RecordedSubject]] = data.get("wanted", {})
        self.ledgers: dict[str, Ledger] = data.get("ledgers", {})
        self.directories: list[str] = data.get("directories", [])
        self.todo: list[list[str]] = data.get("todo", [])

    def items_of(self, key: str) -> list[Item]:
        """What every role and subject wants of one resource."""
        subjects = (subject for role in self.wanted.values() for subject in role.values())
        return [item for subject in subjects for item in subject["items"] if key_of(item) == key]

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
        # Not sorted, since the order of values is the order of writing; not indented, which takes ten times as long.
        return json.dumps(data) + "\n"
