# SPDX-License-Identifier: GPL-3.0-or-later
"""The table in `vendors.yml`, and how its names are found in a BIOS."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ..settings.generated.values import SettingName

# The neutral settings, without `bios_`.
TOPIC_SETTINGS: tuple[SettingName, ...] = (
    "bios_nps",
    "bios_l3_as_numa",
    "bios_smt",
    "bios_determinism",
    "bios_c_states",
    "bios_fabric_c_states",
    "bios_iommu",
    "bios_sev",
)
TOPICS = tuple(name.removeprefix("bios_") for name in TOPIC_SETTINGS)
# Those that change which CPUs and nodes there are.
LAYOUT_TOPICS = ("nps", "l3_as_numa", "smt")
_SWITCHED = {True: ["Enabled", "Enable"], False: ["Disabled", "Disable"]}
# Supermicro's firmware appends a number of its own: SMTControl_00CB, SMTControl#0037.
_SUFFIX = re.compile(r"[_#][0-9A-F]{4}$")


@dataclass(frozen=True)
class Vendor:
    name: str
    made_by: str = ""
    # Whether pending values take effect only through a job.
    needs_job: bool = False
    # The resource below `Bios` with the pending values, where `Bios` does not name it.
    pending: str = "Settings"
    # Whether changes go to `Bios` itself.
    patches_current: bool = False
    switches: dict[str, str] = field(default_factory=dict)
    choices: dict[str, dict[Any, dict[str, Any]]] = field(default_factory=dict)
    profiles: dict[str, dict[str, Any]] = field(default_factory=dict)

    def options(self, topic: str) -> dict[Any, dict[str, Any]]:
        """The attributes for each value of a setting."""
        if topic in self.switches:
            return {state: {self.switches[topic]: words} for state, words in _SWITCHED.items()}
        return self.choices.get(topic, {})

    def attributes(self, topics: Iterable[str], present: Iterable[str]) -> set[str]:
        """Those of a BIOS's attributes that these settings are about."""
        stems = {stem for topic in topics for option in self.options(topic).values() for stem in option}
        return {name for stem in stems for name in named(stem, present)}


def vendor_of(manufacturer: str) -> Vendor:
    """An unknown one has no table, and takes only its own attribute names."""
    known = (vendor for vendor in _vendors() if re.match(vendor.made_by, manufacturer.strip(), re.IGNORECASE))
    return next(known, Vendor(manufacturer[:60] or "this vendor"))


def named(stem: str, present: Iterable[str]) -> list[str]:
    """The attributes that go by this name. Firmware versions differ in case, punctuation and suffix."""
    present = list(present)
    return [stem] if stem in present else [name for name in present if _fold(_SUFFIX.sub("", name)) == _fold(stem)]


def _fold(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@cache
def _vendors() -> list[Vendor]:
    table = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text(encoding="utf-8"))
    return [Vendor(name, **entry) for name, entry in table.items()]
