# SPDX-License-Identifier: GPL-3.0-or-later
"""A pool of huge pages of one size.

Item: `name` (the size in kB) and `nodes`, the page count for each node id.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from .. import sizes
from ..change.record import Record, key_of
from ..change.resource import DRIFT, PENDING_REBOOT, Cells, Outcome
from ..change.run import Mode
from ..errors import NotApplicable
from ..host import Host
from ..state.virt import read_defined
from ..virt import pages
from .knob import require_writable

_NODES = "/sys/devices/system/node"
_ATTEMPTS = 3
# What a live allocation leaves free on each node: a fiftieth of it, and at least this.
_MIN_HEADROOM_KB = 128 << 10


def pending(host: Host, record: Record) -> dict[str, str]:
    """The pools that were asked for since this boot began and are still short."""
    items = [item for subject in record.wanted.get("memory", {}).values() for item in subject["items"]]
    found = {}
    for item in (item for item in items if item["kind"] == "hugepages"):
        ledger = record.ledgers.get(key_of(item), {})
        waits = "stuck" in ledger and ledger.get("asked_in") == host.boot_id()
        if waits and (short := _shortfall(host, item["name"], item["nodes"])):
            found[_label(item["name"])] = short
    return found


class HugePages(Cells):
    at_boot = True
    cause = "another tool or an operator resized the pool"

    def wanted(self) -> dict[str, Any]:
        """The planned counts, as far as free memory allows now."""
        return {node: min(count, self._reachable(node)) for node, count in self.items[-1]["nodes"].items()}

    def read(self, cell: str) -> int:
        count = _count(self.host, self.name, cell)
        if count is None:
            raise NotApplicable(f"node {cell} has no pool of {sizes.show(int(self.name))} pages")
        require_writable(self.host, _pool(self.name, cell))
        return count

    def write_all(self, changes: dict[str, Any]) -> None:
        """The kernel reports success for a partial allocation, so compact the node and try again."""
        for node, count in changes.items():
            for attempt in range(_ATTEMPTS):
                if attempt:
                    with suppress(OSError):
                        self.host.poke(f"{_NODES}/node{node}/compact", "1")
                self.host.poke(f"{_pool(self.name, node)}/nr_hugepages", str(count))
                if self.read(node) >= count:
                    break

    def show(self, values: dict[str, Any]) -> str:
        return ",".join(f"{node}:{count}" for node, count in values.items())

    def converge(self) -> list[Outcome]:
        if not self.items:
            self._spare_domains()
            return super().converge()
        planned, boot_id = self.items[-1]["nodes"], self.host.boot_id()
        if self.ledger.get("asked") != planned:
            self.ledger.update(asked=planned, asked_in=boot_id)
        before = {node: self.read(node) for node in planned}
        if self.ledger.get("stuck") == self._situation(planned):
            outcome = Outcome(wanted=self.show(planned), found=self.show(before))
        else:
            self.ledger.pop("stuck", None)
            outcome = super().converge()[0]
        expected = self.wanted() if self.run.dry and outcome.changed else {node: self.read(node) for node in planned}
        outcome.label, outcome.wanted = _label(self.name), self.show(planned)
        if any(expected[node] < count for node, count in planned.items()):
            if not self.run.dry:
                # Free memory moves all the time. Trying again on every run would report a change on every run.
                self.ledger["stuck"] = self._situation(planned)
                outcome.changed = expected != before
            outcome.found = self.show(before if self.run.dry else expected)
            self._explain_shortfall(outcome, _describe(self.name, planned, expected))
        return [outcome]

    def _spare_domains(self) -> None:
        """Domains that we tuned are untuned along with the pool. Others keep what they need of it."""
        originals, tuned = self.ledger.get("originals", {}), Record(self.host).ledgers
        others = [domain for domain in read_defined(self.host, []) if f"domain:{domain['name']}" not in tuned]
        counts = {node: _count(self.host, self.name, node) or 0 for node in originals}
        kept, names = pages.to_keep(others, int(self.name), counts)
        if more := {node: count for node, count in kept.items() if count > originals[node]}:
            originals.update(more)
            self.run.warnings.append(
                f"{_label(self.name)} ({self.show(more)}) are left for {', '.join(names)}, but only until the next boot"
            )

    def _situation(self, planned: dict[str, int]) -> list[Any]:
        """A pool that came up short is tried again once any of this has changed."""
        counts = {node: self.read(node) for node in planned}
        return [self.host.boot_id(), planned, counts, {"enough_is_free": self.wanted() == planned}]

    def _explain_shortfall(self, outcome: Outcome, shortfall: str) -> None:
        # Under `verify`, a pool that no run has found short was shrunk afterwards.
        shrunk = self.run.mode is Mode.VERIFY and "stuck" not in self.ledger
        if self.ledger["asked_in"] == self.host.boot_id() and not shrunk:
            outcome.status, outcome.detail = PENDING_REBOOT, shortfall
        else:
            outcome.status = DRIFT
            outcome.detail = f"{shortfall}; free memory is too little or too fragmented, or the pool was shrunk"

    def _reachable(self, node: str) -> int:
        meminfo = self.host.value(f"{_NODES}/node{node}/meminfo") or ""
        total, free = (int((re.findall(rf"{name}: *(\d+)", meminfo) or [0])[0]) for name in ("MemTotal", "MemFree"))
        spare = free - max(total // 50, _MIN_HEADROOM_KB)
        return self.read(node) + max(spare, 0) // int(self.name)


def _pool(size_kb: str, node: str) -> str:
    return f"{_NODES}/node{node}/hugepages/hugepages-{size_kb}kB"


def _count(host: Host, size_kb: str, node: str) -> int | None:
    """Pages in use beyond the pool's size are surplus: they go back to the kernel once they are free."""
    total = host.value(f"{_pool(size_kb, node)}/nr_hugepages")
    return None if total is None else int(total) - int(host.value(f"{_pool(size_kb, node)}/surplus_hugepages") or 0)


def _label(size_kb: str) -> str:
    return f"{sizes.show(int(size_kb))} pages"


def _shortfall(host: Host, size_kb: str, planned: dict[str, int]) -> str:
    counts = {node: count for node in planned if (count := _count(host, size_kb, node)) is not None}
    return _describe(size_kb, planned, counts)


def _describe(size_kb: str, planned: dict[str, int], counts: dict[str, int]) -> str:
    short = [f"{planned[node] - count} on node {node}" for node, count in counts.items() if count < planned[node]]
    return f"{_label(size_kb)} are short by {', '.join(short)}" if short else ""


RESOURCE = HugePages
