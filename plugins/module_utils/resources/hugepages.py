# SPDX-License-Identifier: GPL-3.0-or-later
"""A pool of huge pages of one size. Unplanned nodes are left alone, but for pages that our command line put there."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from .. import sizes
from ..boot import effects
from ..boot.pending import our_page_count
from ..errors import NotApplicable
from ..outcome import DRIFT, PENDING_REBOOT, Outcome
from ..record.model import key_of
from ..record.store import Record
from ..state.pools import PoolItem, PoolLedger, Shortage, describe_shortfall, page_counts, pool_label, recorded_pools
from ..state.virt import read_defined
from ..virt import pages
from ..virt.model import Domain
from .base import ValueResource
from .knob import require_writable
from .run import Mode

_NODES = "/sys/devices/system/node"
_ATTEMPTS = 3
# What a live allocation leaves free on each node: a fiftieth of it, and at least this.
_MIN_HEADROOM_KB = 128 << 10


class HugePages(ValueResource[PoolItem, PoolLedger, int]):
    kind = "hugepages"
    affects_others = True
    cause = "another tool or an operator resized the pool"

    def wanted(self) -> dict[str, int]:
        """The planned counts, as far as free memory allows now."""
        return {node: min(count, self._reachable(node)) for node, count in self.items[-1]["nodes"].items()}

    def read(self, part: str) -> int:
        count = effects.pool_size(self.host, int(self.name), int(part))
        if count is None:
            raise NotApplicable(f"node {part} has no pool of {sizes.show(int(self.name))} pages")
        require_writable(self.host, _pool(self.name, part))
        return count

    def write_all(self, changes: dict[str, int]) -> None:
        """The kernel reports success for a partial allocation, so compact the node and try again."""
        for node, count in sorted(changes.items(), key=lambda change: change[1] > self.read(change[0])):
            for attempt in range(_ATTEMPTS):
                if attempt:
                    with suppress(OSError):
                        self.host.poke(f"{_NODES}/node{node}/compact", "1")
                self.host.poke(f"{_pool(self.name, node)}/nr_hugepages", str(count))
                if self.read(node) >= count:
                    break

    def show(self, values: dict[str, int]) -> str:
        return ",".join(f"{node}:{count}" for node, count in values.items())

    def converge(self) -> list[Outcome]:
        if not self.items:
            self._update_originals({})
            self._spare_domains()
            return super().converge()
        planned, boot_id = self.items[-1]["nodes"], self.host.boot_id()
        before = {node: self.read(node) for node in planned}
        strays = self._update_originals(planned)
        if self.ledger.get("asked") != planned:
            self.ledger.update({"asked": planned, "asked_in": boot_id})
        grows = any(before[node] < count for node, count in planned.items())
        made_room = grows and not self.run.dry and self._shrink_other_pools()
        if self.ledger.get("stuck") == self._situation(planned) and not strays:
            outcome = Outcome(wanted=self.show(planned), found=self.show(before))
        else:
            self.ledger.pop("stuck", None)
            outcome = self._write_planned()
        expected = self.wanted() if self.run.dry and outcome.changed else {node: self.read(node) for node in planned}
        if self.run.mode is Mode.CHECK:
            self.run.coming_pages.update({(int(self.name), node): count for node, count in expected.items()})
        outcome.label, outcome.wanted = pool_label(self.name), self.show(planned)
        if strays:
            outcome.detail = f"the kernel put pages on other nodes at boot ({self.show(strays)})"
        if any(expected[node] < count for node, count in planned.items()):
            if not self.run.dry:
                # Free memory moves all the time. Trying again on every run would report a change on every run.
                self.ledger["stuck"] = self._situation(planned)
                outcome.changed = expected != before or bool(strays)
            outcome.found = self.show(before if self.run.dry else expected)
            self._explain_shortfall(outcome, describe_shortfall(self.name, planned, expected))
        outcome.changed |= made_room
        return [outcome]

    def _write_planned(self) -> Outcome:
        outcome = super().converge()[0]
        if our_page_count(self.host, self.run.record, int(self.name)):
            self.ledger["cleared_in"] = self.host.boot_id()
        return outcome

    def _shrink_other_pools(self) -> bool:
        """Pages of another size may be sitting in the memory that this pool is to have."""
        changed = False
        for item in recorded_pools(self.run.record):
            if item["name"] != self.name:
                counts = page_counts(self.host, item["name"])
                nodes = {node: min(count, counts[node]) for node, count in item["nodes"].items() if node in counts}
                ledger = self.run.record.ledgers.setdefault(key_of(item), {"role": self.ledger["role"]})
                other = HugePages(self.run, item["name"], [{**item, "nodes": nodes}], cast(PoolLedger, ledger))
                other._update_originals(nodes)
                changed |= other._write_planned().changed
        return changed

    def _update_originals(self, planned: dict[str, int]) -> dict[str, int]:
        """Note what each node is to go back to. Gives the strays: the counts of unplanned nodes that are to shrink."""
        counts, originals = page_counts(self.host, self.name), self.originals
        line = our_page_count(self.host, self.run.record, int(self.name))
        booted = effects.pages_from_line(self.host, int(self.name), line.text) if line else {}
        # Once we have freed the boot-time pages, a count that matches the argument was set by someone else.
        is_cleared = self.ledger.get("cleared_in") == self.host.boot_id()
        ours = self.ledger.get("left", []) if is_cleared else list(map(str, booted))
        is_sure = "asked" in self.ledger or (line is not None and line.is_new)
        theirs = {node: 0 if is_sure and node in ours else count for node, count in counts.items()}
        self._follow_layout(counts, theirs)
        for node in planned:
            originals.setdefault(node, theirs[node])
        strays = {node: count for node, count in counts.items() if node in ours and node not in originals}
        kept = self._needed(planned, strays) if planned and strays else {}
        self.ledger["left"] = list(kept)
        strays = {node: count for node, count in strays.items() if count > kept.get(node, 0)}
        originals.update({node: kept.get(node, 0) for node in strays})
        return strays

    def _follow_layout(self, counts: dict[str, int], theirs: dict[str, int]) -> None:
        """With other nodes, the ids mean other memory. What still holds is how many pages the host had in all."""
        originals = self.originals
        nodes = [node for node in counts if effects.has_cpus(self.host, int(node))]
        # A ledger without `before` shows a change only by naming a node that is gone.
        known = {node: theirs[node] for node in nodes} if originals.keys() <= counts.keys() else dict(originals)
        before = self.ledger.setdefault("before", known)
        before.update({node: count for node, count in originals.items() if node in before})
        if before.keys() == set(nodes):
            return
        total, after = sum(before.values()), {node: counts[node] for node in nodes}
        if sum(after.values()) != total:
            with_memory = [node for node in nodes if effects.node_memory_kb(self.host, int(node), "MemTotal")]
            shares = {node: (total + n) // len(with_memory) for n, node in enumerate(reversed(with_memory))}
            after = {node: shares.get(node, 0) for node in nodes}
            if total:
                self.run.warnings.append(
                    f"the NUMA nodes have changed, so the {total} pages of {sizes.show(int(self.name))} that the host "
                    f"had before tuning count as spread evenly ({self.show(after)})"
                )
        self.ledger["before"] = after
        originals.update({node: count for node, count in after.items() if total or node in originals})
        for node in originals.keys() - counts.keys():
            del originals[node]

    def _needed(self, planned: dict[str, int], strays: dict[str, int]) -> dict[str, int]:
        """Stray pages that something has come to rely on."""
        for_domains, _ = self._for_other_domains({**planned, **strays})
        kept = {}
        for node, count in strays.items():
            free = self.host.value(f"{_pool(self.name, node)}/free_hugepages")
            if needed := max(for_domains[node], count - int(free or 0)):
                kept[node] = needed
        warning = (
            f"{pool_label(self.name)} that were not planned ({self.show(kept)}) are left, since they are in use or "
            "a domain needs them; add them to epyc_hugepages"
        )
        if kept and warning not in self.run.warnings:
            self.run.warnings.append(warning)
        return kept

    def _for_other_domains(self, counts: dict[str, int]) -> tuple[dict[str, int], list[str]]:
        tuned = Record(self.host).ledgers.keys() - self.run.failed
        others = [domain for domain in read_defined(self.host, []) if _key_of(domain) not in tuned]
        return pages.to_keep(others, int(self.name), counts)

    def _spare_domains(self) -> None:
        """Domains that we tuned are untuned along with the pool. Others keep what they need of it."""
        originals = self.originals
        counts = page_counts(self.host, self.name)
        kept, names = self._for_other_domains({node: counts.get(node, 0) for node in originals})
        if more := {node: count for node, count in kept.items() if count > originals[node]}:
            originals.update(more)
            pool = f"{pool_label(self.name)} ({self.show(more)})"
            self.run.left.append(f"{pool} are left for {', '.join(names)}, but only until the next boot")

    def _situation(self, planned: dict[str, int]) -> Shortage:
        """A pool that came up short is tried again once any of this has changed."""
        counts = {node: self.read(node) for node in planned}
        return Shortage(
            boot_id=self.host.boot_id(), planned=planned, counts=counts, enough_is_free=self.wanted() == planned
        )

    def _explain_shortfall(self, outcome: Outcome, shortfall: str) -> None:
        # Under `verify`, a pool that no run has found short was shrunk afterwards.
        shrunk = self.run.mode is Mode.VERIFY and "stuck" not in self.ledger
        if self.ledger["asked_in"] == self.host.boot_id() and not shrunk:
            outcome.status, outcome.detail = PENDING_REBOOT, shortfall
        else:
            outcome.status = DRIFT
            outcome.detail = f"{shortfall}; free memory is too little or too fragmented, or the pool was shrunk"

    def _reachable(self, node: str) -> int:
        total, free = (effects.node_memory_kb(self.host, int(node), name) for name in ("MemTotal", "MemFree"))
        spare = free - max(total // 50, _MIN_HEADROOM_KB)
        return self.read(node) + max(spare, 0) // int(self.name)


def _key_of(domain: Domain) -> str:
    return f"vm:{domain['vmid']}" if "vmid" in domain else f"domain:{domain['name']}"


def _pool(size_kb: str, node: str) -> str:
    return f"{_NODES}/node{node}/hugepages/hugepages-{size_kb}kB"
