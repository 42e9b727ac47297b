# SPDX-License-Identifier: GPL-3.0-or-later
"""Every kind of resource."""

from __future__ import annotations

from typing import Any

from ..errors import EpycError
from ..resources.acs import Acs
from ..resources.base import Resource
from ..resources.binding import Binding
from ..resources.confinement import Confinement
from ..resources.cpufreq import Cpufreq
from ..resources.disks import Disks
from ..resources.docker import DockerParent
from ..resources.dom0 import Dom0
from ..resources.domain import Domain
from ..resources.file import File
from ..resources.functions import Vfio, Vfs
from ..resources.hugepages import HugePages
from ..resources.idle import IdleState
from ..resources.inapplicable import Inapplicable
from ..resources.irq import Pins
from ..resources.irqbalance import Irqbalance
from ..resources.knob import Knob
from ..resources.kubelet import Kubelet
from ..resources.mask import Mask
from ..resources.nic import Nics
from ..resources.package import Package
from ..resources.program import Program
from ..resources.steering import Steering
from ..resources.tuned import PostLoaded
from ..resources.unit import Unit
from ..resources.value import Value
from ..resources.vcpu_pins import VcpuPins
from ..resources.vm import Vm
from ..trial.machine import TrialBoot

AnyResource = Resource[Any, Any]
_CLASSES: list[type[AnyResource]] = [
    Acs,
    Binding,
    Confinement,
    Cpufreq,
    Disks,
    DockerParent,
    Dom0,
    Domain,
    File,
    HugePages,
    IdleState,
    Inapplicable,
    Irqbalance,
    Knob,
    Kubelet,
    Mask,
    Nics,
    Package,
    Pins,
    PostLoaded,
    Program,
    Steering,
    TrialBoot,
    Unit,
    Value,
    VcpuPins,
    Vfio,
    Vfs,
    Vm,
]
KINDS = {resource.kind: resource for resource in _CLASSES}


def resource_class(key: str) -> type[AnyResource]:
    kind = key.partition(":")[0]
    if kind not in KINDS:
        raise EpycError(f"this release has no items of kind {kind!r}; use the release that recorded them")
    return KINDS[kind]
