# SPDX-License-Identifier: GPL-3.0-or-later
"""From neutral settings to one BIOS's attributes. It does no I/O, and every refusal is raised here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils.errors import EpycError
from ..settings import kinds
from .registry import Registry
from .vendors import Vendor, named

_OWN_NAMES = "epyc_bios_attributes"


class Wish(NamedTuple):
    value: Any
    # The setting that it comes from, as the operator would write it.
    reason: str


@dataclass
class Bios:
    vendor: Vendor
    registry: Registry
    current: Mapping[str, Any]
    pending: Mapping[str, Any]

    def plan(self, topics: Mapping[str, Wish], attributes: Mapping[str, Any], unlock: bool) -> dict[str, Wish]:
        """The value for each attribute that the settings are about, whether it has that value already or not."""
        wishes: dict[str, Wish] = {}
        for topic, wish in topics.items():
            for name, value in self._translated(topic, wish).items():
                if wishes.setdefault(name, Wish(value, wish.reason)).value != value:
                    raise EpycError(f"{wish.reason} needs {name}={value}, which contradicts {wishes[name].reason}")
        for stem, value in attributes.items():
            name = self._find(stem, _OWN_NAMES)
            wishes[name] = Wish(self._checked(name, [value], _OWN_NAMES), _OWN_NAMES)
        for name in list(wishes):
            self._free(name, wishes, unlock)
        return wishes

    def differences(self, wishes: Mapping[str, Wish]) -> dict[str, Any]:
        """What to stage. A value that is in force is staged too if a pending one would replace it."""
        return {name: wish.value for name, wish in wishes.items() if wish.value != self._next(name)}

    def _next(self, name: str) -> Any:
        return self.pending.get(name, self.current.get(name))

    def _translated(self, topic: str, wish: Wish) -> dict[str, Any]:
        options = self.vendor.options(topic)
        if not options:
            raise EpycError(f"{wish.reason}: no attribute for it is known for {self.vendor.name}; use {_OWN_NAMES}")
        if wish.value not in options:
            raise EpycError(f"{wish.reason}: {self.vendor.name} has only {', '.join(options)}")
        values = {}
        for stem, wanted in options[wish.value].items():
            name = self._find(stem, wish.reason)
            if isinstance(wanted, dict):
                now = self._next(name)
                wanted = now if str(now).isdecimal() and int(now) >= wanted["at_least"] else wanted["write"]
            values[name] = self._checked(name, wanted if isinstance(wanted, list) else [wanted], wish.reason)
        return values

    def _find(self, stem: str, reason: str) -> str:
        names = named(stem, self.current)
        if len(names) > 1:
            raise EpycError(f"{reason}: {stem} could be {' or '.join(names)}; name the right one in {_OWN_NAMES}")
        if not names:
            way_out = "" if reason == _OWN_NAMES else f"; if it has another name here, use {_OWN_NAMES}"
            raise EpycError(f"{reason}: this BIOS has no attribute {stem}{kinds.nearest(stem, self.current)}{way_out}")
        return names[0]

    def _checked(self, name: str, spellings: list[Any], reason: str) -> Any:
        """The first of a value's spellings that the BIOS takes, in the attribute's own type."""
        now, offered = self.current[name], self.registry.values(name)
        try:
            if isinstance(now, bool):
                return kinds.boolean().parse(spellings[0])
            if isinstance(now, int):
                return kinds.integer(*(self.registry.bounds(name) or (-(2**63), 2**64))).parse(spellings[0])
        except EpycError as error:
            raise EpycError(f"{reason}: {name} cannot be {spellings[0]}: {error}") from None
        if isinstance(spellings[0], bool):
            # YAML's reading of an unquoted On, Off, Yes or No.
            spellings = ["Enabled", "On", "Yes"] if spellings[0] else ["Disabled", "Off", "No"]
        known = {str(word).lower(): word for word in [now, self._next(name), *offered]}
        if found := [known[str(word).lower()] for word in spellings if str(word).lower() in known]:
            return found[0]
        if offered:
            raise EpycError(f"{reason}: {name} cannot be {spellings[0]} here; the BMC offers {', '.join(offered)}")
        return str(spellings[0])

    def _free(self, name: str, wishes: dict[str, Wish], unlock: bool) -> None:
        """Refuse an attribute that is locked, or add the wishes that unlock it."""
        while locks := self._locks(name, wishes[name].value, self._after(wishes)):
            lock = locks[0]
            refusal = f"{wishes[name].reason}: {name} is locked by {lock}={self._after(wishes)[lock]}"
            if lock not in self.vendor.profiles or lock in wishes:
                raise EpycError(f"{refusal}; change that in {_OWN_NAMES}")
            free = self.vendor.profiles[lock]["free"]
            if not unlock:
                raise EpycError(f"{refusal}; epyc_bios_unlock: true sets {lock}={free}")
            wishes[lock] = Wish(self._checked(lock, [free], "epyc_bios_unlock"), f"epyc_bios_unlock, for {name}")
        was_locked = bool(self._locks(name, wishes[name].value, self.current))
        if name in self.differences(wishes) and self.registry.is_read_only(name) and not was_locked:
            raise EpycError(f"{wishes[name].reason}: the BMC's registry has {name} as read-only")

    def _after(self, wishes: Mapping[str, Wish]) -> dict[str, Any]:
        return {**self.current, **self.pending, **{name: wish.value for name, wish in wishes.items()}}

    def _locks(self, name: str, value: Any, values: Mapping[str, Any]) -> list[str]:
        """The attributes whose values keep this one from having `value` after the next start."""
        moves, locks = value != self.current[name], []
        for effect in self.registry.effects(name, values):
            arrives = any(values[cause] != self.current.get(cause) for cause in effect.causes)
            overrides = effect.property == "CurrentValue" and str(effect.value) != str(value) and (moves or arrives)
            freezes = effect.property in ("ReadOnly", "GrayOut") and effect.value is True and moves
            locks += effect.causes if overrides or freezes else []
        if moves and not self.registry.has_dependencies:
            for profile, entry in self.vendor.profiles.items():
                is_set = values.get(profile, entry["free"]) != entry["free"]
                locks += [profile] if is_set and name in self.vendor.attributes(entry["locks"], self.current) else []
        return [lock for lock in locks if lock != name]
