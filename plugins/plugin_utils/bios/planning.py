# SPDX-License-Identifier: GPL-3.0-or-later
"""From our settings to one BIOS's attributes. It does no I/O, and every refusal is raised here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils.errors import EpycError
from ..settings import kinds
from .registry import Registry
from .vendors import Vendor, matching_names

_RAW_SETTING = "epyc_bios_attributes"
# The words that BIOSes use for a switch.
_ON_AND_OFF = (("Enabled", "Disabled"), ("Enable", "Disable"), ("On", "Off"), ("Yes", "No"))


class Wanted(NamedTuple):
    value: Any
    # The setting that it comes from, as the operator would write it.
    reason: str


@dataclass
class Bios:
    vendor: Vendor
    registry: Registry
    current: Mapping[str, Any]
    pending: Mapping[str, Any]

    def plan(self, features: Mapping[str, Wanted], attributes: Mapping[str, Any], unlock: bool) -> dict[str, Wanted]:
        """The value for each attribute that the settings are about, whether it has that value already or not."""
        wanted: dict[str, Wanted] = {}
        for feature, want in features.items():
            for name, value in self._attributes_for(feature, want).items():
                if wanted.setdefault(name, Wanted(value, want.reason)).value != value:
                    raise EpycError(f"{want.reason} needs {name}={value}, which contradicts {wanted[name].reason}")
        for base_name, value in attributes.items():
            name = self._find(base_name, _RAW_SETTING)
            wanted[name] = Wanted(self._accepted_value(name, [value], _RAW_SETTING), _RAW_SETTING)
        for name in list(wanted):
            self._unlock(name, wanted, unlock)
        return wanted

    def offers(self, feature: str, want: Wanted) -> bool:
        try:
            return bool(self._attributes_for(feature, want))
        except EpycError:
            return False

    def differences(self, wanted: Mapping[str, Wanted]) -> dict[str, Any]:
        """What to stage. A value that is in force is staged too if a pending one would replace it."""
        return {name: want.value for name, want in wanted.items() if want.value != self._after_reboot(name)}

    def _after_reboot(self, name: str) -> Any:
        return self.pending.get(name, self.current.get(name))

    def _attributes_for(self, feature: str, want: Wanted) -> dict[str, Any]:
        options = self.vendor.options(feature)
        if not options:
            raise EpycError(f"{want.reason}: no attribute for it is known for {self.vendor.name}; use {_RAW_SETTING}")
        if want.value not in options:
            raise EpycError(f"{want.reason}: {self.vendor.name} has only {', '.join(options)}")
        values = {}
        for base_name, choice in options[want.value].items():
            name = self._find(base_name, want.reason)
            if isinstance(choice, dict):
                now = self._after_reboot(name)
                choice = now if str(now).isdecimal() and int(now) >= choice["at_least"] else choice["write"]
            values[name] = self._accepted_value(name, choice if isinstance(choice, list) else [choice], want.reason)
        return values

    def _find(self, base_name: str, reason: str) -> str:
        names = matching_names(base_name, self.current)
        if len(names) > 1:
            raise EpycError(
                f"{reason}: {base_name} could be {' or '.join(names)}; name the right one in {_RAW_SETTING}"
            )
        if not names:
            way_out = "" if reason == _RAW_SETTING else f"; if it has another name here, use {_RAW_SETTING}"
            raise EpycError(
                f"{reason}: this BIOS has no attribute {base_name}{kinds.nearest(base_name, self.current)}{way_out}"
            )
        return names[0]

    def _accepted_value(self, name: str, spellings: list[Any], reason: str) -> Any:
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
            spellings = [on if spellings[0] else off for on, off in _ON_AND_OFF]
        # Without a list, a switch that is "Enable" is taken to know "Disable".
        likely = offered or [word for pair in _ON_AND_OFF if now in pair for word in pair]
        known = [now, self._after_reboot(name), *likely]
        for spelling in map(str, spellings):
            if alike := [word for word in known if str(word).strip().lower() == spelling.strip().lower()]:
                return spelling if spelling in alike else alike[-1]
        if offered:
            raise EpycError(f"{reason}: {name} cannot be {spellings[0]} here; the BMC offers {', '.join(offered)}")
        return str(spellings[0])

    def _unlock(self, name: str, wanted: dict[str, Wanted], unlock: bool) -> None:
        """Refuse an attribute that is locked, or add the values that unlock it."""
        while locks := self._locks(name, wanted[name].value, self._all_after_reboot(wanted)):
            lock = locks[0]
            refusal = f"{wanted[name].reason}: {name} is locked by {lock}={self._all_after_reboot(wanted)[lock]}"
            if lock not in self.vendor.profiles or lock in wanted:
                raise EpycError(f"{refusal}; change that in {_RAW_SETTING}")
            custom = self.vendor.profiles[lock]["custom"]
            if not unlock:
                raise EpycError(f"{refusal}; epyc_bios_unlock: true sets {lock}={custom}")
            wanted[lock] = Wanted(
                self._accepted_value(lock, [custom], "epyc_bios_unlock"), f"epyc_bios_unlock, for {name}"
            )
        was_locked = bool(self._locks(name, wanted[name].value, self.current))
        if name in self.differences(wanted) and self.registry.is_read_only(name) and not was_locked:
            raise EpycError(f"{wanted[name].reason}: the BMC's registry has {name} as read-only")

    def _all_after_reboot(self, wanted: Mapping[str, Wanted]) -> dict[str, Any]:
        return {**self.current, **self.pending, **{name: want.value for name, want in wanted.items()}}

    def _locks(self, name: str, value: Any, values: Mapping[str, Any]) -> list[str]:
        """The attributes whose values keep this one from having `value` after the next start."""
        is_changed, locks = value != self.current[name], []
        for effect in self.registry.effects(name, values):
            cause_is_new = any(values[cause] != self.current.get(cause) for cause in effect.causes)
            forces_other_value = (
                effect.property == "CurrentValue" and str(effect.value) != str(value) and (is_changed or cause_is_new)
            )
            # AMI writes the flag as text.
            forbids_change = (
                effect.property in ("ReadOnly", "GrayOut") and str(effect.value).lower() == "true" and is_changed
            )
            locks += effect.causes if forces_other_value or forbids_change else []
        if is_changed and not self.registry.has_dependencies:
            for profile, entry in self.vendor.profiles.items():
                is_set = values.get(profile, entry["custom"]) != entry["custom"]
                locks += [profile] if is_set and name in self.vendor.attributes(entry["locks"], self.current) else []
        # A profile comes first, because epyc_bios_unlock can lift its lock.
        return sorted((lock for lock in locks if lock != name), key=lambda lock: lock not in self.vendor.profiles)
