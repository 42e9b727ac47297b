# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reboot must know of the BIOS."""

from __future__ import annotations

from typing import NamedTuple

from ..settings.resolve import Settings
from .firmware import Firmware
from .redfish import Bmc
from .vendors import FEATURES, LAYOUT_FEATURES, matching_names


class Staged(NamedTuple):
    # The attributes that the next start changes, for the operator.
    changes: str
    # Whether the host may come back with other CPUs or nodes.
    changes_layout: bool


def staged(settings: Settings, is_sysroot: bool = False) -> Staged | None:
    """The pending changes to what the role `bios` is about, whoever staged them. A host without a BMC has none."""
    if settings["bmc_address"] is None:
        return None
    bmc = Bmc.from_settings(settings)
    if is_sysroot and not bmc.is_loopback:
        return None
    firmware = Firmware(bmc, settings["bmc_system"])
    vendor, pending = firmware.vendor, firmware.pending
    own = {name for base_name in settings["bios_attributes"] or {} for name in matching_names(base_name, pending)}
    # A vendor's profile may force NPS or SMT, and an attribute outside our table may switch cores off.
    unforeseeable = own | (vendor.profiles.keys() & pending.keys())
    names = sorted(unforeseeable | vendor.attributes(FEATURES, pending))
    queue = firmware.jobs() if names else None
    if not names or (queue and not queue[1]):
        return None
    changes = ", ".join(f"{name}={pending[name]}" for name in names)
    return Staged(changes, bool(unforeseeable or vendor.attributes(LAYOUT_FEATURES, pending)))
