# SPDX-License-Identifier: GPL-3.0-or-later
"""The ACS redirects between each GPU and its NIC.

The kernel's own `pci=disable_acs_redir=` parts its devices with semicolons, at which GRUB ends the line.
"""

from __future__ import annotations

from typing import Literal

from ..errors import EpycError, NotApplicable
from ..record.model import Item, Ledger
from ..topology import acs
from ..topology.devices import PCI_DIR, bridges_above, read_devices
from .base import ValueResource

_BITS = acs.REDIRECTS | acs.EGRESS


class AcsItem(Item):
    kind: Literal["acs"]
    # Each a GPU's address and a NIC's. The bridges are found anew, since another card can shift their addresses.
    pairs: list[list[str]]
    redirect: bool


class Acs(ValueResource[AcsItem, Ledger, int]):
    kind = "acs"
    cause = "a reset of the link, or another tool, changed it"

    def wanted(self) -> dict[str, int]:
        item, devices = self.items[-1], {device["address"]: device for device in read_devices(self.host)}
        pairs = [
            (devices[gpu], devices[nic])
            for gpu, nic in item["pairs"]
            if gpu in devices and nic in devices and devices[gpu]["kind"] == "gpu"
        ]
        between = (bridge for gpu, nic in pairs for bridge in acs.between(gpu["bridges"], nic["bridges"]))
        bridges = [bridge for bridge in dict.fromkeys(between) if acs.read_control(self.host, bridge)]
        if not bridges:
            raise NotApplicable("no bridge between a GPU and its NIC shows ACS")
        if item["redirect"]:
            return dict.fromkeys(bridges, acs.REDIRECTS)
        for address in self.host.listdir("/sys/bus/pci/drivers/vfio-pci"):
            if self.host.exists(f"{PCI_DIR}/{address}") and set(bridges) & set(bridges_above(self.host, address)):
                raise EpycError(
                    f"{address} is bound to vfio-pci, and without redirects its user could reach other cards"
                )
        if any((device["iommu_mode"] or "").startswith("DMA") for pair in pairs for device in pair):
            raise NotApplicable("the IOMMU still translates, so the redirects stay until a boot with iommu=pt")
        return dict.fromkeys(bridges, 0)

    def read(self, part: str) -> int:
        return self._control(part).value & _BITS

    def write(self, part: str, value: int) -> None:
        offset, old = self._control(part)
        self.host.poke_at(acs.config_of(part), offset, (old & ~_BITS | value).to_bytes(2, "little"))

    def show(self, values: dict[str, int]) -> str:
        return f"redirects on {sum(map(bool, values.values()))} of {len(values)} bridges"

    def _control(self, bridge: str) -> acs.Control:
        if (control := acs.read_control(self.host, bridge)) is None:
            raise NotApplicable(f"the bridge {bridge} shows no ACS")
        return control
