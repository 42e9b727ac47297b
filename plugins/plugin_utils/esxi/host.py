# SPDX-License-Identifier: GPL-3.0-or-later
"""An ESXi host that has been read: what is wanted of it, and the steps that lead there. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from ...module_utils.outcome import DRIFT, NOT_APPLICABLE, NOT_APPLIED, OutcomeData
from ..other_hosts.kinds import HostKind
from ..other_hosts.model import Decision, OtherHost
from ..settings.declared.guests import is_pattern
from ..settings.generated.values import GuestSpec
from ..settings.kinds import nearest
from ..settings.resolve import Settings
from ..settings.setting import Keyword
from ..wording import count, some
from . import record
from .layout import topology_of
from .model import POWER_POLICY, Readings, Vm
from .sizing import Room, Shape, values_for
from .steps import ABSENT_GUESTS, Step, outcome, policy_step, vm_step

_USED_KEYS = ("name", "count", "vcpus", "memory")


@dataclass
class Wanted:
    policy: str | None = None
    vms: list[tuple[Vm, Shape]] = field(default_factory=list)
    # By item: why it is left alone.
    left: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class EsxiHost(OtherHost):
    kind = HostKind.ESXI

    def __init__(self, readings: Readings, cores_per_ccx: int | None = None) -> None:
        self.readings = readings
        self.topology = topology_of(readings.hardware, cores_per_ccx)
        self.room = Room.of(self.topology)

    def own_facts(self) -> dict[str, Any]:
        keys = ("name", "vcpus", "memory_mb", "power", "cores_per_socket", "vcpus_per_node")
        vms = [{key: getattr(vm, key) for key in keys} for vm in self.readings.vms]
        return {
            "name": self.readings.name,
            "product": self.readings.product,
            "power_policy": self.readings.policy,
            "vms": vms,
        }

    def tuned(self) -> list[str]:
        policy = ["esxi_power_policy"] if record.in_motd(self.readings.motd) else []
        return policy + [f"guest:{vm.name}" for vm in self.readings.vms if vm.record]

    def listed(self, settings: Settings) -> list[Vm]:
        entries = settings.get("guests") or []
        return [vm for vm in self.readings.vms if any(matches(entry, vm.name) for entry in entries)]

    def wanted(self, settings: Settings) -> Wanted:
        wanted, policy = Wanted(), settings.get("esxi_power_policy")
        if policy in self.readings.policies_on_offer:
            wanted.policy = policy
        elif policy:
            wanted.left[POWER_POLICY] = (
                f"the host does not offer {policy}; its BIOS may keep power management to itself"
            )
        for vm in self.listed(settings):
            if shape := None if vm.obstacle else self.room.shape(vm):
                wanted.vms.append((vm, shape))
                wanted.notes += _remarks(vm, shape)
            else:
                why = f"its {vm.size} divide evenly into no number of this host's nodes ({self.room})"
                wanted.left[f"guest {vm.name}"] = vm.obstacle or why
        for entry in settings.get("guests") or []:
            self._check_entry(entry, wanted)
        if absent := self._absent(settings):
            wanted.left[ABSENT_GUESTS] = f"no VM on this host is named {some(absent)}"
        return wanted

    def _absent(self, settings: Settings) -> list[str]:
        """The listed names that match no VM, likely typos first. They are no error: a cluster can share one list."""
        here = [*(vm.name for vm in self.readings.vms), *self.readings.unreadable]
        unlisted = set(here).difference(vm.name for vm in self.listed(settings))
        entries = [entry for entry in settings.get("guests") or [] if not any(matches(entry, name) for name in here)]
        hints = {one["name"]: "" if is_pattern(one["name"]) else nearest(one["name"], unlisted) for one in entries}
        return [name + hints[name] for name in sorted(hints, key=lambda name: not hints[name])]

    def _check_entry(self, entry: GuestSpec, wanted: Wanted) -> None:
        lost = [other for other in self.readings.unreadable if matches(entry, other)]
        wanted.left |= {f"guest {other}": "ESXi cannot read its configuration" for other in lost}
        for vm in (vm for vm in self.readings.vms if matches(entry, vm.name)):
            memory_kb = vm.memory_mb << 10
            if entry.get("vcpus", vm.vcpus) != vm.vcpus or entry.get("memory", memory_kb) != memory_kb:
                wanted.notes.append(f"{vm.name} keeps its {vm.size}: no VM is resized on ESXi.")
        if unused := [key for key in entry if key not in _USED_KEYS]:
            wanted.notes.append(f"These keys of epyc_guests have no effect on ESXi: {some(unused)}.")

    def plan(self, settings: Settings) -> dict[str, Any]:
        wanted = self.wanted(settings)
        steps = self.steps(settings)
        decisions = (
            [Decision(POWER_POLICY, wanted.policy, settings.reason("esxi_power_policy"))] if wanted.policy else []
        )
        why = f"{self.room}, and a CCX {count(self.room.ccx_cores, 'core')}"
        decisions += [Decision(f"guest {vm.name}", _describe(vm, shape), why) for vm, shape in wanted.vms]
        decisions += [Decision(step.item, "to be undone", step.dropped) for step in steps if step.dropped]
        decisions += [Decision(item, "left alone", why) for item, why in wanted.left.items()]
        notes = wanted.notes + [f"{step.item} is pending: {step.wait}." for step in steps if step.wait]
        guests = [self._guest_data(vm, shape) for vm, shape in wanted.vms]
        return self.plan_of(settings, decisions, dict.fromkeys(notes), guests)

    def summary(self, settings: Settings, host_name: str, lines: list[str]) -> list[str]:
        steps = [step for step in self.steps(settings) if step.has_work]
        now, later = ([step.item for step in steps if bool(step.wait) is waits] for waits in (False, True))
        # Plans that are alike are shown once, under their hosts' names in the inventory.
        is_alias = self.readings.name.lower() != host_name.lower()
        return [
            *([f"its own name: {self.readings.name}"] if is_alias else []),
            *lines,
            f"esxi will change: {some(now, 8) or 'nothing'}",
            *([f"and, once powered off: {some(later, 8)}"] if later else []),
        ]

    def _guest_data(self, vm: Vm, shape: Shape) -> dict[str, Any]:
        """It is bound to no CPU or node, so it shares them all."""
        return {
            "name": vm.name,
            "mode": "shared",
            "vcpus": vm.vcpus,
            "memory_mb": vm.memory_mb,
            "cpus": self.topology["cpus"],
            "nodes": [node["id"] for node in self.topology["nodes"] if node["cpus"]],
            "ccxs": [],
            "virtual_nodes": shape.nodes,
            "cores_per_socket": shape.cores_per_socket or vm.cores_per_socket,
        }

    def steps(self, settings: Settings, whole_host: bool = True) -> list[Step]:
        """`whole_host` is false where the role runs in a play of the operator's own."""
        prune = _prunes(settings, whole_host)
        wanted, listed = self.wanted(settings), {vm.id for vm in self.listed(settings)}
        steps = [vm_step(vm, values_for(vm, shape)) for vm, shape in wanted.vms]
        if _undoes(settings["guests"], prune):
            unlisted = (vm for vm in self.readings.vms if vm.record and vm.id not in listed)
            steps += [replace(vm_step(vm, {}), dropped="it is no longer listed in epyc_guests") for vm in unlisted]
        if wanted.policy:
            return [policy_step(self.readings, {POWER_POLICY: wanted.policy}), *steps]
        is_undone = POWER_POLICY not in wanted.left and _undoes(settings["esxi_power_policy"], prune)
        if is_undone and record.in_motd(self.readings.motd):
            return [replace(policy_step(self.readings, {}), dropped="it is no longer planned"), *steps]
        return steps

    def left_alone(self, settings: Settings) -> list[OutcomeData]:
        return [outcome(item, NOT_APPLICABLE, detail=why) for item, why in self.wanted(settings).left.items()]

    def verify(self, settings: Settings) -> list[OutcomeData]:
        if "esxi" not in (settings["verify_roles"] or ["esxi"]):
            return []
        outcomes: list[OutcomeData] = []
        for step in self.steps(settings):
            found = step.outcome()
            if found["changed"] and step.dropped:
                found.update({"status": DRIFT, "detail": f"{step.dropped}, but still tuned; ccx.epyc.esxi undoes it"})
            elif step.wait and step.wanted and step.was_edited:
                detail = "it was changed after it was tuned; power it off, and run ccx.epyc.esxi"
                found.update({"status": DRIFT, "detail": detail, "code": ""})
            elif found["changed"] and step.originals:
                found.update({"status": DRIFT, "detail": "it or the plan has changed since; run ccx.epyc.esxi"})
            elif found["changed"]:
                found.update({"status": DRIFT, "detail": "ccx.epyc.esxi has not set it", "code": NOT_APPLIED})
            outcomes.append({**found, "changed": False})
        return outcomes + self.left_alone(settings)


