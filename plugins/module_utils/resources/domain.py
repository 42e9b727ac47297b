# SPDX-License-Identifier: GPL-3.0-or-later
"""Our tuning in a libvirt domain's definition. No domain is ever started, stopped or undefined."""

from __future__ import annotations

import re
from typing import Literal, cast
from xml.etree.ElementTree import Element

from .. import cpuset
from ..errors import EpycError, NotApplicable
from ..outcome import CHANGED, DRIFT, OK, Outcome
from ..record.model import Item, Ledger
from ..state.virt import default_page_kb
from ..virt import document, libvirt, tuning
from ..virt.document import Parts
from ..virt.model import Memory
from .base import Resource, Stage
from .guest_pages import missing_pages, restart_due
from .run import Mode

_SECRET = re.compile(r'( passwd=")[^"]*')
# For the vCPUs and for the memory: the parts that state the amount, and those that must agree with it.
_SIZED = (
    (("vcpu/text()", "vcpu/@current", "vcpus"), ("cpu/topology", "cputune/vcpupin", "cpu/numa", "numatune/memnode")),
    (
        ("memory/text()", "memory/@unit", "currentMemory/text()", "currentMemory/@unit"),
        ("cpu/numa", "numatune/memnode"),
    ),
)
_MOST_PARTS = 4


class DomainItem(Item):
    kind: Literal["domain"]
    tuning: tuning.Tuning
    # The XML to define where there is no such domain.
    base: str | None
    # Why the domain cannot be defined before the next boot; empty if it can.
    waits: str


class DomainLedger(Ledger, total=False):
    uuid: str | None
    originals: Parts
    # The vCPUs and kB that it has unless its owner resized it; during a change, those before and after.
    sizes: list[list[int]]
    # Where no libvirt can be asked, the file as it was before us.
    text: str | None


