# SPDX-License-Identifier: GPL-3.0-or-later
"""One change, to the host's power policy or to a VM. Applying, verifying and undoing all go through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.outcome import CHANGED, NEEDS_RESTART, OK, PENDING_REBOOT, Code, OutcomeData, Status
from . import record
from .model import CORES_PER_NODE, CORES_PER_SOCKET, IS_TEMPLATE, POWER_POLICY, Readings, Values, Vm

ROLE = "esxi"
# One item stands for all entries of `epyc_guests` that match no VM of this host.
ABSENT_GUESTS = "guests listed but not here"


@dataclass(frozen=True)
class Step:
    found: Values
    originals: Values
    # What has an original and is not in here goes back to it.
    wanted: Values
    # None for the host itself.
    vm: Vm | None = None
    on_offer: Sequence[str] = ()
    # Why a run that tunes undoes this, or empty.
    dropped: str = ""

    @property
    def item(self) -> str:
        return f"guest {self.vm.name}" if self.vm else POWER_POLICY

    @cached_property
    def unfit(self) -> Values:
        """The originals that cannot be put back, since the VM or the host has changed."""
        due = {name: value for name, value in self.originals.items() if name not in self.wanted}
        return {name: value for name, value in due.items() if self.found.get(name) != value and not self._fits(name)}

    def _fits(self, name: str) -> bool:
        value = self.originals[name]
        if self.vm is None:
            return value in self.on_offer
        must_divide = name in (CORES_PER_SOCKET, CORES_PER_NODE)
        return name in self.found and not (must_divide and self.vm.vcpus % (int(value or 0) or 1))

    @cached_property
    def target(self) -> Values:
        return {name: value for name, value in self.originals.items() if name not in self.unfit} | self.wanted

    @cached_property
    def changes(self) -> Values:
        return {name: value for name, value in self.target.items() if self.found[name] != value}

    @cached_property
    def kept(self) -> Values:
        """The originals after the step."""
        known = {name: self.found[name] for name in self.changes} | self.originals
        return {name: value for name, value in known.items() if name in self.wanted}

    @property
    def has_work(self) -> bool:
        return bool(self.changes) or self.kept != self.originals

    @property
    def was_edited(self) -> bool:
        """Whether a value that is due was changed after the VM was tuned, as opposed to the plan."""
        if self.vm is None or not self.originals:
            return False
        given = record.last_set(self.vm.record) or self.wanted
        return any(self.found[name] != given[name] for name in self.changes if name in given)

    @property
    def refusal(self) -> str:
        """Why the work cannot be done at all, or empty."""
        if self.has_work and self.vm and self.vm.obstacle == IS_TEMPLATE:
            return "it has become a template, which takes no change; convert it to a VM, run again, and convert it back"
        return ""

    @property
    def wait(self) -> str:
        """Why the work cannot be done now, or empty."""
        if not self.has_work or self.vm is None or self.vm.power == "off":
            return ""
        return f"it is {self.vm.power}, so it is not changed; power it off, and run again"

    def outcome(self) -> OutcomeData:
        """As it will be, if the step goes well."""
        wanted, found = self._show(self.target), self._show({name: self.found[name] for name in self.target})
        if self.wait:
            detail = f"{self.dropped}, and is to be undone; {self.wait}" if self.dropped else self.wait
            return outcome(self.item, PENDING_REBOOT, wanted, found, detail, NEEDS_RESTART)
        detail = self.dropped and f"{self.dropped}, so its tuning is undone"
        return outcome(self.item, CHANGED if self.has_work else OK, wanted, found, detail)

    def diff(self) -> dict[str, str]:
        before, after = (
            "".join(f"{name} = {values[name] or 'automatic'}\n" for name in sorted(self.target))
            for values in (self.found, self.target)
        )
        return {"before_header": self.item, "after_header": self.item, "before": before, "after": after}

    def _show(self, values: Values) -> str:
        shown = {name: values[name] or "automatic" for name in sorted(values)}
        return " ".join(f"{name}={value}" if self.vm else value for name, value in shown.items())


def policy_step(readings: Readings, wanted: Values) -> Step:
    originals = record.decode(record.in_motd(readings.motd), f"the line of ccx.epyc in the host's {record.MOTD}")
    return Step({POWER_POLICY: readings.policy}, originals, wanted, on_offer=readings.policies_on_offer)


def vm_step(vm: Vm, wanted: Values) -> Step:
    return Step(vm.values, record.decode(vm.record, f"the setting {record.VM_KEY} of the VM {vm.name}"), wanted, vm)


def outcome(
    item: str, status: Status, wanted: str = "", found: str = "", detail: str = "", code: Code = ""
) -> OutcomeData:
    is_policy = item == POWER_POLICY
    subjects = {POWER_POLICY: ["esxi_power_policy"], ABSENT_GUESTS: []}
    return {
        "role": ROLE,
        "subjects": subjects.get(item, [item.replace(" ", ":", 1)]),
        "kind": "power_policy" if is_policy else "guest",
        "item": item,
        "status": status,
        "changed": status == CHANGED,
        "wanted": wanted,
        "found": found,
        "detail": detail,
        "code": code,
    }
