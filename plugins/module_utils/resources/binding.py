# SPDX-License-Identifier: GPL-3.0-or-later
"""The effect of a service's binding drop-in, which systemd applies only when the service starts."""

from __future__ import annotations

from typing import Literal, TypedDict

from .. import cgroups, cpuset, systemd
from ..cpuset import CpuSet
from ..errors import NotApplicable
from ..outcome import CHANGED, DRIFT, NOT_APPLICABLE, OK, Outcome
from ..record.model import Item, Ledger
from ..systemd import DAEMON_RELOAD
from .base import Resource
from .run import Mode

_UNBOUND = "# Managed by ccx.epyc: the CPU layout changed.\n[Service]\nCPUAffinity=\nNUMAPolicy=default\nNUMAMask=\n"


class _ForDevice(TypedDict, total=False):
    environment: dict[str, str]


class Bound(_ForDevice):
    """What the drop-in says. `nodes` and `slice` may be empty."""

    cpus: str
    policy: str
    nodes: str
    slice: str


class BindingItem(Item):
    """Its name is the service's, or that of a template, for all of its instances."""

    kind: Literal["binding"]
    binding: Bound
    restart: bool


class BindingLedger(Ledger, total=False):
    binding: Bound
    # The invocations that were running when that binding was written, with spaces between.
    outdated: str | None


class Binding(Resource[BindingItem, BindingLedger]):
    kind = "binding"

    def converge(self) -> list[Outcome]:
        lifted = self._lift_stand_down()
        running = {unit: invocation for unit in self._units() if (invocation := self._invocation(unit))}
        if not self.items:
            for unit in () if self.run.dry else running:
                self.run.warnings.append(f"{unit} keeps its CPUs and memory policy until it is restarted")
            return [Outcome(CHANGED if lifted else OK, changed=lifted)]
        item = self.items[-1]
        cpus = item["binding"]["cpus"]
        if lifted or self.ledger.get("binding") != item["binding"]:
            self.ledger.update({"binding": item["binding"], "outdated": " ".join(running.values()) or None})
            self.run.save()
        if not systemd.real_name(self.host, self.name):
            self.run.warnings.append(f"epyc_services: {self.name} is not installed, so its binding moves nothing yet")
            raise NotApplicable(f"{self.name} is not installed")
        outdated = (self.ledger["outdated"] or "").split()
        outcomes = []
        for unit in self._units():
            if outcome := self._mend(unit, running.get(unit) in outdated):
                outcome.changed |= lifted
                outcome.label = f"binding {unit}" if "@." in self.name else ""
                outcomes.append(outcome)
        return outcomes or [Outcome(CHANGED if lifted else OK, cpus, cpus, changed=lifted)]

    def _mend(self, unit: str, is_outdated: bool) -> Outcome | None:
        """None for a unit that is as it should be."""
        item, actual = self.items[-1], self._cpus(unit)
        cpus, found = item["binding"]["cpus"], cpuset.to_list(actual)
        # Only a run from before the drop-in is restarted, so one that picks its own CPUs is not restarted for ever.
        if is_outdated and not item["restart"]:
            advice = f"it started before it was bound; run systemctl restart {unit}, or set restart: true"
            return Outcome(DRIFT, cpus, found, advice)
        if is_outdated:
            if not self.run.dry:
                self.run.command(["systemctl", "try-restart", unit])
            return Outcome(CHANGED, cpus, found, "it started before it was bound", changed=True)
        if self._can_judge() and actual - cpuset.parse(cpus):
            cause = f"another drop-in, its slice or the program itself sets its CPUs; see systemctl cat {unit}"
            return Outcome(DRIFT, cpus, found, cause)
        if self._invocation(unit) and not actual:
            return Outcome(NOT_APPLICABLE, detail=f"{unit} is active but has no process; bind the unit that has")
        return None

    def stand_down(self) -> None:
        """systemd has read the stale drop-in before any unit of ours can run, so it is overridden."""
        self.run.write_file(self._override(), _UNBOUND, 0o644)
        self.run.command(DAEMON_RELOAD)

    def _override(self) -> str:
        return f"/run/systemd/system/{self.name}.d/71-epyc-stand-down.conf"

    def _lift_stand_down(self) -> bool:
        if not self.host.exists(self._override()):
            return False
        if not self.run.dry:
            self.host.remove(self._override())
            self.run.command(DAEMON_RELOAD)
        return True

    def _units(self) -> list[str]:
        """The service, or those of a template's running instances that have no binding of their own."""
        if "@." not in self.name:
            return [systemd.real_name(self.host, self.name) or self.name]
        instances = systemd.instances(self.host, self.name)
        return [unit for unit in instances if not self.run.record.items_of(f"{self.kind}:{unit}")]

    def _invocation(self, unit: str) -> str | None:
        return systemd.invocation(self.host, unit) if self.host.has_systemd() else None

    def _can_judge(self) -> bool:
        return self.host.has_systemd() or self.run.mode is Mode.VERIFY

    def _cpus(self, unit: str) -> CpuSet:
        folder = cgroups.folder_of(self.host, unit)
        pids = cgroups.processes_beneath(self.host, folder) if folder else []
        return frozenset(cpu for pid in pids for cpu in cgroups.affinity(self.host, pid) or ())
