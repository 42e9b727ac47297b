# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells a misspelt setting from a site's own variable that shares our prefix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...module_utils.errors import EpycError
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


def refuse_misspelt(variables: Iterable[str], only: Sequence[str] | None = None) -> None:
    """With `only`, other settings' misspellings pass."""
    for variable in variables:
        if not isinstance(variable, str) or variable[: len(PREFIX)].lower() != PREFIX:
            continue
        name = variable.removeprefix(PREFIX)
        if name in CATALOG or name in OTHER_NAMES:
            continue
        word = _squeeze(variable[len(PREFIX) :])
        distance, meant = min((_distance(word, _squeeze(known)), known) for known in CATALOG)
        if word in _SYNONYMS:
            distance, meant = 0, _SYNONYMS[word]
        if distance <= (2 if len(meant) >= 9 else 1) and (only is None or meant in only):
            raise EpycError(
                f"{variable} is not a setting; did you mean {PREFIX}{meant}? "
                "If the variable is your own, give it a name less like ours."
            )


def _squeeze(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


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
