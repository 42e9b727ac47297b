# SPDX-License-Identifier: GPL-3.0-or-later
"""The vSphere API's properties, as our own types. An older server lacks some, and leaves them None."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from ...module_utils.topology.identity import AMD, cpu_info
from ...module_utils.topology.model import CpuInfo, Device, DeviceKind
from ..other_hosts.topology import device
from .model import CORES_PER_NODE, CORES_PER_SOCKET, IS_TEMPLATE, LEAST_VCPUS, VCPUS_PER_NODE, Hardware, NumaNode, Vm
from .record import VM_KEY

Properties = Mapping[str, Any]

_ADAPTERS = ("config.network.pnic", "config.storageDevice.hostBusAdapter")
OF_HARDWARE = ("hardware", *_ADAPTERS)
OF_VM = ("name", "config", "runtime.powerState")

_PCI_CLASSES: dict[int, DeviceKind] = {0x0108: "nvme", 0x0200: "nic", 0x0207: "infiniband", 0x0302: "gpu"}
_POWER = {"poweredOff": "off", "poweredOn": "running"}
_DESKTOP_WINDOWS = re.compile(r"windows(?:7|8|9|1[0-9])(?:_64)?Guest")
_FIRST_WITH_VIRTUAL_NUMA = 20
# Where ESXi stores the size that it chose at the first power-on.
_AUTOSIZED = "numa.autosize.vcpu.maxPerVirtualNode"


def hardware_of(host: Properties) -> Hardware:
    hardware = host["hardware"]
    sockets = {int(package.index): list(map(int, package.threadId)) for package in hardware.cpuPkg}
    listed = hardware.numaInfo.numaNode if hardware.numaInfo else []
    nodes = {
        int(node.typeId): NumaNode(list(map(int, node.cpuID)), (node.memorySize or node.memoryRangeLength) >> 20)
        for node in listed
    }
    whole = NumaNode([cpu for cpus in sockets.values() for cpu in cpus], hardware.memorySize >> 20)
    return Hardware(
        _cpu(hardware.cpuPkg[0]),
        virtual=hardware.systemInfo.vendor.startswith(("VMware", "QEMU")),
        threads_per_core=max(hardware.cpuInfo.numCpuThreads // hardware.cpuInfo.numCpuCores, 1),
        sockets=sockets,
        nodes=nodes or {0: whole},
        devices=_devices(host, {address: int(node.typeId) for node in listed for address in node.pciId}),
    )


def _cpu(package: Any) -> CpuInfo:
    vendor = AMD if package.vendor.lower() == "amd" else str(package.vendor)
    bits = next((leaf.eax or "" for leaf in package.cpuFeature if leaf.level == 1), "").replace(":", "")
    if not re.fullmatch("[01]{32}", bits):
        return cpu_info(vendor, package.description, None, None, None)
    eax = int(bits, 2)
    family, model = (eax >> 8 & 0xF) + (eax >> 20 & 0xFF), (eax >> 4 & 0xF) | (eax >> 12 & 0xF0)
    return cpu_info(vendor, package.description, family, model, eax & 0xF)


def _devices(host: Properties, node_of: Mapping[str, int]) -> list[Device]:
    adapters = [adapter for name in _ADAPTERS for adapter in host.get(name, [])]
    return [
        device(pci.id, kind, [adapter.device for adapter in adapters if adapter.pci == pci.id], node_of.get(pci.id))
        for pci in host["hardware"].pciDevice
        if (kind := _PCI_CLASSES.get(pci.classId))
    ]


def name_of(vm: Properties) -> str:
    """The API escapes %, / and \\."""
    return unquote(vm["name"])


def vm_of(identifier: str, vm: Properties) -> Vm:
    config, power = vm["config"], _POWER.get(vm["runtime.powerState"], "suspended")
    hardware, numa = config.hardware, config.numaInfo
    # A .vmx file's keys have no case.
    extra = {option.key.lower(): str(option.value) for option in config.extraConfig}
    cores = int(hardware.numCoresPerSocket or 1)
    values = {CORES_PER_SOCKET: "" if hardware.autoCoresPerSocket else str(cores)}
    values |= {name: extra.get(name.lower(), "") for name in (VCPUS_PER_NODE, LEAST_VCPUS)}
    if numa and int(re.sub("[^0-9]", "", config.version) or 0) >= _FIRST_WITH_VIRTUAL_NUMA:
        values[CORES_PER_NODE] = "" if numa.autoCoresPerNumaNode else str(numa.coresPerNumaNode or "")
    sizes = (values.get(CORES_PER_NODE, ""), values[VCPUS_PER_NODE], extra.get(_AUTOSIZED.lower(), ""))
    return Vm(
        identifier,
        name_of(vm),
        int(hardware.numCPU),
        int(hardware.memoryMB),
        power,
        config.changeVersion,
        values,
        cores_per_socket=None if hardware.autoCoresPerSocket and power == "off" else cores,
        vcpus_per_node=next((int(size) for size in sizes if re.fullmatch("[1-9][0-9]{0,3}", size)), None),
        hot_add_hides_nodes=bool(config.cpuHotAddEnabled) and not (numa and numa.vnumaOnCpuHotaddExposed),
        prefers_threads=extra.get("numa.vcpu.preferht", "").lower() in ("true", "1"),
        is_desktop_windows=bool(_DESKTOP_WINDOWS.fullmatch(config.guestId or "")),
        obstacle=_obstacle(config),
        record=extra.get(VM_KEY, ""),
    )


def _obstacle(config: Any) -> str:
    obstacles = {
        IS_TEMPLATE: config.template,
        "vCenter or one of its extensions manages it": config.managedBy,
        "its CPU or memory affinity takes it out of NUMA management": any(
            affinity and affinity.affinitySet for affinity in (config.cpuAffinity, config.memoryAffinity)
        ),
        "it has virtual hyperthreading": (config.hardware.simultaneousThreads or 1) > 1,
    }
    return next((why for why, holds in obstacles.items() if holds), "")
