# SPDX-License-Identifier: GPL-3.0-or-later
"""A BMC's attribute registry: the values that each attribute takes, and which attributes lock which."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .conditions import causes
from .redfish import Bmc, HttpError, Unauthorized, lookup, members, resource_id

# BMCs list a few dozen.
_MAX_REGISTRIES = 100


class Effect(NamedTuple):
    """What the values of `causes` do to an attribute."""

    causes: list[str]
    # ReadOnly, GrayOut, Hidden or CurrentValue.
    property: str
    value: Any


class Registry:
    def __init__(self, body: Mapping[str, Any], current: Mapping[str, Any]) -> None:
        """`current` has the values in force, which show how this BIOS spells an enumerated value."""
        self._current = current
        entries = lookup(body, "RegistryEntries", "Attributes", kind=list)
        self._entries = {lookup(entry, "AttributeName"): entry for entry in entries if isinstance(entry, dict)}
        self._dependencies: dict[str, list[dict[str, Any]]] = {}
        for entry in lookup(body, "RegistryEntries", "Dependencies", kind=list):
            dependency = lookup(entry, "Dependency", kind=dict)
            self._dependencies.setdefault(lookup(dependency, "MapToAttribute"), []).append(dependency)
        self._mostly_display_names = sum(map(self._display_name_evidence, self._entries)) > 0

    @property
    def is_empty(self) -> bool:
        return not self._entries

    @property
    def has_dependencies(self) -> bool:
        return bool(self._dependencies)

    def values(self, name: str) -> list[str]:
        """Empty where the registry does not list them. Supermicro's BIOS goes by their display names."""
        evidence = self._display_name_evidence(name)
        by_display_name = evidence > 0 if evidence else self._mostly_display_names
        return self._listed(name, "ValueDisplayName" if by_display_name else "ValueName")

    def bounds(self, name: str) -> tuple[int, int] | None:
        low, high = (self._entries.get(name, {}).get(key) for key in ("LowerBound", "UpperBound"))
        return (low, high) if isinstance(low, int) and isinstance(high, int) and low < high else None

    def is_read_only(self, name: str) -> bool:
        """As things stand now: Dell's flag follows the system profile in force."""
        return any(lookup(self._entries, name, flag, kind=bool) for flag in ("ReadOnly", "Immutable"))

    def effects(self, name: str, values: Mapping[str, Any]) -> list[Effect]:
        """What the other attributes do to this one while they have these values."""
        return [
            Effect(found, lookup(dependency, "MapToProperty"), dependency.get("MapToValue"))
            for dependency in self._dependencies.get(name, [])
            if (found := causes(lookup(dependency, "MapFrom", kind=list), values))
        ]

    def _listed(self, name: str, key: str) -> list[str]:
        return [word for value in lookup(self._entries, name, "Value", kind=list) if (word := lookup(value, key))]

    def _display_name_evidence(self, name: str) -> int:
        """1 if the value in force is only a display name, -1 if it is only a value's name, and else 0."""
        value = self._current.get(name)
        return (value in self._listed(name, "ValueDisplayName")) - (value in self._listed(name, "ValueName"))


def find_registry(bmc: Bmc, listing_path: str, name: str, current: Mapping[str, Any]) -> Registry:
    """The registry that `Bios` calls `name`; an empty one where the BMC has none."""
    for file in _registry_files(bmc, listing_path, name) if name else []:
        places = lookup(file, "Location", kind=list)
        english_first = sorted(places, key=lambda place: not lookup(place, "Language").startswith("en"))
        found = bmc.find(next(filter(None, (lookup(place, "Uri") for place in english_first)), ""))
        if found and not (registry := Registry(found.body, current)).is_empty:
            return registry
    return Registry({}, current)


def _registry_files(bmc: Bmc, listing_path: str, name: str) -> Iterator[dict[str, Any]]:
    """The entries that may lead to it, best first. Dell lists it under another version, and Supermicro under none."""
    base_name, version = _split_version(name)

    def rank(path: str) -> tuple[bool, bool, list[int]]:
        listed_name, listed_version = _split_version(resource_id(path))
        return listed_name == base_name, listed_version == version, listed_version

    for path in sorted(members(bmc.find(listing_path)), key=rank, reverse=True)[:_MAX_REGISTRIES]:
        is_named = rank(path)[0]
        try:
            file = bmc.find(path)
        except HttpError as error:
            # Another registry's fault is no concern of ours.
            if is_named or isinstance(error, Unauthorized):
                raise
            continue
        # By the schema, an entry's id may be anything, and `Registry` has the name.
        if file and (is_named or _split_version(lookup(file.body, "Registry"))[0] == base_name):
            yield file.body


def _split_version(name: str) -> tuple[str, list[int]]:
    """Versions are written as `.v1_0_3` and as `.1.0.3`."""
    base_name, _, version = name.lower().partition(".")
    return base_name, [int(number) for number in re.findall("[0-9]{1,9}", version)]
