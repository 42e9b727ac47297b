# SPDX-License-Identifier: GPL-3.0-or-later
"""A placed guest with everything that is decided about it: what each hypervisor's settings are written from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.cpuset import CpuSet, to_list
from .model import Placement
from .view import CpuMode, View


@dataclass(frozen=True)
class Encryption:
    # sev, sev-es or sev-snp.
    level: str
    # None where the host does not tell yet; libvirt then fills them in at the start.
    cbitpos: int | None
    reduced_phys_bits: int | None


@dataclass(frozen=True)
class Guest:
    placement: Placement
    view: View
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

    @property
    def name(self) -> str:
        return self.placement.demand.name

    @property
    def is_pinned(self) -> bool:
        return bool(self.placement.pins)

    @property
    def needs_x2apic(self) -> bool:
        return self.view.last_apic_id >= 255

    def as_data(self) -> dict[str, Any]:
        """Its entry in the plan."""
        placement, demand, view = self.placement, self.placement.demand, self.view
        return {
            "name": self.name,
            "mode": "pinned" if self.is_pinned else "shared",
            "vcpus": demand.vcpus,
            "memory_mb": demand.memory_kb >> 10,
            "hugepage_kb": demand.page_kb,
            "cpus": to_list(placement.cpus),
            "ccxs": sorted({core.ccx for core in placement.cores}),
            "nodes": placement.nodes,
            "exclusive_l3": demand.exclusive_l3,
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
            "pins": list(placement.pins),
            "emulator_cpus": to_list(self.helper_cpus),
            "topology": {"sockets": view.sockets, "dies": view.dies, "cores": view.cores, "threads": view.threads},
            "warnings": self.warnings,
        }
