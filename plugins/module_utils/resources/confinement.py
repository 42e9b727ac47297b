# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds systemd units to some CPUs by drop-ins, and judges them by the CPUs that their processes have."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from typing import Literal

from .. import cgroups, cpuset, systemd
from ..cpuset import CpuSet
from ..errors import EpycError
from ..outcome import CHANGED, DRIFT, NOT_APPLICABLE, Outcome
from ..record.model import Item, Ledger
from ..state.power import CPU
from ..systemd import DAEMON_RELOAD
from .base import Stage
from .file import Content, OwnFiles, text_of
from .run import Mode

CPUSET = "AllowedCPUs"
AFFINITY = "CPUAffinity"
# systemd answers a reload first, and writes the cgroups afterwards.
_SETTLE_SECONDS = 5
_INIT = "init.scope"


class ConfinementItem(Item):
    kind: Literal["confinement"]
    units: list[str]
    cpus: str
    # CPUSET, or AFFINITY under cgroup v1.
    directive: str
    # Whether a service that is not installed goes unmentioned.
    optional: bool


class ConfinementLedger(Ledger, total=False):
    # The units that may have a drop-in of ours, and what it sets.
    units: list[str]
    directive: str


def drop_in(unit: str) -> str:
    return f"{systemd.UNIT_DIR}/{unit}.d/60-epyc.conf"


def stand_down_drop_in(unit: str) -> str:
    """Overrides ours until the next boot or the next run."""
    return f"/run/systemd/system/{unit}.d/61-epyc-stand-down.conf"


