# SPDX-License-Identifier: GPL-3.0-or-later
"""A Windows host, from what the module `windows_readings` gives. Nothing changes one."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypedDict, cast

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.topology.cpus import Complex
from ...module_utils.topology.identity import cpu_info
from ...module_utils.topology.model import CpuInfo, Device, DeviceKind
from ..other_hosts.kinds import HostKind
from ..other_hosts.model import Decision, OtherHost
from ..other_hosts.topology import assemble, device
from ..settings.resolve import Settings
from ..wording import some, why_failed
from . import drives
from .buffer import GROUP_SIZE, Processors, decode

MODULE = "windows_readings"
POWER_PLANS = {
    "8c5e7fda-e8bf-4a96-9a85-a6e23a8c635c": "High performance",
    "e9a42b02-d5df-448d-aa00-03f14749eb61": "Ultimate Performance",
    "381b4222-f694-41f0-9685-ff5bb260df2e": "Balanced",
    "a1841308-3541-4fab-bc81-f71556f20b4a": "Power saver",
}
# Server 2022. Before it, Windows cuts a node of over 64 CPUs into several.
_FIRST_WITH_WIDE_NODES = 20348
# Hyper-V's own host runs under a hypervisor too, so only the machine's name tells a guest.
_GUESTS = re.compile("Virtual Machine|VMware|QEMU|KVM|HVM domU|VirtualBox|Google Compute|Amazon EC2 (?!.*metal)")


class Function(TypedDict):
    """The PCI function of a disk or a NIC."""

    bus: int
    address: int
    node: int | None


class Disk(Function):
    number: int


class Nic(Function):
    name: str


class Readings(TypedDict):
    processors: str
    nodes: str
    vendor: str
    brand: str
    identifier: str
    machine: str
    build: int
    power_plan: str
    disks: list[Disk]
    nics: list[Nic]


def read_windows(call: Callable[[str, dict[str, Any]], Mapping[str, Any]]) -> WindowsHost:
    result = call(MODULE, {})
    if result.get("failed"):
        raise EpycError(why_failed(result))
    return WindowsHost(cast(Readings, result["readings"]))


class WindowsHost(OtherHost):
    kind = HostKind.WINDOWS

    def __init__(self, readings: Readings) -> None:
        self.readings = readings
        self.processors = decode(base64.b64decode(readings["processors"]))
        self.processors.nodes |= decode(base64.b64decode(readings["nodes"])).nodes
        cpus = sorted(cpu for core in self.processors.cores for cpu in core)
        if not cpus:
            raise EpycError("Windows gave a processor buffer without a core")
        numbers = sorted({cpu // GROUP_SIZE for cpu in cpus})
        self.groups = {group: to_list(cpu for cpu in cpus if cpu // GROUP_SIZE == group) for group in numbers}
        virtual, memory_mb = bool(_GUESTS.search(readings["machine"])), dict.fromkeys(self.processors.nodes)
        self.topology = assemble(_cpu(readings), virtual, _ccxs(self.processors), memory_mb, self._devices(), [])
        # The highest NPS that the nodes allow for, where they do not tell it.
        self.nps_at_most: int | None = None
        if self._may_have_cut_nodes():
            self.nps_at_most, self.topology["nps"] = self.topology["nps"], None
            self.topology["notes"].append(
                f"Before Server 2022, Windows cuts a node of over 64 CPUs up, so this is NPS{self.nps_at_most} or less."
            )

    def _may_have_cut_nodes(self) -> bool:
        nps, cpus = self.topology["nps"], min(map(len, self.processors.sockets), default=0)
        is_old = self.readings["build"] < _FIRST_WITH_WIDE_NODES
        return is_old and nps is not None and nps > 1 and cpus // (nps // 2) > GROUP_SIZE

    def _node_of(self, function: Function) -> int | None:
        """Firmware names no node where there is only one."""
        nodes = self.processors.nodes
        if len(nodes) == 1:
            return next(iter(nodes))
        return function["node"] if function["node"] in nodes else None

    def _devices(self) -> list[Device]:
        found: dict[str, Device] = {}
        named: list[tuple[DeviceKind, str, Function]] = [("nic", nic["name"], nic) for nic in self.readings["nics"]]
        named += [("nvme", f"disk {disk['number']}", disk) for disk in self._disks]
        for kind, name, function in named:
            address = _address(function)
            found.setdefault(address, device(address, kind, [], self._node_of(function)))["names"].append(name)
        return list(found.values())

    @cached_property
    def _disks(self) -> list[Disk]:
        return sorted(self.readings["disks"], key=lambda disk: disk["number"])

    @property
    def power_plan(self) -> str | None:
        """None for a site's or a vendor's own."""
        return POWER_PLANS.get(self.readings["power_plan"].lower())

    @cached_property
    def drives(self) -> list[drives.Drive]:
        by_node = defaultdict(list)
        for disk in self._disks:
            if (node := self._node_of(disk)) is not None:
                by_node[node].append(disk["number"])
        return sorted(drive for node, disks in by_node.items() for drive in drives.place(self.processors, node, disks))

    @property
    def _unplaced(self) -> list[int]:
        return sorted({disk["number"] for disk in self._disks} - {drive.number for drive in self.drives})

    def own_facts(self) -> dict[str, Any]:
        return {
            "build": self.readings["build"],
            "power_plan": self.power_plan or self.readings["power_plan"],
            "processor_groups": [{"id": group, "cpus": cpus} for group, cpus in self.groups.items()],
        }

    def plan(self, settings: Settings) -> dict[str, Any]:
        groups = "; ".join(f"{group} has CPUs {cpus}" for group, cpus in self.groups.items())
        decisions = [Decision("processor groups", groups, "a CPU's number here is 64 × its group + its place there")]
        for drive in self.drives:
            cpus = to_list(cpu for core in drive.cores for cpu in core)
            decisions.append(
                Decision(f"disk {drive.number}", f"CPUs {cpus}", f"its share of node {drive.node}'s cores")
            )
        notes = ["Windows is only read: nothing here is applied."]
        notes += [f"{drives.FILE} has each drive's DiskSpd and `start` lines."] if self.drives else []
        if lost := self._unplaced:
            notes.append(f"Windows names no node with cores for these disks, so they get no lines: {some(lost)}.")
        return self.plan_of(settings, decisions, notes)

    def files(self) -> dict[str, str]:
        return {drives.FILE: drives.file_text(self.drives, self._unplaced)} if self.drives else {}


def _cpu(readings: Readings) -> CpuInfo:
    numbers = re.search(r"Family ([0-9]+) Model ([0-9]+) Stepping ([0-9]+)", readings["identifier"])
    family, model, stepping = map(int, numbers.groups()) if numbers else (None, None, None)
    return cpu_info(readings["vendor"], readings["brand"], family, model, stepping)


def _ccxs(processors: Processors) -> list[Complex]:
    socket_of = {cpu: socket for socket, cpus in enumerate(processors.sockets) for cpu in cpus}
    node_of = {cpu: node for node, groups in processors.nodes.items() for cpus in groups for cpu in cpus}
    ccxs: dict[object, Complex] = {}
    for core in sorted(processors.cores, key=min):
        l3 = next((l3 for l3 in processors.l3s if min(core) in l3.cpus), None)
        node, socket = node_of.get(min(core)), socket_of.get(min(core), 0)
        ccxs.setdefault((node, socket, l3), Complex([], node, socket, None, l3)).cores.append(core)
    return list(ccxs.values())


def _address(function: Function) -> str:
    """Windows has the segment above the bus, and the slot above the function."""
    bus, address = function["bus"], function["address"]
    return f"{bus >> 8:04x}:{bus & 0xFF:02x}:{address >> 16:02x}.{address & 0xFFFF:x}"
