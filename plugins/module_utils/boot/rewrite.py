# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts our arguments into shared files, and takes them out again.

Each run starts from a file as it would be without us. While the file is as we wrote it, that is the recorded
original, byte for byte. Once someone else has edited it, it is their version with our marks undone.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence

from . import line, precedence
from .line import Edit
from .loader import Line, Loader, Update
from .sources import ShellVariable, Source
from .stored import FileNote, Marks, Notes, Removed

Read = Callable[[str], "str | None"]


def apply(source: Source, text: str, edit: Edit, last_cpu: int | None) -> tuple[str, Marks]:
    words = line.for_kernel(source.words(text))
    edit = precedence.with_spellings(words, edit, last_cpu)
    unwanted = [index for index, word in enumerate(words) if line.matches(word, edit.remove)]
    for index in reversed(unwanted):
        text = source.delete(text, index)
    added = list(precedence.still_needed(words, edit, last_cpu).add) if source.takes_ours else []
    if added:
        text = source.insert(text, len(line.for_kernel(source.words(text))), added)
    removed = [Removed(arg=words[index], position=index, after=words[index - 1] if index else "") for index in unwanted]
    return text, Marks(took_ours=source.takes_ours, added=added, removed=removed)


def undo(source: Source, text: str, marks: Marks) -> str:
    for arg in map(line.plain, reversed(marks["added"])):
        found = [index for index, word in enumerate(line.for_kernel(source.words(text))) if line.plain(word) == arg]
        if found:
            text = source.delete(text, found[-1])
    back_already = source.words(text)
    for removed in marks["removed"]:
        position, anchor, arg = removed["position"], removed["after"], removed["arg"]
        if arg not in line.for_kernel(back_already):
            words = line.for_kernel(source.words(text))
            places = [index + 1 for index, word in enumerate(words) if word == anchor] or [min(position, len(words))]
            text = source.insert(text, min(places, key=lambda place: abs(place - position)), [arg])
    return text


def either(old: Marks | None, new: Marks) -> Marks:
    """The marks to undo in a source that may hold the old or the new."""
    if old is None:
        return new
    removed = old["removed"] + [one for one in new["removed"] if one not in old["removed"]]
    return Marks(
        took_ours=new["took_ours"],
        added=old["added"] + [arg for arg in new["added"] if arg not in old["added"]],
        removed=sorted(removed, key=lambda one: (one["position"], one["after"], one["arg"])),
    )


class SharedFileLoader(Loader):
    """A loader whose line lives in files that other tools and people edit too."""

    # The file that new kernels' entries are copied from, our arguments included.
    template = ""

    def sources(self) -> list[Source]:
        """In the order of writing."""
        raise NotImplementedError

    def idle_sources(self) -> list[Source]:
        """Places that no boot reads at present. One that we have edited is still looked after."""
        return []

    def lines_from(self, read: Read) -> list[Line]:
        raise NotImplementedError

    def seed(self, without_ours: Read) -> str:
        """What to start from where a source's file does not exist."""
        return ""

    def lines(self) -> list[Line]:
        return self.lines_from(self.host.read)

    def update_for(self, edit: Edit, notes: Notes) -> Update:
        by_path: dict[str, list[Source]] = {}
        for source in [*self.sources(), *(idle for idle in self.idle_sources() if idle.path in notes)]:
            by_path.setdefault(source.path, []).append(source)
        originals = {path: self._without_ours(sources, notes) for path, sources in by_path.items()}
        update = Update([])
        for path, sources in by_path.items():
            old, current = notes.get(path), self.host.read(path)
            note = FileNote(original=originals[path], written=[], marks={})
            text = originals[path]
            if text is None and edit != Edit():
                text = note["seed"] = (old and old.get("seed")) or self.seed(originals.get)
            for source in sources if text is not None else ():
                text, note["marks"][source.variable] = apply(source, text or "", edit, self.last_cpu)
            if current and text and edit != Edit() and _is_as_good(sources, current, text, self.last_cpu):
                text = current
            update.files[path], update.notes[path] = text, {**note, "written": [_digest(text)]}
            marks = {
                source.variable: either(self._marks(source, notes), note["marks"][source.variable])
                for source in sources
                if source.variable in note["marks"]
            }
            update.interim_notes[path] = {**note, "marks": marks, "written": [_digest(current), _digest(text)]}
        update.lines = self.lines_from(
            lambda path: update.files[path] if path in update.files else self.host.read(path)
        )
        return update

    def _marks(self, source: Source, notes: Notes) -> Marks | None:
        """A new kernel's entry is a copy of another place, our arguments included. So is whatever grubby spells out."""
        own = notes[source.path]["marks"].get(source.variable) if source.path in notes else None
        if own and (own["took_ours"] == source.takes_ours or isinstance(source, ShellVariable)):
            return own
        models = [marks for note in notes.values() for marks in note["marks"].values() if marks["took_ours"]]
        in_template = notes[self.template]["marks"].get("") if self.template in notes else None
        model = in_template or (models[-1] if models else None)
        return model if source.takes_ours else None

    def _without_ours(self, sources: Sequence[Source], notes: Notes) -> str | None:
        text, note = self.host.read(sources[0].path), notes.get(sources[0].path)
        if note and (_digest(text) in note["written"] or text == note["original"]):
            return note["original"]
        for source in reversed(sources):
            if text is not None and (marks := self._marks(source, notes)):
                text = undo(source, text, marks)
        return text


def _is_as_good(sources: Sequence[Source], current: str, planned: str, last: int | None) -> bool:
    """Whether someone has only put arguments after ours, which is no reason to write the file again."""
    now, then = ([word for source in sources for word in source.words(text)] for text in (current, planned))
    return sorted(now) == sorted(then) and all(
        precedence.meaning(now, name, last) == precedence.meaning(then, name, last)
        for name in set(map(line.label, now))
    )


def _digest(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()
