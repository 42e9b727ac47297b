# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reboot must know of the BIOS.

Where a BMC answers but cannot tell what is pending, the controller's record of what it staged takes its place.
A wrong address, account or system is an error, because the operator can mend it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ansible.utils.display import Display

from ...module_utils.errors import EpycError
from ..settings.resolve import Settings
from .firmware import Firmware
from .record import Record
from .redfish import ROOT, Bmc, Unauthorized
from .system import SystemNotChosen
from .vendors import FEATURES, LAYOUT_FEATURES, matching_names

Warn = Callable[[str], None]


class Staged(NamedTuple):
    # The attributes that the next start changes, for the operator.
    changes: str
    # Whether the host may come back with other CPUs or nodes.
    changes_layout: bool


def staged(settings: Settings, is_sysroot: bool = False, warn: Warn | None = None) -> Staged | None:
    """The pending changes to what the role `bios` is about, whoever staged them. A host without a BMC has none."""
    if settings["bmc_address"] is None:
        return None
    bmc, warn = Bmc.from_settings(settings), warn or Display().warning
    if is_sysroot and not bmc.is_loopback:
        return None
    record = Record(settings, bmc.origin)
    firmware = _open(bmc, settings["bmc_system"], record, warn)
    if firmware is None:
        return None
    recorded = _read_pending(firmware, record, warn)
    vendor, pending = firmware.vendor, firmware.pending
    in_table = vendor.attributes(FEATURES, pending)
    by_name = {name for given in settings["bios_attributes"] or {} for name in matching_names(given, pending)}
    # A vendor's profile may force NPS or SMT, and an attribute outside our table may switch cores off.
    of_unknown_effect = by_name | (vendor.profiles.keys() & pending.keys()) | (recorded - in_table)
    names = sorted(of_unknown_effect | in_table)
    if not names or _lacks_job(firmware, warn):
        return None
    return Staged(_listed(names, pending), bool(of_unknown_effect or vendor.attributes(LAYOUT_FEATURES, pending)))


def _open(bmc: Bmc, system_id: str | None, record: Record, warn: Warn) -> Firmware | None:
    """None where the BMC does not show the BIOS, and nothing is known to be staged."""
    try:
        root = bmc.get(ROOT).body
    except Unauthorized:
        raise
    except EpycError as error:
        raise EpycError(f"{error}. To reboot without asking the BMC, add -e epyc_bmc_address=") from None
    try:
        return Firmware(bmc, root, system_id, record)
    except (Unauthorized, SystemNotChosen):
        raise
    except EpycError as error:
        # Without the current values, nothing shows whether the change is still to come, or has been applied.
        if values := record.read().attributes:
            raise EpycError(
                f"{_listed(values, values)} was staged, and the BMC no longer shows the BIOS: {error}. "
                f"Run again when it does, or delete {record.path} to reboot regardless"
            ) from None
        warn(f"{bmc.origin} does not show the BIOS, so no change is taken to be staged: {error}")
        return None


def _read_pending(firmware: Firmware, record: Record, warn: Warn) -> set[str]:
    """Returns the attributes that are pending by the record alone."""
    try:
        firmware.read_pending()
    except Unauthorized:
        raise
    except EpycError as error:
        cause = f": {error}"
        firmware.assume_pending(record.read().attributes)
    else:
        cause = ""
        # It only drops what has been applied, which a later run can do as well.
        with suppress(OSError, EpycError):
            firmware.update_record()
        if firmware.shows_pending:
            return set()
    values = firmware.pending
    assumed = f"{_listed(values, values)} is taken to be staged, as {record.path} says"
    assumed = assumed if values else "no change is taken to be staged"
    warn(f"{firmware.bmc.origin} does not show pending BIOS values, so {assumed}{cause}")
    return set(values)


def _lacks_job(firmware: Firmware, warn: Warn) -> bool:
    try:
        queue = firmware.job_queue()
    except Unauthorized:
        raise
    except EpycError as error:
        warn(f"{firmware.bmc.origin} does not show its jobs, so the pending BIOS values are taken to have one: {error}")
        return False
    return queue is not None and not queue.waiting


def _listed(names: Iterable[str], values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={values[name]}" for name in names)
