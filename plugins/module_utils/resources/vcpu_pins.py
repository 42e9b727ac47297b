# SPDX-License-Identifier: GPL-3.0-or-later
"""The CPUs of each thread of a running Proxmox VM. Proxmox's own `affinity` gives all threads the same ones."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, NamedTuple

from .. import cgroups, cpuset
from ..errors import EpycError, NotApplicable
from ..host import Host
from ..outcome import CHANGED, DRIFT, OK, Outcome
from ..record.model import Item, Ledger
from ..virt import proxmox
from .base import Resource, Stage

# A VM with a passed-through device first touches all of its memory.
_START_SECONDS = 3600
_TASKSET = ["taskset", "--pid", "--cpu-list"]


class VcpuPinsItem(Item):
    """Its name is the VM's id."""

    kind: Literal["vcpu_pins"]
    guest: str
    # The VM's option. One that was started with another has its memory elsewhere too, so it is not pinned.
    affinity: str
    # By vCPU, and for every other thread.
    vcpus: list[str]
    helpers: str


class VcpuPinsLedger(Ledger, total=False):
    # What was last in force.
    affinity: str
    vcpus: list[str]


class _Pin(NamedTuple):
    what: str
    thread: str
    cpus: str


class VcpuPins(Resource[VcpuPinsItem, VcpuPinsLedger]):
    kind = "vcpu_pins"
    stage = Stage.GUESTS
    at_boot = True

    def converge(self) -> list[Outcome]:
        pid = proxmox.pid_of(self.host, int(self.name))
        if pid is None:
            return []
        threads = proxmox.vcpu_threads(self.host, pid)
        if not self.items:
            return self._release(pid, threads)
        item, options = self.items[-1], proxmox.started_with(self.host, int(self.name))
        if options.get("affinity") != item["affinity"] or proxmox.vcpus_of(options) != len(item["vcpus"]):
            raise NotApplicable(f"VM {self.name} was started without its tuning, and is pinned at its next start")
        label = f"threads of {item['guest']}"
        if sorted(threads) != list(range(len(item["vcpus"]))):
            wanted, detail = f"{len(item['vcpus'])} vCPU threads", "it is still starting, or QEMU does not name them"
            return [Outcome(DRIFT, wanted, str(len(threads)), detail, label=label)]
        self.ledger.update({"affinity": item["affinity"], "vcpus": item["vcpus"]})
        outcome = self._bring(pid, threads, item["vcpus"], item["helpers"])
        outcome.label = label
        return [outcome]

    def _release(self, pid: str, threads: dict[int, str]) -> list[Outcome]:
        """Threads that are no longer where we put them are someone else's decision."""
        ours = dict(enumerate(self.ledger.get("vcpus", [])))
        if not ours or {vcpu: self._allowed(pid, thread) for vcpu, thread in threads.items()} != ours:
            return []
        return [self._bring(pid, threads, [self.ledger["affinity"]] * len(ours), self.ledger["affinity"])]

    def _bring(self, pid: str, threads: dict[int, str], vcpus: list[str], helpers: str) -> Outcome:
        pins = [_Pin(f"vCPU {vcpu}", threads[vcpu], cpus) for vcpu, cpus in enumerate(vcpus)]
        pins.append(_Pin("the emulator", pid, helpers))
        if not (stray := self._stray(pid, pins)):
            return Outcome(OK, "pinned", "pinned")
        first = stray[0]
        wanted, found = (f"{first.what} on {cpus}" for cpus in (first.cpus, self._allowed(pid, first.thread)))
        self.host.require_commands([*_TASKSET, first.cpus, first.thread], "the VM's threads cannot be moved here")
        if not self.run.dry:
            self.run.save()
            for pin in stray:
                self.host.run([*_TASKSET, pin.cpus, pin.thread])
            for thread in set(self.host.listdir(f"/proc/{pid}/task")) - {pid, *threads.values()}:
                # Workers come and go, and the kernel keeps io_uring's to itself.
                with suppress(EpycError):
                    self.host.run([*_TASKSET, helpers, thread])
            for pin in self._stray(pid, pins):
                raise EpycError(f"the kernel does not hold {pin.what} to {pin.cpus}; see the cpuset of qemu.slice")
        cause = f"a hookscript or another tool moved it, or epyc-pin@{self.name}.service failed"
        return Outcome(CHANGED, wanted, found, cause, changed=True)

    def _stray(self, pid: str, pins: list[_Pin]) -> list[_Pin]:
        return [pin for pin in pins if self._allowed(pid, pin.thread) not in (None, pin.cpus)]

    def _allowed(self, pid: str, thread: str) -> str | None:
        cpus = cgroups.affinity(self.host, f"{pid}/task/{thread}")
        return None if cpus is None else cpuset.to_list(cpus)


def await_vcpus(host: Host, vmid: int) -> None:
    """Proxmox makes a VM's scope before it starts QEMU in it. If that fails, the scope goes."""

    def is_over() -> bool:
        pid = proxmox.pid_of(host, vmid)
        if pid and len(proxmox.vcpu_threads(host, pid)) >= proxmox.vcpus_of(proxmox.started_with(host, vmid)):
            return True
        return not cgroups.populated(host, (f"qemu.slice/{vmid}.scope",))

    host.wait_until(is_over, _START_SECONDS)
