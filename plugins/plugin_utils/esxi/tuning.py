# SPDX-License-Identifier: GPL-3.0-or-later
"""What the playbooks do with an ESXi host. Each call has a session of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from sys import executable
from typing import TYPE_CHECKING, Any

from packaging.version import Version

from ...module_utils.errors import EpycError
from ...module_utils.outcome import CHANGED, FAILED, OK, PENDING_REBOOT, OutcomeData
from ..other_hosts.model import Unreachable
from ..settings.resolve import Settings
from ..summary import describe_outcome
from . import record
from .host import EsxiHost, matches
from .identity import InventoryHost
from .model import POWER_POLICY, Readings
from .steps import Step, outcome, policy_step, vm_step

if TYPE_CHECKING:
    from .vsphere import Session

# Older ones lack the types of vSphere 8.
_OLDEST_PYVMOMI = "8.0.2"


def _require_pyvmomi() -> None:
    try:
        found = version("pyvmomi")
    except PackageNotFoundError:
        found = ""
    if not found or Version(found) < Version(_OLDEST_PYVMOMI):
        raise EpycError(
            f"ESXi hosts need pyvmomi {_OLDEST_PYVMOMI} or later on the controller, which has {found or 'none'}; "
            f"run `{executable} -m pip install --upgrade pyvmomi`"
        )


@contextmanager
def _session(settings: Settings, inventory_host: InventoryHost) -> Iterator[Session]:
    _require_pyvmomi()
    # Only those who have ESXi hosts need it installed, or wait for its import.
    from .vsphere import log_in

    with log_in(settings, inventory_host) as session:
        yield session


def read_esxi(settings: Settings, inventory_host: InventoryHost) -> EsxiHost:
    with _session(settings, inventory_host) as session:
        return EsxiHost(session.read(), settings["esxi_cores_per_ccx"])


def tune_esxi(settings: Settings, inventory_host: InventoryHost, whole_host: bool, check_mode: bool) -> dict[str, Any]:
    with _session(settings, inventory_host) as session:
        host = EsxiHost(session.read(), settings["esxi_cores_per_ccx"])
        steps = host.steps(settings, whole_host)
        result = _take(session, host.readings, steps, check_mode, host.left_alone(settings))
    result["notices"] += dict.fromkeys(host.wanted(settings).notes)
    return result


def revert_esxi(settings: Settings, inventory_host: InventoryHost, check_mode: bool) -> dict[str, Any]:
    """It plans nothing, and a record that cannot be read holds up no other."""
    with _session(settings, inventory_host) as session:
        readings, steps, damaged = session.read(), [], []
        for vm in (None, *readings.vms):
            try:
                steps.append(vm_step(vm, {}) if vm else policy_step(readings, {}))
            except EpycError as error:
                damaged.append(outcome(f"guest {vm.name}" if vm else POWER_POLICY, FAILED, detail=str(error)))
        steps = [step for step in steps if step.originals]
        result = _take(session, readings, steps, check_mode, damaged)
    # Whether these were tuned cannot be told. Without a sign of it, every revert would warn of them.
    doubtful = [name for name in readings.unreadable if steps or _is_listed(settings, name)]
    result["notices"] += [
        f"ESXi cannot read {name}; if it was tuned, run revert again once it can" for name in doubtful
    ]
    result["notices"] += _policy_without_original(settings, readings)
    return _concluded(result, steps, is_all_read=not doubtful)


def _policy_without_original(settings: Settings, readings: Readings) -> Iterator[str]:
    """A host whose login message was rewritten looks like one that had the tuned policy all along."""
    # A revert loads no profile, and every profile sets this one.
    tuned = "high_performance"
    with suppress(EpycError):
        tuned = settings.get("esxi_power_policy") or tuned
    if readings.policy == tuned and not record.in_motd(readings.motd):
        yield (
            f"the power policy stays {tuned}, since the login message ({record.MOTD}) holds no earlier one; "
            "if ccx.epyc changed the policy and that message was rewritten since, set it back by hand"
        )


def _is_listed(settings: Settings, name: str) -> bool:
    """A mistake in the list must not stand in the way of a revert."""
    with suppress(EpycError):
        return any(matches(entry, name) for entry in settings.get("guests") or [])
    return True


def _concluded(result: dict[str, Any], steps: Sequence[Step], is_all_read: bool) -> dict[str, Any]:
    """Adds a revert's last words."""
    outcomes = result["outcomes"]
    if waiting := [one["item"].removeprefix("guest ") for one in outcomes if one["status"] == PENDING_REBOOT]:
        result["unfinished"] = (
            f"These VMs are not reverted: {', '.join(waiting)}. Power them off, and run revert again."
        )
    if result.get("failed"):
        is_rest_tried = is_all_read and {step.item for step in steps} <= {one["item"] for one in outcomes}
        rest = result.get("unfinished") or ("All else is undone." if is_rest_tried else "More may still be tuned.")
        result["msg"] += f"\nMend the cause, and run revert again. {rest}"
    return result


