# SPDX-License-Identifier: GPL-3.0-or-later
"""A placed guest with everything that is decided about it: what each hypervisor's settings are written from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils.cpuset import CpuSet, to_list
from .model import Placement
from .topology import CpuMode, GuestTopology


@dataclass(frozen=True)
class Encryption:
    # sev, sev-es or sev-snp.
    level: str
    # None where the host does not tell yet; libvirt then fills them in at the start.
    cbitpos: int | None
    reduced_phys_bits: int | None


@dataclass(frozen=True)
class PlannedGuest:
    placement: Placement
    shown: GuestTopology
    # None leaves the domain's own.
    cpu: CpuMode | None
    topoext: bool
    # Between its cells.
    distances: list[list[int]]
    # Where its emulator and I/O threads run.
    helper_cpus: CpuSet
    iothreads: int
    encryption: Encryption | None
    base_xml: str | None
    vmid: int | None
    warnings: list[str]
    # Whether Proxmox runs it.
    is_vm: bool = False
    # Whether it is given PCI devices, and on which cell it is to see each, by the host's address.
    has_devices: bool = False
    device_cells: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.placement.requirement.name

    @property
    def is_pinned(self) -> bool:
        return bool(self.placement.pins)

    @property
    def vcpu_cpus(self) -> list[str]:
        """Where each vCPU runs; empty where they all share the guest's CPUs."""
        cells = self.placement.cells
        if self.is_pinned or len(cells) == 1:
            return list(map(str, self.placement.pins))
        return [to_list(cell.cpus) for cell in cells for _ in cell.vcpus]

    @property
    def needs_x2apic(self) -> bool:
        return self.shown.last_apic_id >= 255

    def as_data(self) -> dict[str, Any]:
        """Its entry in the plan."""
        placement, requirement, shown = self.placement, self.placement.requirement, self.shown
        return {
            "name": self.name,
            "mode": "pinned" if self.is_pinned else "shared",
            **({"vmid": self.vmid} if self.is_vm else {}),
            "vcpus": requirement.vcpus,
            "memory_mb": requirement.memory_kb >> 10,
            "hugepage_kb": requirement.page_kb,
            "cpus": to_list(placement.cpus),
            "ccxs": sorted({core.ccx for core in placement.cores}),
            "nodes": placement.nodes,
            "exclusive_l3": requirement.exclusive_l3,
            "sev": self.encryption.level if self.encryption else None,
            "cells": [
                {
                    "node": cell.node,
                    "memory_node": cell.memory_node,
                    "vcpus": to_list(cell.vcpus),
                    "cpus": to_list(cell.cpus),
                    "memory_mb": cell.memory_kb >> 10,
                }
                for cell in placement.cells
            ],
            **({"device_cells": self.device_cells} if self.device_cells else {}),
            "pins": list(placement.pins),
            "emulator_cpus": to_list(self.helper_cpus),
            "topology": {"sockets": shown.sockets, "dies": shown.dies, "cores": shown.cores, "threads": shown.threads},
            "warnings": self.warnings,
        }
