# SPDX-License-Identifier: GPL-3.0-or-later
"""What the role `bios` does, apart from Ansible: read, plan, stage the differences, read back."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import EpycError, explain
from ...module_utils.virt.model import Domain
from ..settings.resolve import Settings
from .advice import Size, advised_nps
from .firmware import ChangedMeanwhile, Firmware
from .planning import Bios, Wanted
from .record import Record
from .redfish import ROOT, Bmc, lookup
from .size import machine_size
from .vendors import FEATURE_SETTINGS, FEATURES

_ATTEMPTS = 3
# A BMC may accept a change before it shows it.
_READ_BACK_SECONDS = (0, 2, 8)


def stage(
    settings: Settings,
    check_mode: bool = False,
    is_sysroot: bool = False,
    ansible_facts: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The action's result. Without a BIOS setting, the BMC is not asked."""
    given = {
        feature: value
        for feature, name in zip(FEATURES, FEATURE_SETTINGS, strict=True)
        if (value := settings[name]) is not None
    }
    features = {
        feature: Wanted(value, f"epyc_bios_{feature}: {str(value).lower()}") for feature, value in given.items()
    }
    attributes, notices = settings["bios_attributes"] or {}, []
    if not (features or attributes or settings["bios_advice"]):
        summary = ["Nothing is asked of the BIOS: set epyc_bios_nps or another of its settings, or epyc_bios_advice."]
        return {"changed": False, "reboot_required": False, "attributes": [], "summary": summary}
    bmc = Bmc.from_settings(settings)
    if is_sysroot and not bmc.is_loopback:
        raise EpycError("epyc_sysroot is set, so no real BMC is asked; unset it to stage BIOS settings")
    record = Record(settings, bmc.origin)
    firmware = Firmware(bmc, bmc.get(ROOT).body, settings["bmc_system"], record)
    firmware.read_pending()
    if settings["bios_advice"] and "nps" not in features:
        size = machine_size(firmware, ansible_facts or {}) if settings["advised_nps"] == "guests" else None
        defined = lookup(ansible_facts or {}, "epyc", "state", "virt", "defined", kind=list)
        notices += _follow_advice(settings, size, defined, features)
    registry = firmware.registry()
    if registry.is_empty:
        notices.append("the BMC has no attribute registry, so values were not checked before staging")
    if settings["bios_advice"]:
        notices += _add_advised(settings, Bios(firmware.vendor, registry, firmware.current, firmware.pending), features)
    for attempts_left in reversed(range(_ATTEMPTS)):
        bios = Bios(firmware.vendor, registry, firmware.current, firmware.pending)
        wanted = bios.plan(features, attributes, settings["bios_unlock"])
        try:
            changed = _stage_changes(firmware, bios.differences(wanted), wanted, check_mode)
            break
        except ChangedMeanwhile:
            if not attempts_left:
                raise
    result = {**_result(bios, wanted, check_mode), "changed": changed, "notices": notices}
    if result["reboot_required"] and not firmware.shows_pending:
        notices.append(f"the BMC does not show pending values, so none is read back; a reboot goes by {record.path}")
    try:
        if not check_mode:
            firmware.update_record(wanted)
    except (OSError, EpycError) as error:
        notices.append(f"the staged values are not recorded ({explain(error)}); check epyc_bios_record_dir")
    return result


def _follow_advice(
    settings: Settings, size: Size | None, defined: list[Domain], features: dict[str, Wanted]
) -> list[str]:
    if size and "smt" in features:
        size = size._replace(threads_per_core=2 if features["smt"].value else 1)
    if advice := advised_nps(settings, size, defined):
        features["nps"] = Wanted(str(advice.nps), f"NPS{advice.nps} as advised ({advice.reason})")
        return []
    if settings["advised_nps"] is None:
        raise EpycError("epyc_bios_advice needs a profile that has advice; set epyc_profile, or epyc_bios_nps")
    return [
        "NPS is left alone: the advice depends on epyc_guests, and on a size that the BMC or the host's facts must tell"
    ]


def _add_advised(settings: Settings, bios: Bios, features: dict[str, Wanted]) -> list[str]:
    lacking = []
    for feature, value in (settings["advised_bios"] or {}).items():
        want = Wanted(value, f"{feature}: {str(value).lower()} as advised ({settings.source('advised_bios')})")
        if bios.offers(feature, want):
            features.setdefault(feature, want)
        elif feature not in features:
            lacking.append(f"{feature}: {str(value).lower()}")
    way = "set them in epyc_bios_attributes, if it has them under other names"
    return [f"no attribute of this BIOS is known for the advised {', '.join(lacking)}; {way}"] if lacking else []


def _stage_changes(firmware: Firmware, changes: dict[str, Any], wanted: Mapping[str, Wanted], check_mode: bool) -> bool:
    needs_reboot = any(want.value != firmware.current[name] for name, want in wanted.items())
    queue = firmware.job_queue() if changes or needs_reboot else None
    if changes and queue and queue.waiting:
        raise EpycError(
            f"the BMC takes no change while its BIOS job {queue.waiting[0]} waits, and deleting that would drop the "
            "values that it holds; reboot the machine first, or delete the job and run again"
        )
    if check_mode:
        return bool(changes or (queue and not queue.waiting))
    if changes:
        others = {name: value for name, value in firmware.pending.items() if name not in changes}
        # On some firmware a request replaces the pending values instead of adding to them.
        _patch(firmware, changes if firmware.shows_pending else {**others, **changes})
        if others.keys() - firmware.pending.keys():
            _patch(firmware, {**others, **changes})
        if firmware.patch_creates_job:
            return True
    elif needs_reboot and not firmware.shows_pending and not queue:
        # Nothing shows that the BMC still holds the recorded values, and sending them again changes nothing if it does.
        firmware.patch(firmware.pending)
    if queue and not queue.waiting and firmware.pending:
        firmware.create_job(queue)
        return True
    return bool(changes)


def _patch(firmware: Firmware, changes: dict[str, Any]) -> None:
    firmware.patch(changes)
    for seconds in _READ_BACK_SECONDS:
        time.sleep(seconds)
        firmware.read()
        after = {**firmware.current, **firmware.pending}
        ignored = [f"{name}={value}" for name, value in changes.items() if after.get(name) != value]
        if not ignored:
            return
    if firmware.shows_pending:
        raise EpycError(f"the BMC accepted {', '.join(ignored)}, but does not show it as pending")
    firmware.assume_pending(changes)


def _result(bios: Bios, wanted: Mapping[str, Wanted], check_mode: bool) -> dict[str, Any]:
    changes, rows, summary = bios.differences(wanted), [], []
    for name, want in wanted.items():
        current = bios.current[name]
        status = "changed" if name in changes else "ok" if want.value == current else "pending_reboot"
        rows.append({"name": name, "current": current, "wanted": want.value, "status": status, "reason": want.reason})
        word = {"changed": "to stage" if check_mode else "staged", "ok": "in force", "pending_reboot": "staged before"}
        move = want.value if want.value == current else f"{current} -> {want.value}"
        summary.append(f"{name}: {move}, {word[status]} ({want.reason})")
    if others := sorted(bios.pending.keys() - wanted.keys()):
        summary.append(f"Also pending, and kept: {', '.join(others)}")
    before = {name: bios.pending.get(name, bios.current[name]) for name in changes}
    return {
        "vendor": bios.vendor.name,
        "attributes": rows,
        "reboot_required": any(row["current"] != row["wanted"] for row in rows),
        "summary": summary,
        "diff": {"before": before, "after": changes},
    }
