# SPDX-License-Identifier: GPL-3.0-or-later
"""The hard affinity of dom0's vCPUs. Xen's own `dom0_vcpus_pin` can only give dom0 the first CPUs."""

from __future__ import annotations

from typing import Literal

from .. import cpuset
from ..errors import NotApplicable
from ..record.model import Item, Ledger
from ..virt import xl
from .base import ValueResource


class Dom0Item(Item):
    kind: Literal["dom0"]
    # With as many vCPUs as these, each gets one; otherwise they share them all.
    cpus: str


class Dom0(ValueResource[Dom0Item, Ledger, str]):
    kind = "dom0"
    cause = "xl vcpu-pin or a cpupool moved it"
    _known: dict[str, str] | None = None

    def wanted(self) -> dict[str, str]:
        vcpus, cpus = list(self._affinities()), self.items[-1]["cpus"]
        if not vcpus:
            raise NotApplicable("Xen does not answer")
        each = [str(cpu) for cpu in sorted(cpuset.parse(cpus))]
        return dict(zip(vcpus, each)) if len(each) == len(vcpus) else dict.fromkeys(vcpus, cpus)

    def read(self, part: str) -> str:
        if part not in self._affinities():
            raise NotApplicable(f"dom0 has no vCPU {part}")
        return self._affinities()[part]

    def write(self, part: str, value: str) -> None:
        self.host.run(["xl", "vcpu-pin", str(xl.DOM0), part, value])
        self._known = None

    def _affinities(self) -> dict[str, str]:
        if self._known is None:
            own = (vcpu for vcpu in xl.vcpus(self.host) if vcpu.domain == xl.DOM0)
            self._known = {str(vcpu.number): vcpu.hard_affinity for vcpu in own}
        return self._known
