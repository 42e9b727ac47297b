# SPDX-License-Identifier: GPL-3.0-or-later
"""The hard affinity of dom0's vCPUs. Xen's own `dom0_vcpus_pin` can only give dom0 the first CPUs.

Item: `name`, and `cpus`. With as many vCPUs as those, each gets one; otherwise they share them all.
"""

from __future__ import annotations

from typing import Any

from .. import cpuset
from ..change.resource import Cells
from ..errors import NotApplicable
from ..virt import xl


class Dom0(Cells):
    at_boot = True
    cause = "xl vcpu-pin or a cpupool moved it"
    _known: dict[str, str] | None = None

    def wanted(self) -> dict[str, Any]:
        vcpus, cpus = list(self._affinities()), self.items[-1]["cpus"]
        if not vcpus:
            raise NotApplicable("Xen does not answer")
        each = [str(cpu) for cpu in sorted(cpuset.parse(cpus))]
        return dict(zip(vcpus, each)) if len(each) == len(vcpus) else dict.fromkeys(vcpus, cpus)

    def read(self, cell: str) -> str:
        if cell not in self._affinities():
            raise NotApplicable(f"dom0 has no vCPU {cell}")
        return self._affinities()[cell]

    def write(self, cell: str, value: Any) -> None:
        self.host.run(["xl", "vcpu-pin", str(xl.DOM0), cell, value])
        self._known = None

    def _affinities(self) -> dict[str, str]:
        if self._known is None:
            own = (vcpu for vcpu in xl.vcpus(self.host) if vcpu.domain == xl.DOM0)
            self._known = {str(vcpu.number): vcpu.hard_affinity for vcpu in own}
        return self._known


RESOURCE = Dom0
