# SPDX-License-Identifier: GPL-3.0-or-later
"""What the role `bios` does, apart from Ansible: read, plan, stage the differences, read back."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import EpycError
from ..settings.resolve import Settings
from .advice import advised_nps
from .firmware import Firmware
from .planning import Bios, Wanted
from .redfish import Bmc, HttpError
from .vendors import FEATURE_SETTINGS, FEATURES

_ATTEMPTS = 3
_PRECONDITION_FAILED = 412
# A BMC may accept a change before it shows it.
_READ_BACK_SECONDS = (0, 2, 8)


def stage(settings: Settings, check_mode: bool = False, is_sysroot: bool = False) -> dict[str, Any]:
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
    firmware = Firmware(bmc, settings["bmc_system"])
    if settings["bios_advice"] and "nps" not in features:
        notices += _follow_advice(settings, firmware, features)
    registry = firmware.registry()
    if registry.is_empty:
        notices.append("the BMC has no attribute registry, so values were not checked before staging")
    for attempts_left in reversed(range(_ATTEMPTS)):
        bios = Bios(firmware.vendor, registry, firmware.current, firmware.pending)
        wanted = bios.plan(features, attributes, settings["bios_unlock"])
        try:
            changed = _stage_changes(firmware, bios.differences(wanted), wanted, check_mode)
            break
        except HttpError as error:
            if error.status != _PRECONDITION_FAILED or not attempts_left:
                raise
            firmware.read()
    return {**_result(bios, wanted, check_mode), "changed": changed, "notices": notices}


def _follow_advice(settings: Settings, firmware: Firmware, features: dict[str, Wanted]) -> list[str]:
    size = firmware.size()
    if size and "smt" in features:
        size = size._replace(threads_per_core=2 if features["smt"].value else 1)
    if advice := advised_nps(settings, size):
        features["nps"] = Wanted(str(advice.nps), f"NPS{advice.nps} as advised ({advice.reason})")
        return []
    if settings["advised_nps"] is None:
        raise EpycError("epyc_bios_advice needs a profile that has advice; set epyc_profile, or epyc_bios_nps")
    return ["NPS is left alone: the advice depends on epyc_guests, and on a size that the BMC must tell"]


def _stage_changes(firmware: Firmware, changes: dict[str, Any], wanted: Mapping[str, Wanted], check_mode: bool) -> bool:
    needs_reboot = any(want.value != firmware.current[name] for name, want in wanted.items())
    queue, jobs = (firmware.jobs() if changes or needs_reboot else None) or ("", [])
    if changes and jobs:
        raise EpycError(
            f"the BMC takes no change while its BIOS job {jobs[0]} waits, and deleting that would drop the values "
            "that it holds; reboot the machine first, or delete the job and run again"
        )
    if check_mode:
        return bool(changes or (queue and not jobs))
    if changes:
        others = {name: value for name, value in firmware.pending.items() if name not in changes}
        _patch(firmware, changes)
        # On some firmware a request replaces the pending values instead of adding to them.
        if others.keys() - firmware.pending.keys():
            _patch(firmware, {**others, **changes})
        if firmware.patch_makes_job:
            return True
    if lacks_job := bool(queue and not jobs and firmware.pending):
        firmware.schedule(queue)
    return bool(changes) or lacks_job


def _patch(firmware: Firmware, changes: dict[str, Any]) -> None:
    firmware.patch(changes)
    for seconds in _READ_BACK_SECONDS:
        time.sleep(seconds)
        firmware.read()
        after = {**firmware.current, **firmware.pending}
        ignored = [f"{name}={value}" for name, value in changes.items() if after.get(name) != value]
        if not ignored:
            return
    raise EpycError(f"the BMC accepted {', '.join(ignored)}, but does not show it as pending")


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
