# SPDX-License-Identifier: GPL-3.0-or-later
"""A BMC's attribute registry: the values that each attribute takes, and which attributes lock which."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from .redfish import lookup

_CONDITIONS = {
    "EQU": operator.eq,
    "NEQ": operator.ne,
    "GTR": operator.gt,
    "GEQ": operator.ge,
    "LSS": operator.lt,
    "LEQ": operator.le,
}


class Effect(NamedTuple):
    """What the values of `causes` do to an attribute."""

    causes: list[str]
    # ReadOnly, GrayOut, Hidden or CurrentValue.
    property: str
    value: Any


class Registry:
    def __init__(self, body: Mapping[str, Any]) -> None:
        entries = lookup(body, "RegistryEntries", "Attributes", kind=list)
        self._entries = {lookup(entry, "AttributeName"): entry for entry in entries if isinstance(entry, dict)}
        self._dependencies: dict[str, list[dict[str, Any]]] = {}
        for entry in lookup(body, "RegistryEntries", "Dependencies", kind=list):
            dependency = lookup(entry, "Dependency", kind=dict)
            self._dependencies.setdefault(lookup(dependency, "MapToAttribute"), []).append(dependency)

    @property
    def is_empty(self) -> bool:
        return not self._entries

    @property
    def has_dependencies(self) -> bool:
        return bool(self._dependencies)

    def values(self, name: str) -> list[str]:
        """Empty where the registry does not list them."""
        return [
            word for value in lookup(self._entries, name, "Value", kind=list) if (word := lookup(value, "ValueName"))
        ]

    def bounds(self, name: str) -> tuple[int, int] | None:
        low, high = (self._entries.get(name, {}).get(key) for key in ("LowerBound", "UpperBound"))
        return (low, high) if isinstance(low, int) and isinstance(high, int) and low < high else None

    def is_read_only(self, name: str) -> bool:
        """As things stand now: Dell's flag follows the system profile in force."""
        return any(lookup(self._entries, name, flag, kind=bool) for flag in ("ReadOnly", "Immutable"))

    def effects(self, name: str, values: Mapping[str, Any]) -> list[Effect]:
        """What the other attributes do to this one while they have these values."""
        return [
            Effect(causes, lookup(dependency, "MapToProperty"), dependency.get("MapToValue"))
            for dependency in self._dependencies.get(name, [])
            if (causes := _causes(lookup(dependency, "MapFrom", kind=list), values))
        ]


def _causes(terms: list[Any], values: Mapping[str, Any]) -> list[str]:
    """The attributes that make a condition true; none if it is false. Terms combine from left to right."""
    holds, causes = False, []
    for position, term in enumerate(terms):
        name, is_met = lookup(term, "MapFromAttribute"), _is_met(term, values)
        holds = (holds and is_met) if position and lookup(term, "MapTerms") == "AND" else (holds or is_met)
        causes += [name] if is_met else []
    return list(dict.fromkeys(causes)) if holds else []


def _is_met(term: Any, values: Mapping[str, Any]) -> bool:
    name, compare = lookup(term, "MapFromAttribute"), _CONDITIONS.get(lookup(term, "MapFromCondition"))
    if compare is None or name not in values or lookup(term, "MapFromProperty") != "CurrentValue":
        return False
    sides = str(values[name]), str(term.get("MapFromValue"))
    return bool(compare(*map(int, sides)) if all(side.isdecimal() for side in sides) else compare(*sides))
