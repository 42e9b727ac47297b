# SPDX-License-Identifier: GPL-3.0-or-later
"""The table in `vendors.yml`, and how its names are found in a BIOS."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ..settings.generated.values import SettingName

# The settings that name a BIOS feature in the same way for every vendor.
FEATURE_SETTINGS: tuple[SettingName, ...] = (
    "bios_nps",
    "bios_l3_as_numa",
    "bios_smt",
    "bios_determinism",
    "bios_c_states",
    "bios_fabric_c_states",
    "bios_fixed_fabric_clock",
    "bios_wide_xgmi",
    "bios_max_tdp",
    "bios_aspm",
    "bios_iommu",
    "bios_sev",
)
FEATURES = tuple(name.removeprefix("bios_") for name in FEATURE_SETTINGS)
# Those that change which CPUs and nodes there are.
LAYOUT_FEATURES = ("nps", "l3_as_numa", "smt")
_SWITCH_SPELLINGS = {True: ["Enabled", "Enable"], False: ["Disabled", "Disable"]}
# Supermicro's firmware appends a number of its own: SMTControl_00CB, SMTControl#0037.
_SUFFIX = re.compile(r"[_#][0-9A-F]{4}$")


@dataclass(frozen=True)
class Vendor:
    name: str
    manufacturer: str = ""
    # Whether pending values take effect only through a job.
    needs_job: bool = False
    # The resources below `Bios` that may have the pending values, where `Bios` names none.
    pending_names: Sequence[str] = ("Settings", "SD")
    # Whether changes go to `Bios` itself.
    patches_current: bool = False
    switches: dict[str, str] = field(default_factory=dict)
    choices: dict[str, dict[Any, dict[str, Any]]] = field(default_factory=dict)
    profiles: dict[str, dict[str, Any]] = field(default_factory=dict)

    def options(self, feature: str) -> dict[Any, dict[str, Any]]:
        """The attributes for each value of a setting."""
        if feature in self.switches:
            return {state: {self.switches[feature]: words} for state, words in _SWITCH_SPELLINGS.items()}
        return self.choices.get(feature, {})

    def attributes(self, features: Iterable[str], present: Iterable[str]) -> set[str]:
        """Those of a BIOS's attributes that these settings are about."""
        base_names = {
            base_name for feature in features for option in self.options(feature).values() for base_name in option
        }
        return {name for base_name in base_names for name in matching_names(base_name, present)}


def vendor_of(manufacturer: str) -> Vendor:
    """An unknown one has no table, and takes only its own attribute names."""
    known = (vendor for vendor in _vendors() if re.match(vendor.manufacturer, manufacturer.strip(), re.IGNORECASE))
    return next(known, Vendor(manufacturer[:60] or "this vendor"))


def matching_names(base_name: str, present: Iterable[str]) -> list[str]:
    """The attributes that go by this name. Firmware versions differ in case, punctuation and suffix."""
    present = list(present)
    return (
        [base_name]
        if base_name in present
        else [name for name in present if _letters_and_digits(_SUFFIX.sub("", name)) == _letters_and_digits(base_name)]
    )


def _letters_and_digits(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@cache
def _vendors() -> list[Vendor]:
    table = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text(encoding="utf-8"))
    return [Vendor(name, **entry) for name, entry in table.items()]
