# SPDX-License-Identifier: GPL-3.0-or-later
"""The effect of a service's binding drop-in, which systemd applies only when the service starts."""

from __future__ import annotations

from typing import Literal, TypedDict

from .. import cgroups, cpuset, systemd
from ..cpuset import CpuSet
from ..errors import NotApplicable
from ..outcome import CHANGED, DRIFT, OK, Outcome
from ..record.model import Item, Ledger
from ..systemd import DAEMON_RELOAD
from .base import Resource
from .run import Mode

_UNBOUND = "# Managed by ccx.epyc: the CPU layout changed.\n[Service]\nCPUAffinity=\nNUMAPolicy=default\nNUMAMask=\n"


class Bound(TypedDict):
    """What the drop-in says. `nodes` and `slice` may be empty."""

    cpus: str
    policy: str
    nodes: str
    slice: str


class BindingItem(Item):
    """Its name is the unit's."""

    kind: Literal["binding"]
    binding: Bound
    restart: bool


class BindingLedger(Ledger, total=False):
    binding: Bound
    # The invocation of the service that was running when that binding was written.
    outdated: str | None


class Binding(Resource[BindingItem, BindingLedger]):
    kind = "binding"

    def converge(self) -> list[Outcome]:
        lifted = self._lift_stand_down()
        if not self.items:
            if self._invocation() and not self.run.dry:
                self.run.warnings.append(f"{self.name} keeps its CPUs and memory policy until it is restarted")
            return [Outcome(CHANGED if lifted else OK, changed=lifted)]
        item = self.items[-1]
        cpus = item["binding"]["cpus"]
        if lifted or self.ledger.get("binding") != item["binding"]:
            self.ledger.update({"binding": item["binding"], "outdated": self._invocation()})
            self.run.save()
        if not systemd.real_name(self.host, self.name):
            raise NotApplicable(f"{self.name} is not installed")
        # Only a run from before the drop-in is restarted, so one that picks its own CPUs is not restarted for ever.
        if self._invocation() and self._invocation() == self.ledger["outdated"]:
            if not item["restart"]:
                advice = f"it started before it was bound; run systemctl restart {self.name}, or set restart: true"
                return [Outcome(DRIFT, cpus, self._found(), advice, changed=lifted)]
            found = self._found()
            if not self.run.dry:
                self.run.command(["systemctl", "try-restart", self.name])
            return [Outcome(CHANGED, cpus, found, "it started before it was bound", changed=True)]
        if self._can_judge() and self._cpus() - cpuset.parse(cpus):
            cause = f"another drop-in, its slice or the program itself sets its CPUs; see systemctl cat {self.name}"
            return [Outcome(DRIFT, cpus, self._found(), cause)]
        return [Outcome(CHANGED if lifted else OK, cpus, cpus, changed=lifted)]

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

    def _real_name(self) -> str:
        return systemd.real_name(self.host, self.name) or self.name

    def _invocation(self) -> str | None:
        """What tells this run of the service from the next."""
        path = f"/run/systemd/units/invocation:{self._real_name()}"
        return self.host.readlink(path) if self.host.has_systemd() else None

    def _can_judge(self) -> bool:
        return self.host.has_systemd() or self.run.mode is Mode.VERIFY

    def _cpus(self) -> CpuSet:
        folder = cgroups.folder_of(self.host, self._real_name())
        pids = cgroups.processes(self.host, folder) if folder else []
        return frozenset(cpu for pid in pids for cpu in cgroups.affinity(self.host, pid) or ())

    def _found(self) -> str:
        return cpuset.to_list(self._cpus())
