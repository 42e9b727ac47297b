# SPDX-License-Identifier: GPL-3.0-or-later
"""Every pinned IRQ of a host."""

from __future__ import annotations

import errno
from typing import Literal, TypedDict

from .. import cpuset
from ..irq.assignment import BUDGET, DeviceIrqs, assign
from ..irq.inventory import PROC_IRQ, Irq, Source, affinity_path, is_managed, read_sources
from ..irq.policy import SELECTORS, Policy, PolicyFields, matches
from ..outcome import CHANGED, NOT_APPLICABLE, OK, Outcome
from ..record.model import Ledger
from ..state.power import CPU
from .base import Resource
from .knob import require_writable
from .run import Mode

_SHOWN = 4


class IrqItem(PolicyFields):
    kind: Literal["irq"]


class RefusedIrqs(TypedDict):
    """What the kernel would not move in one boot."""

    boot_id: str
    keys: list[str]


class IrqLedger(Ledger, total=False):
    # By device and queue.
    originals: dict[str, str]
    pins: dict[str, int]
    # By device, the CPUs that its pins were chosen from.
    homes: dict[str, str]
    refused: RefusedIrqs


class Pins(Resource[IrqItem, IrqLedger]):
    kind = "irq"
    at_boot = True

    def converge(self) -> list[Outcome]:
        require_writable(self.host, PROC_IRQ)
        self.policy = Policy(self.items)
        self.sources = read_sources(self.host)
        self.pools = {source.address: self.policy.pools(source) for source in self.sources}
        self.irqs = {irq.key: irq for source in self.sources for irq in source.irqs}
        self.originals: dict[str, str] = self.ledger.setdefault("originals", {})
        self.pins: dict[str, int] = self.ledger.setdefault("pins", {})
        self._forget_outdated()
        claimed = [irq for source in self.sources if self.pools[source.address][0] for irq in source.irqs]
        found = self._affinities([*claimed, *(self.irqs[key] for key in self.originals if key in self.irqs)])
        self.managed = {irq.key for irq in claimed if irq.key in found and self._is_managed(irq, found[irq.key])}
        self.movable = {irq.key for irq in claimed if irq.key in found} - self.managed
        for key in sorted(self.movable):
            self.originals.setdefault(key, found[key])
        moved = self._give_back(found) | self._pin(found)
        outcomes = [outcome for source in self.sources for outcome in self._outcomes(source, found, moved)]
        if self.run.mode is Mode.BOOT:
            # The timer would repeat the rest in the journal every minute.
            return [outcome for outcome in outcomes if outcome.changed]
        return outcomes + self._idle_rules()

    def _affinities(self, irqs: list[Irq]) -> dict[str, str]:
        return {irq.key: value for irq in dict.fromkeys(irqs) if (value := self.host.value(affinity_path(irq)))}

    def _forget_outdated(self) -> None:
        """Pins stand while their device's CPUs do. Those of an absent device wait for its return."""
        homes = self.ledger.setdefault("homes", {})
        now = {address: " ".join(map(cpuset.to_list, home)) for address, (home, _) in self.pools.items()}
        for key in list(self.pins):
            address = key.rpartition("/")[0]
            if address in now and now[address] != homes.get(address):
                del self.pins[key]
        homes.update({address: home for address, home in now.items() if home or address in homes})
        if "refused" in self.ledger and self.ledger["refused"]["boot_id"] != self.host.boot_id():
            del self.ledger["refused"]

    def _is_managed(self, irq: Irq, affinity: str) -> bool:
        if "refused" in self.ledger and irq.key in self.ledger["refused"]["keys"]:
            return True
        return affinity != str(self.pins.get(irq.key)) and is_managed(self.host, irq)

    def _give_back(self, found: dict[str, str]) -> dict[str, str]:
        """Restore the IRQs that are pinned no longer, and say which of them move."""
        released = [key for key in self.originals if key in found and key not in self.movable]
        moved = {key: self._restored(key) for key in released if key not in self.managed}
        moved = {key: original for key, original in moved.items() if original != found[key]}
        if moved:
            self.run.save()
        for key, original in list(moved.items()):
            if refusal := self._write(key, original):
                # As when its CPUs have gone offline since. That must not block a revert.
                self.run.left.append(f"IRQ {key} stays on CPU {found[key]}: {refusal.strerror}")
                del moved[key]
        for key in released:
            del self.originals[key]
            self.pins.pop(key, None)
        return moved

    def _restored(self, key: str) -> str:
        """The kernel refuses a list that names CPUs which it does not have, as after SMT was turned off."""
        cpus, possible = cpuset.parse(self.originals[key]), cpuset.parse(self.host.value(f"{CPU}/possible") or "")
        return self.originals[key] if not possible or cpus <= possible else cpuset.to_list(cpus & possible or possible)

    def _pin(self, found: dict[str, str]) -> dict[str, str]:
        """Pin the movable IRQs, and say which of them move. What the kernel refuses is assigned again."""
        now, full = dict(found), frozenset[int]()
        while True:
            devices = [
                DeviceIrqs([irq.key for irq in source.irqs if irq.key in self.movable], [*home, *spare])
                for source in self.sources
                for home, spare in [self.pools[source.address]]
            ]
            pins = assign(devices, self.policy.ccxs, self.pins, full)
            for key in self.movable - pins.keys():
                self.pins.pop(key, None)
            self.pins.update(pins)
            self.run.save()
            refusals = 0
            for key, cpu in pins.items():
                if now[key] == str(cpu):
                    continue
                refusal = self._write(key, str(cpu))
                if refusal is None:
                    now[key] = str(cpu)
                    continue
                refusals += 1
                del self.pins[key]
                if refusal.errno in (errno.ENOSPC, errno.EINVAL):
                    # Out of vectors, or offline.
                    full |= {cpu}
                else:
                    self._give_up(key, refusal)
            if not refusals:
                return {key: now[key] for key in pins if now[key] != found[key]}

    def _write(self, key: str, cpus: str) -> OSError | None:
        """The kernel's refusal of this IRQ or these CPUs, if any. Other errors raise."""
        try:
            if not self.run.dry:
                self.host.poke(affinity_path(self.irqs[key]), cpus)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.EPERM, errno.ENOSPC, errno.EINVAL, errno.EBUSY, errno.ENOENT):
                raise
            return error
        return None

    def _give_up(self, key: str, refusal: OSError) -> None:
        self.movable.remove(key)
        if refusal.errno in (errno.EIO, errno.EPERM):
            self.managed.add(key)
            del self.originals[key]
            refused = self.ledger.setdefault("refused", {"boot_id": self.host.boot_id(), "keys": []})
            refused["keys"].append(key)
        elif refusal.errno == errno.EBUSY:
            self.run.warnings.append(f"IRQ {key} is still on its way to another CPU; the timer will pin it")

    def _outcomes(self, source: Source, found: dict[str, str], moved: dict[str, str]) -> list[Outcome]:
        label, outcomes = f"IRQs of {source.label}", []
        pinned = [irq for irq in source.irqs if irq.key in self.movable]
        if changed := [irq for irq in source.irqs if irq.key in moved]:
            before, after = (self._lines(changed, side) for side in (found, moved))
            cause = "another tool, an operator or the driver moved it; the timer pins it again within a minute"
            diff = ("\n".join([*before, ""]), "\n".join([*after, ""]))
            outcomes.append(Outcome(CHANGED, _brief(after), _brief(before), cause, True, label, diff))
        elif pinned:
            shown = f"{len(pinned)} on CPUs {cpuset.to_list(self.pins[i.key] for i in pinned if i.key in self.pins)}"
            outcomes.append(Outcome(OK, shown, shown, label=label))
        if count := sum(irq.key in self.managed for irq in source.irqs):
            detail = f"{count} kernel-managed: the kernel alone places them"
            outcomes.append(Outcome(NOT_APPLICABLE, detail=detail, label=f"managed {label}"))
        home = frozenset[int]().union(*self.pools[source.address][0])
        if beyond := [self.pins.get(irq.key) for irq in pinned if self.pins.get(irq.key) not in home]:
            near = cpuset.to_list(cpu for cpu in beyond if cpu is not None)
            detail = f"{len(beyond)} overflow CPUs {cpuset.to_list(home)}, which have no room (at most {BUDGET} each)"
            detail += f"; placed near the device, on {near}" if near else ""
            detail += f"; {beyond.count(None)} left where they were" if None in beyond else ""
            outcomes.append(Outcome(NOT_APPLICABLE, detail=detail, label=f"overflowing {label}"))
            if changed:
                self.run.warnings.append(f"{label}: {detail}")
        return outcomes

    def _lines(self, irqs: list[Irq], affinities: dict[str, str]) -> list[str]:
        return [f"IRQ {irq.number} ({','.join(irq.handlers) or irq.key}) on {affinities[irq.key]}" for irq in irqs]

    def _idle_rules(self) -> list[Outcome]:
        idle = [rule for rule in self.policy.rules if not any(matches(rule, source) for source in self.sources)]
        names = [" ".join(f"{name}={rule[name]}" for name in SELECTORS if name in rule) for rule in idle]
        return [Outcome(NOT_APPLICABLE, detail="no device matches it now", label=f"IRQ rule {name}") for name in names]


def _brief(lines: list[str]) -> str:
    return "; ".join(lines[:_SHOWN]) + (f"; and {len(lines) - _SHOWN} more" if len(lines) > _SHOWN else "")