class Domain(Resource[DomainItem, DomainLedger]):
    kind = "domain"
    stage = Stage.GUESTS

    @property
    def path(self) -> str:
        return f"{libvirt.DEFINED}/{self.name}.xml"

    def converge(self) -> list[Outcome]:
        if not self.items:
            return self._undo()
        item, stored = self.items[-1], self.host.read(self.path)
        if stored is None and not self.host.is_dir(libvirt.DEFINED):
            raise NotApplicable("libvirt is not installed; the guest's cores and memory are kept for it")
        if stored is None and not item["base"]:
            raise NotApplicable("there is no such domain: define it, or give `base_xml`; its place is kept for it")
        if item["waits"]:
            raise NotApplicable(item["waits"])
        root = document.parse(stored or item["base"] or "", self.path)
        wanted = tuning.parts_for(root, item["tuning"])
        libvirt.refuse_resize(self.name, root, int(wanted["vcpu/text()"] or 0), int(wanted["memory/text()"] or 0))
        libvirt.refuse_cells(self.name, root, len(document.split(wanted["cpu/numa"])[0]))
        originals = self._originals(root, stored)
        for part in wanted:
            originals.setdefault(part, tuning.read(root, part))
        outcome = self._bring(root, {**originals, **wanted}, stored)
        self.ledger["originals"] = {part: originals[part] for part in wanted}
        if outcome.changed and not self.run.dry:
            self._read_back()
        running = libvirt.read_running(self.host, self.name)
        planned, held = (self._memory(one) for one in (root, running.domain if running else None))
        lack = missing_pages(self.run, self.name, planned, held)
        return [outcome, *self._running(running, lack)]

    def _memory(self, root: Element | None) -> list[Memory]:
        return [] if root is None else libvirt.summarise(self.name, root, default_page_kb(self.host))["memory"]

    def _undo(self) -> list[Outcome]:
        if not self.run.dry:
            self.host.discard_scratch(self.path)
        if not self.ledger.get("originals"):
            return []
        self.name = self._present_name()
        if (stored := self.host.read(self.path)) is None:
            return []
        root = document.parse(stored, self.path)
        originals = self._originals(root, stored)
        if (other := self.run.record.ledgers.get(f"{self.kind}:{self.name}", self.ledger)) is not self.ledger:
            # A run that prunes nothing has taken our tuning for the renamed domain's own.
            cast(DomainLedger, other).setdefault("originals", {}).update(originals)
            if self.run.record.items_of(f"{self.kind}:{self.name}"):
                return []
        running = libvirt.read_running(self.host, self.name)
        outcome = self._bring(root, originals, stored)
        held: Parts = {part: originals[part] for part in ("cputune/vcpupin", "numatune/memory") if part in originals}
        if outcome.changed and running and tuning.differing(running.domain, held):
            self.run.warnings.append(f"the guest {self.name} keeps its pins and pages until it is shut down")
        return [outcome]

    def _present_name(self) -> str:
        """`virsh domrename` keeps the UUID."""
        uuid, others = self.ledger.get("uuid"), libvirt.names(self.host, libvirt.DEFINED)
        for name in (self.name, *others) if uuid else ():
            if f"<uuid>{uuid}</uuid>" in (self.host.read(f"{libvirt.DEFINED}/{name}.xml") or ""):
                return name
        return self.name

    def _originals(self, root: Element, stored: str | None) -> Parts:
        """Those of an earlier domain of the same name mean nothing, and a size that the owner has set since stays."""
        uuid = root.findtext("uuid")
        if stored is None or self.ledger.get("uuid") not in (None, uuid):
            self.ledger.update({"originals": {}, "text": None, "sizes": []})
        if not self.ledger.get("originals") and not self.host.can_run(libvirt.VIRSH):
            self.ledger["text"] = stored
        self.ledger["uuid"] = uuid
        originals: Parts = self.ledger.setdefault("originals", {})
        for (own, dependent), found, known in zip(_SIZED, _size(root), zip(*self.ledger.get("sizes", []))):
            if found not in known:
                originals.update({part: tuning.read(root, part) for part in own if part in originals})
                originals.update({part: None for part in dependent if part in originals})
        return originals

    def _bring(self, root: Element, parts: Parts, stored: str | None) -> Outcome:
        before, differing = "" if stored is None else document.show(root), tuning.differing(root, parts)
        size = _size(root)
        tuning.write(root, parts)
        after, state = document.show(root), "tuned" if self.items else "untuned"
        if after == before:
            return Outcome(OK, state, state)
        if not self.run.dry:
            self.ledger["sizes"] = [size, _size(root)]
            self.run.save()
            self._define(root)
        self.ledger["sizes"] = [_size(root)]
        found = "undefined" if stored is None else f"other values in {_list(differing)}"
        diff = (_SECRET.sub(r"\1(hidden)", before), _SECRET.sub(r"\1(hidden)", after))
        return Outcome(CHANGED, state, found, "the domain was edited or undefined", changed=True, diff=diff)

    def _define(self, root: Element) -> None:
        if self.host.run([*libvirt.VIRSH, "define", "/dev/stdin"], stdin=document.show(root)) is not None:
            return
        # Without a daemon to ask, the file is the definition; libvirt reads it when it starts.
        first = self.ledger.get("text") or ""
        is_back = first and document.meaning(document.parse(first, self.path)) == document.meaning(root)
        self.run.write_file(self.path, first if is_back else document.show(root), None if first else 0o600)

    def _read_back(self) -> None:
        root = document.parse(self.host.read(self.path) or "", self.path)
        self.ledger["uuid"] = root.findtext("uuid")
        wanted = tuning.parts_for(root, self.items[-1]["tuning"])
        if tuning.differing(root, wanted):
            # libvirt adds devices of its own to a new domain, and those may need tuning too.
            tuning.write(root, wanted)
            self._define(root)
            root = document.parse(self.host.read(self.path) or "", self.path)
        if dropped := tuning.differing(root, tuning.parts_for(root, self.items[-1]["tuning"])):
            raise EpycError(f"libvirt accepted the definition, but did not keep {_list(dropped)}; it may be too old")

    def _running(self, running: libvirt.Running | None, lack: str) -> list[Outcome]:
        planned: tuning.Tuning = self.items[-1]["tuning"]
        if running is None:
            return []
        # At the start libvirt spells out the CPU model, and a balloon moves the current memory.
        parts = tuning.parts_for(running.domain, {**planned, "cpu": {}})
        stale = [part for part in tuning.differing(running.domain, parts) if not part.startswith("currentMemory")]
        mode = planned["cpu"].get("cpu/@mode") if running.domain.get("type") == "kvm" else None
        if mode not in (None, "host-model", document.read(running.domain, "cpu/@mode")):
            stale.append("cpu/@mode")
        label = f"guest {self.name}"
        if stale:
            cause = f"it runs with other values in {_list(stale)}"
            return [
                restart_due(self.name, cause, "shut it down and start it, since a reboot from inside keeps them", lack)
            ]
        if self.run.mode is Mode.VERIFY and (stray := self._stray_thread(running)):
            return [Outcome(DRIFT, *stray, "taskset, a cpuset or another tool moved it", label=label)]
        return [Outcome(OK, "running as tuned", "running as tuned", label=label)]

    def _stray_thread(self, running: libvirt.Running) -> tuple[str, str] | None:
        """What is wanted and found of the first vCPU thread that the kernel does not hold to its pin."""
        for vcpu, thread in running.threads.items():
            pin = document.read(running.domain, f"cputune/vcpupin[@vcpu='{vcpu}']/@cpuset")
            status = self.host.value(f"/proc/{running.pid}/task/{thread}/status") or ""
            for allowed in re.findall(r"^Cpus_allowed_list:\s*(\S+)", status, re.MULTILINE):
                if pin and cpuset.parse(allowed) != libvirt.parse_set(pin):
                    return f"vCPU {vcpu} on {pin}", f"vCPU {vcpu} on {allowed}"
        return None


def _size(root: Element) -> list[int]:
    kb = document.kilobytes(root.findtext("memory"), document.read(root, "memory/@unit"))
    return [int(root.findtext("vcpu") or 1), kb]


def _list(parts: list[str]) -> str:
    names = list(dict.fromkeys(re.sub(r"/(@.*|text\(\))|\[.*", "", part) for part in parts))
    return ", ".join(names[:_MOST_PARTS]) + (f" and {len(names) - _MOST_PARTS} more" if names[_MOST_PARTS:] else "")
