# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells a misspelt setting from a site's own variable that shares our prefix."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from .catalog import CATALOG, OTHER_NAMES
from .setting import PREFIX

# What people write from memory, too far from the name for a count of edits.
_SYNONYMS = {
    "transparenthugepage": "thp",
    "transparenthugepages": "thp",
    "kernelarguments": "kernel_args",
    "kernelparams": "kernel_args",
    "reservedcpus": "reserved",
    "reservedcores": "reserved",
    "zonereclaimmode": "zone_reclaim",
    "idlestates": "idle_states_disabled",
}
# In an inventory these can well be a site's own. Given with -e they are meant to narrow a run, and would not.
_NARROWING = {
    "hosts": re.compile("limit|(target|group|node|hostname|server)s?"),
    "revert_roles": re.compile("(role|tag)s?|only|revert(only|tags?)?"),
}


class UnknownVariable(NamedTuple):
    """A variable that looks like ours and is no setting."""

    variable: str
    # The setting that it is surely meant to be, if any.
    meant: str | None

    def describe(self) -> str:
        guess = self.meant or next(iter(get_close_matches(self.variable.partition("_")[2], CATALOG, 1, 0.7)), None)
        hint = f"; did you mean {PREFIX}{guess}?" if guess else "."
        return f"{self.variable} is not a setting{hint} If it is your own, list it in {PREFIX}own_variables."


def unknown_variables(
    variables: Iterable[object], own: Sequence[str], extra_vars: Collection[str]
) -> Iterator[UnknownVariable]:
    """`own` has the names and patterns of the site's variables, and `extra_vars` the names that came with -e."""
    known = {PREFIX + name for name in (*CATALOG, *OTHER_NAMES)}
    for variable in (name for name in variables if isinstance(name, str) and name not in known):
        prefix, _, name = variable.partition("_")
        if prefix.lower() == PREFIX[:-1] and name:
            meant = _meant(name, variable in extra_vars)
        elif name in CATALOG and _distance(prefix.lower(), PREFIX[:-1]) == 1:
            meant = name if variable in extra_vars else None
        else:
            continue
        if not any(fnmatchcase(variable, pattern) for pattern in own):
            yield UnknownVariable(variable, meant)


def _meant(name: str, is_extra_var: bool) -> str | None:
    word = _squeeze(name)
    distance, closest = min((_distance(word, _squeeze(known)), known) for known in CATALOG)
    guesses = [
        *([_SYNONYMS[word]] if word in _SYNONYMS else []),
        *([closest] if distance <= (2 if len(closest) >= 9 else 1) else []),
        *(known for known in CATALOG if _stems(known) == _stems(name)),
        *(known for known, words in _NARROWING.items() if is_extra_var and words.fullmatch(word)),
    ]
    return next(iter(guesses), None)


def _squeeze(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _stems(name: str) -> list[str]:
    """Alike for `numa_balance` and `numa_balancing`, and for the same words in another order."""
    return sorted(re.sub("(ing|e?[ds]|e)$", "", word) for word in name.lower().split("_"))


def _distance(one: str, other: str, budget: int = 3) -> int:
    """Insertions, deletions, replacements and swaps of neighbours, counted up to `budget`."""
    if one == other or not budget:
        return 0
    if abs(len(one) - len(other)) >= budget:
        return budget
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    edits = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        edits.append((one[2:], other[2:]))
    return 1 + min(_distance(left, right, budget - 1) for left, right in edits)
