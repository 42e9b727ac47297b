# SPDX-License-Identifier: GPL-3.0-or-later
"""The condition (`MapFrom`) of a dependency in an attribute registry.

The schema says that `MapTerms` combine from left to right, but not which term carries one. Vendors differ:

    HPE         A, B:AND            on the later term
    Lenovo      A:AND, B            on the earlier term
    Dell        A, B                none, and means OR
    Supermicro  A, B, C:"AND,OR"    as HPE, and several in postfix order for A OR (B AND C)
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from .redfish import lookup

_COMPARISONS = {
    "EQU": operator.eq,
    "NEQ": operator.ne,
    "GTR": operator.gt,
    "GEQ": operator.ge,
    "LSS": operator.lt,
    "LEQ": operator.le,
}


def causes(terms: list[Any], values: Mapping[str, Any]) -> list[str]:
    """The attributes that make a condition true; none if it is false."""
    # Each operand is the list of attributes that make it true.
    operands: list[list[str]] = []
    for term, operators in zip(terms, _operators(terms), strict=True):
        operands.append([lookup(term, "MapFromAttribute")] if _is_met(term, values) else [])
        for word in operators[: len(operands) - 1]:
            right, left = operands.pop(), operands.pop()
            operands.append([] if word == "AND" and not (left and right) else left + right)
    return list(dict.fromkeys(name for operand in operands for name in operand))


def _operators(terms: list[Any]) -> list[list[str]]:
    """Those that follow each term in postfix order."""
    words = [lookup(term, "MapTerms") for term in terms]
    if any("," in word for word in words):
        return [word.split(",") if word else [] for word in words]
    if words and words[0] and not words[-1]:
        words = ["", *words[:-1]]
    return [[word or "OR"] for word in words]


def _is_met(term: Any, values: Mapping[str, Any]) -> bool:
    name, compare = lookup(term, "MapFromAttribute"), _COMPARISONS.get(lookup(term, "MapFromCondition"))
    if compare is None or name not in values or lookup(term, "MapFromProperty") != "CurrentValue":
        return False
    sides = str(values[name]), str(term.get("MapFromValue"))
    return bool(compare(*map(int, sides)) if all(side.isdecimal() for side in sides) else compare(*sides))
