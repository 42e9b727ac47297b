# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries a change of a loader's source files over to the words of an entry that was generated from them.

An entry holds more than we can work out from those files: arguments set under a condition, and the generator's own.
"""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from . import line
from .line import Edit
from .loader import Entry, Line


def edited(entry: Entry, now: Line, goal: Line, old: Edit, new: Edit, *, as_written: bool = False) -> list[str]:
    """The entry's arguments once the sources have gone from `now` to `goal`, and our edit from `old` to `new`.

    What the sources have and the entry lacks comes in with `goal`, unless that is uncertain.
    """
    present = set(map(line.plain, entry.args))
    before = [arg for arg in now.args if line.plain(arg) in present]
    after = [
        arg for arg in goal.args if not goal.is_uncertain or arg in before or arg not in now.args or arg in new.add
    ]
    words = entry.written if as_written and entry.written is not None else entry.args
    if words == before:
        return after
    head = line.for_kernel(words)
    unwanted = [arg for arg in head if arg not in after and (arg in old.add or line.matches(arg, new.remove))]
    # Ours can be in the entry before they are in the sources, where a run was cut short.
    result = _without(words, [*unwanted, *(arg for arg in new.add if arg not in before)])
    steps = [step for step in SequenceMatcher(None, before, after, autojunk=False).get_opcodes() if step[0] != "equal"]
    result = _without(result, [arg for _, i, j, _, _ in steps for arg in before[i:j] if arg not in unwanted])
    for _, _, _, start, end in steps:
        place = _last(result, after[end]) if after[end:] else None
        place = len(line.for_kernel(result)) if place is None else place
        result[place:place] = after[start:end]
    return result


def _without(words: Sequence[str], args: Sequence[str]) -> list[str]:
    """One copy of each goes, the last: ours come after other people's."""
    kept = list(words)
    for arg in args:
        if (place := _last(kept, arg)) is not None:
            del kept[place]
    return kept


def _last(words: Sequence[str], arg: str) -> int | None:
    return max((index for index, word in enumerate(words) if line.plain(word) == line.plain(arg)), default=None)
