# SPDX-License-Identifier: GPL-3.0-or-later
"""PCI functions: how many virtual ones a NIC has, and which are bound to vfio-pci. A part is an address."""

from __future__ import annotations

import posixpath
from typing import Literal

from ..errors import EpycError, NotApplicable
from ..irq.inventory import Source
from ..irq.policy import DevicePatterns, matches
from ..record.model import Item, Ledger
from ..state.device_use import use_of
from ..topology.devices import PCI_DIR, read_function
from .base import Stage, ValueResource
from .run import Mode, Run

VFIO = "vfio-pci"
_PROBE = "/sys/bus/pci/drivers_probe"


class VfsRule(DevicePatterns):
    count: int
    # The numbers of those that go to vfio-pci.
    vfio: list[int]


class VfsItem(Item):
    kind: Literal["vfs"]
    rules: list[VfsRule]


class VfioItem(Item):
    kind: Literal["vfio"]
    addresses: list[str]
    rules: list[VfsRule]


class VfioLedger(Ledger, total=False):
    # The vendor and model that each address had. Another card can come to have it.
    ids: dict[str, str]


def _picked(run: Run, rules: list[VfsRule]) -> dict[str, VfsRule]:
    """The first rule for each device that offers SR-IOV."""
    picked = {}
    for path in run.host.glob(f"{PCI_DIR}/*/sriov_totalvfs") if rules else ():
        device = read_function(run.host, path.split("/")[-2])
        source = Source(device["address"], device["names"], device["driver"], device["node"], [])
        if rule := next((rule for rule in rules if matches(rule, source)), None):
            picked[source.address] = rule
    return picked


def _virtual(run: Run, address: str, number: int) -> str | None:
    return posixpath.basename(run.host.readlink(f"{PCI_DIR}/{address}/virtfn{number}") or "") or None


class Vfs(ValueResource[VfsItem, Ledger, int]):
    kind = "vfs"

    def wanted(self) -> dict[str, int]:
        counts = {address: rule["count"] for address, rule in _picked(self.run, self.items[-1]["rules"]).items()}
        if not counts and not self.originals:
            self.run.warnings.append("epyc_nics has vfs, but no NIC that it picks offers SR-IOV; see the BIOS")
            raise NotApplicable("no NIC that a rule picks offers SR-IOV")
        for address, count in counts.items():
            if count > (most := int(self.host.value(f"{PCI_DIR}/{address}/sriov_totalvfs") or 0)):
                raise EpycError(f"epyc_nics: {address} takes at most {most} for vfs")
        return counts

    def read(self, part: str) -> int:
        if (count := self.host.value(f"{PCI_DIR}/{part}/sriov_numvfs")) is None:
            raise NotApplicable(f"{part} is gone")
        return int(count)

    def require_writable(self, part: str) -> None:
        for function in filter(None, (_virtual(self.run, part, number) for number in range(self.read(part)))):
            if use := use_of(self.host, function):
                raise EpycError(f"another number of VFs on {part} would destroy {function}, and {use}")
        if self.read(part):
            self.run.warnings.append(f"the VFs of {part} are destroyed, with any MAC or VLAN that they were given")

    def label(self, part: str) -> str:
        return part

    def write(self, part: str, value: int) -> None:
        # The kernel goes from one count to another only by way of none.
        for count in dict.fromkeys((0, value)):
            self.host.poke(f"{PCI_DIR}/{part}/sriov_numvfs", str(count))


class Vfio(ValueResource[VfioItem, VfioLedger, str]):
    """A value is a driver's name, and empty for none."""

    kind = "vfio"
    # After the VFs are made.
    stage = Stage.GUESTS

    def wanted(self) -> dict[str, str]:
        if not self.host.exists(_PROBE):
            raise NotApplicable("no driver can be bound here, as on a capture")
        addresses = [address for item in self.items for address in item["addresses"] if self._is_as_recorded(address)]
        for device, rule in _picked(self.run, [rule for item in self.items for rule in item["rules"]]).items():
            self._require_iommu(device)
            addresses += filter(None, (_virtual(self.run, device, number) for number in rule["vfio"]))
        return dict.fromkeys(addresses, VFIO)

    def read(self, part: str) -> str:
        if not self.host.exists(f"{PCI_DIR}/{part}"):
            raise NotApplicable(f"{part} is gone")
        return posixpath.basename(self.host.readlink(f"{PCI_DIR}/{part}/driver") or "")

    def require_writable(self, part: str) -> None:
        if use := use_of(self.host, part):
            raise EpycError(f"{part} keeps its driver {self.read(part)}, since {use}")

    def label(self, part: str) -> str:
        return part

    def write(self, part: str, value: str) -> None:
        folder = f"{PCI_DIR}/{part}"
        if value == VFIO:
            self.run.command(["modprobe", VFIO])
        self.host.poke(f"{folder}/driver_override", value if value == VFIO else "")
        if self.read(part):
            self.host.poke(f"{folder}/driver/unbind", part)
        if value:
            self.host.poke(_PROBE, part)

    def _is_as_recorded(self, address: str) -> bool:
        """A boot binds no other card than the one that was named, since nothing is in use yet to tell a mistake by."""
        kind, *found = (self.host.value(f"{PCI_DIR}/{address}/{name}") or "" for name in ("class", "vendor", "device"))
        ids = self.ledger.setdefault("ids", {})
        if self.run.mode is Mode.BOOT:
            if ids.get(address) != " ".join(found):
                self.run.warnings.append(f"{address} is no longer the card that it was, so it is not bound to {VFIO}")
            return ids.get(address) == " ".join(found)
        if not kind or kind.startswith("0x06"):
            raise EpycError(f"epyc_vfio: {address} is {'a bridge' if kind else 'not on this host'}")
        self._require_iommu(address)
        ids[address] = " ".join(found)
        return True

    def _require_iommu(self, address: str) -> None:
        if not self.host.exists(f"{PCI_DIR}/{address}/iommu_group"):
            raise EpycError(f"{address} is in no IOMMU group, which {VFIO} needs; turn the IOMMU on in the BIOS")