def _prunes(settings: Settings, whole_host: bool) -> bool:
    """As on Linux: with no profile and no settings, nothing is undone."""
    asks = (
        settings.profile.name != "none" or settings.is_explicit("guests") or settings.is_explicit("esxi_power_policy")
    )
    return asks and (whole_host if settings["prune"] is None else bool(settings["prune"]))


def _undoes(value: object, prune: bool) -> bool:
    return value is Keyword.ABSENT or (prune and value is not Keyword.UNMANAGED)


def matches(entry: GuestSpec, name: str) -> bool:
    """Brackets are common in vSphere's names, so they also stand for themselves."""
    return any(fnmatchcase(name, pattern) for pattern in (entry["name"].replace("[", "[[]"), entry["name"]))


def _describe(vm: Vm, shape: Shape) -> str:
    cores = shape.cores_per_socket
    sockets = f" as {count(vm.vcpus // cores, 'socket')} of {count(cores, 'core')}" if cores else ""
    nodes = "within one node" if shape.nodes == 1 else f"in {shape.nodes} virtual nodes of {shape.vcpus_per_node}"
    return f"{count(vm.vcpus, 'vCPU')}{sockets}, {nodes}"


def _remarks(vm: Vm, shape: Shape) -> Iterator[str]:
    if shape.cores_per_socket is None:
        yield f"{vm.name} keeps its cores per socket, since desktop Windows may use only two sockets."
    if shape.nodes > 1 and vm.hot_add_hides_nodes:
        yield f"{vm.name} will not see its virtual nodes until CPU hot-add is turned off."