def _take(
    session: Session, readings: Readings, steps: Sequence[Step], check_mode: bool, further: list[OutcomeData]
) -> dict[str, Any]:
    """One failure stops no other step, unless the host has stopped answering."""
    outcomes, diff, notices = [], [], []
    for step in steps:
        try:
            if step.refusal:
                raise EpycError(step.refusal)
            if step.has_work and not step.wait and not check_mode:
                step = _write(session, readings, step)
        except EpycError as error:
            outcomes.append(outcome(step.item, FAILED, detail=str(error)))
            if isinstance(error, Unreachable):
                break
            continue
        outcomes.append(step.outcome())
        if outcomes[-1]["changed"]:
            diff += [step.diff(), *_motd_diff(readings, step)]
            notices += [f"{step.item}: {name} stays, as {old} no longer fits" for name, old in step.unfit.items()]
    outcomes += further
    notices += [f"{one['item']}: {one['detail']}" for one in outcomes if one["status"] == PENDING_REBOOT]
    lines = [_line(one, check_mode) for one in outcomes if one["status"] != OK]
    result = {"changed": bool(diff), "outcomes": outcomes, "diff": diff, "notices": notices}
    if failures := [f"{one['item']}: {one['detail']}" for one in outcomes if one["status"] == FAILED]:
        return {**result, "failed": True, "msg": "\n".join(failures)}
    return {**result, "summary": lines or ["All is as planned." if outcomes else "Nothing is planned."]}


def _line(one: OutcomeData, check_mode: bool) -> str:
    line = describe_outcome(one)
    return f"would change{line.removeprefix(CHANGED)}" if check_mode and one["status"] == CHANGED else line


def _motd_diff(readings: Readings, step: Step) -> list[dict[str, str]]:
    if step.vm or step.kept == step.originals:
        return []
    header, after = f"login message ({record.MOTD})", record.motd_with(readings.motd, record.encode(step.kept))
    return [{"before_header": header, "after_header": header, "before": readings.motd, "after": after}]


def _write(session: Session, readings: Readings, step: Step) -> Step:
    """Gives the step as it turned out. No value changes before its original is saved, and each is read back."""
    if step.vm:
        # It may have been started while the VMs before it were changed.
        if (power := session.read_vm(step.vm).power) != "off":
            return replace(step, vm=replace(step.vm, power=power))
        session.reconfigure(step.vm, step.changes, record.encode(step.kept, step.wanted))
        found = session.read_vm(step.vm).values
    else:
        if step.kept and step.kept != step.originals:
            session.set_motd(record.motd_with(readings.motd, record.encode(step.kept)))
        if step.changes:
            session.set_policy(step.changes[POWER_POLICY])
        found = {POWER_POLICY: session.read_policy()}
    if ignored := [name for name, value in step.changes.items() if found.get(name) != value]:
        raise EpycError(f"ESXi accepted the change, but {ignored[0]} is {found.get(ignored[0]) or 'automatic'}")
    if step.vm is None and step.originals and not step.kept:
        session.set_motd(record.motd_with(readings.motd, ""))
    return step
