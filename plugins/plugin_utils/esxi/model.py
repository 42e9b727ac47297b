# SPDX-License-Identifier: GPL-3.0-or-later
"""What is read of an ESXi host, free of the API's types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ...module_utils.topology.model import CpuInfo, Device
from ..wording import count, memory

# The values that are managed, by name. An empty one is unset, which leaves it to ESXi.
Values = dict[str, str]

POWER_POLICY = "power policy"
CORES_PER_SOCKET = "numCoresPerSocket"
# From hardware version 20, this takes the place of the next.
CORES_PER_NODE = "coresPerNumaNode"
VCPUS_PER_NODE = "numa.vcpu.maxPerVirtualNode"
LEAST_VCPUS = "numa.vcpu.min"
# A VM with fewer vCPUs gets no virtual nodes, unless LEAST_VCPUS says otherwise.
USUAL_LEAST_VCPUS = 9

IS_TEMPLATE = "it is a template"

# The API's short names, and ours.
POLICIES = {"static": "high_performance", "dynamic": "balanced", "low": "low_power", "custom": "custom"}


class NumaNode(NamedTuple):
    cpus: list[int]
    memory_mb: int


@dataclass(frozen=True)
class Hardware:
    cpu: CpuInfo
    virtual: bool
    threads_per_core: int
    # Each socket's CPUs.
    sockets: dict[int, list[int]]
    nodes: dict[int, NumaNode]
    devices: list[Device]


@dataclass(frozen=True)
class Vm:
    # Its managed object's id, such as vm-42.
    id: str
    name: str
    vcpus: int
    memory_mb: int
    # `off`, `running` or `suspended`.
    power: str
    # It changes with every edit.
    version: str
    values: Values
    # As the guest sees them; None where ESXi has yet to choose.
    cores_per_socket: int | None
    vcpus_per_node: int | None
    hot_add_hides_nodes: bool
    # Whether it asks for a node's threads to be counted, and not its cores.
    prefers_threads: bool
    is_desktop_windows: bool
    # Why its topology is not ours to set, or empty.
    obstacle: str
    # The text that holds its originals.
    record: str

    @property
    def size(self) -> str:
        return f"{count(self.vcpus, 'vCPU')} and {memory(self.memory_mb)}"


@dataclass(frozen=True)
class Readings:
    # The host's name in vSphere, which may not be the inventory's.
    name: str
    product: str
    hardware: Hardware
    policy: str
    policies_on_offer: list[str]
    # The message of the day, which holds the host's originals.
    motd: str
    vms: list[Vm]
    # The VMs whose configuration is out of reach, as on a lost datastore.
    unreadable: list[str]