class Confinement(OwnFiles[ConfinementItem, ConfinementLedger]):
    kind = "confinement"
    stage = Stage.UNITS
    at_boot = True
    cause = "the drop-in was edited or removed, or the service is new"

    def wanted(self) -> dict[str, Content | None]:
        item = self.items[-1]
        parts: dict[str, Content | None] = {}
        for unit in self._units():
            parts[drop_in(unit)] = _file(unit, item["directive"], item["cpus"])
            parts[stand_down_drop_in(unit)] = self._override(unit) if unit in self.run.unconfined else None
        return parts

    def before_writing(self) -> None:
        self.run.later(DAEMON_RELOAD)

    def converge(self) -> list[Outcome]:
        units = self._units()
        if self.run.mode is Mode.BOOT:
            return self._confine_init() if _INIT in units else []
        leaving = [unit for unit in self.ledger.get("units", []) if unit not in units]
        if not self.run.dry:
            for unit in leaving:
                self._widen(unit, self.ledger["directive"])
                self.host.discard_scratch(drop_in(unit))
        if self.items:
            self.ledger.update({"units": [*units, *leaving], "directive": self.items[-1]["directive"]})
        outcomes = super().converge()
        if leaving and not self.run.dry and self.ledger["directive"] == CPUSET:
            # An administrator's own list, which ours overrode, is in force again.
            self._apply_lists([one for unit in leaving for one in systemd.instances(self.host, unit)])
        self.ledger["units"] = units
        if not self.items:
            return outcomes
        for unit in self.run.unconfined.intersection(units) if outcomes[0].changed and not self.run.dry else ():
            self._widen(unit, self.ledger["directive"])
        held = (unit for unit in units if unit not in self.run.unconfined)
        running = [instance for unit in held for instance in systemd.instances(self.host, unit)]
        return [*outcomes, *self._enforce(running, just_written=outcomes[0].changed), *self._not_installed()]

    def stand_down(self) -> None:
        """systemd has read the stale drop-ins before any unit of ours can run, so they are overridden."""
        directive = self.items[-1]["directive"]
        for unit in self._units():
            self.write(stand_down_drop_in(unit), self._override(unit))
            self._widen(unit, directive)
        self.run.command(DAEMON_RELOAD)

    def outcome(
        self, wanted: dict[str, Content | None], found: dict[str, Content | None], changes: dict[str, Content | None]
    ) -> Outcome:
        outcome = super().outcome(wanted, found, changes)
        if changes:
            before, after = (
                "".join(f"# {part}\n{text_of(side[part])}" for part in changes if side[part])
                for side in (found, changes)
            )
            outcome.diff = (before, after)
            if all(part.startswith("/run/") and value is None for part, value in changes.items()):
                outcome.detail = "the confinement was lifted for a time, and can now be in force; run site"
        return outcome

    def show(self, values: dict[str, Content | None]) -> str:
        held = {part: re.findall(rf"(?:{CPUSET}|{AFFINITY})=(.+)", text_of(value)) for part, value in values.items()}
        units = [posixpath.basename(posixpath.dirname(part))[:-2] for part, lists in held.items() if lists]
        cpus = " or ".join(dict.fromkeys(lists[-1] for lists in held.values() if lists))
        return f"{', '.join(units)} on {cpus}" if units else "not confined"

    def _override(self, unit: str) -> Content:
        return _file(unit, self.items[-1]["directive"], cpuset.to_list(self._every_cpu()))

    def _confine_init(self) -> list[Outcome]:
        """Before version 253, systemd sets up its own cgroup at boot before it has read the drop-ins for that."""
        path, cpus = f"{cgroups.folder_of(self.host, _INIT)}/cpuset.cpus", self.items[-1]["cpus"]
        if self.host.value(path) != "":
            return []
        self.host.poke(path, cpus)
        return [Outcome(CHANGED, cpus, "every CPU", changed=True, label=f"CPUs of {_INIT}")]

    def _units(self) -> list[str]:
        found = (systemd.real_name(self.host, unit) for unit in (self.items[-1]["units"] if self.items else []))
        return list(dict.fromkeys(unit for unit in found if unit))

    def _not_installed(self) -> list[Outcome]:
        item = self.items[-1]
        missing = [] if item["optional"] else [unit for unit in item["units"] if not systemd.real_name(self.host, unit)]
        return [Outcome(NOT_APPLICABLE, detail=f"{unit} is not installed", label=f"CPUs of {unit}") for unit in missing]

    def _enforce(self, units: list[str], just_written: bool) -> list[Outcome]:
        is_live = self.host.has_systemd()
        if self.run.dry and just_written:
            return []
        # A sysroot's cgroups can be judged but not moved, and those that a container sees are not its own.
        is_captured = self.host.is_capture and self.run.mode is Mode.VERIFY
        strays = self._strays(units, is_live) if is_live or is_captured else {}
        left = strays
        if strays and not self.run.dry:
            self._apply_now(list(strays))
            self.host.wait_until(lambda: not self._strays(list(strays), is_live), _SETTLE_SECONDS)
            left = self._strays(list(strays), is_live)
        outcomes = []
        for unit, cpus in strays.items():
            stuck = unit in left and not self.run.dry
            if stuck or not just_written:
                cause = (
                    "another drop-in, `systemctl set-property`, a slice above it or the program itself sets its CPUs; "
                    f"see systemctl cat {unit}"
                )
                wanted, found, label = self.items[-1]["cpus"], cpuset.to_list(cpus), f"CPUs of {unit}"
                outcomes.append(Outcome(DRIFT if stuck else CHANGED, wanted, found, cause, not stuck, label))
        return outcomes

    def _strays(self, units: list[str], is_live: bool) -> dict[str, CpuSet]:
        """The running units that are not on their CPUs, with those that they have."""
        item = self.items[-1]
        wanted = cpuset.parse(item["cpus"])
        strays = {}
        for unit in units:
            folder = cgroups.folder_of(self.host, unit)
            if folder is None:
                continue
            if item["directive"] == AFFINITY:
                masks = (cgroups.affinity(self.host, pid) for pid in cgroups.processes(self.host, folder))
                found = next((mask for mask in masks if mask and not mask <= wanted), None)
            elif is_live or self.host.exists(f"{folder}/cpuset.cpus.effective"):
                found = cgroups.effective_cpus(self.host, folder)
            else:
                continue
            if found and found != wanted:
                strays[unit] = found
        return strays

    def _apply_now(self, units: list[str]) -> None:
        item = self.items[-1]
        if item["directive"] == AFFINITY:
            for unit in units:
                self._move_processes(unit, item["cpus"])
        else:
            self._apply_lists(units)

    def _apply_lists(self, units: list[str]) -> None:
        """Give running units the AllowedCPUs= of their files, which systemd 257 does not do at a reload."""
        self.run.command(DAEMON_RELOAD)
        with suppress(ValueError):
            self.run.record.todo.remove(DAEMON_RELOAD)
        for unit in units:
            folder = cgroups.folder_of(self.host, unit)
            listed = folder and systemd.show(self.host, unit, CPUSET).get(CPUSET)
            if listed and cpuset.parse(listed) != cpuset.parse(self.host.value(f"{folder}/cpuset.cpus") or ""):
                self._set_property(unit, cpuset.to_list(cpuset.parse(listed)))

    def _set_property(self, unit: str, cpus: str) -> None:
        """The drop-in that systemctl leaves for it would outlast ours, so that is put back as it was."""
        path = f"/run/systemd/system.control/{unit}.d/50-{CPUSET}.conf"
        before = self.read(path)
        self.run.later(DAEMON_RELOAD)
        self.run.command(["systemctl", "set-property", "--runtime", "--", unit, f"{CPUSET}={cpus}"])
        self.write(path, before)

    def _widen(self, unit: str, directive: str) -> None:
        """Dropping the setting is not enough: the kernel refuses systemd's empty list for a cgroup with processes."""
        if not self.host.has_systemd():
            return
        every = cpuset.to_list(self._every_cpu())
        for instance in systemd.instances(self.host, unit):
            if directive == AFFINITY:
                self._move_processes(instance, every)
            elif (folder := cgroups.folder_of(self.host, instance)) and self.host.value(f"{folder}/cpuset.cpus"):
                self.host.poke(f"{folder}/cpuset.cpus", every)

    def _move_processes(self, unit: str, cpus: str) -> None:
        folder = cgroups.folder_of(self.host, unit) if unit.endswith(".service") else None
        for pid in cgroups.processes(self.host, folder) if folder else []:
            try:
                self.run.command(["taskset", "--all-tasks", "--cpu-list", "--pid", cpus, pid])
            except EpycError as error:
                if self.host.exists(f"/proc/{pid}"):
                    self.run.warnings.append(str(error))

    def _every_cpu(self) -> CpuSet:
        return cpuset.parse(self.host.value(f"{CPU}/present") or self.host.value(f"{CPU}/online") or "")


def _file(unit: str, directive: str, cpus: str) -> Content:
    # Assignments add up, and the empty one discards those of earlier files.
    section = unit.rpartition(".")[2].capitalize()
    text = f"# Managed by ccx.epyc, which overwrites any edit.\n[{section}]\n{directive}=\n{directive}={cpus}\n"
    return {"content": text, "mode": 0o644}
