# SPDX-License-Identifier: GPL-3.0-or-later
"""The PCI devices whose place matters: NICs, InfiniBand adapters, NVMe drives and GPUs."""

from __future__ import annotations

import posixpath
import re

from ..errors import EpycError
from ..host import Host
from .model import Device, DeviceKind, PciFunction
from .sysfs import natural, numbered

PCI_DIR = "/sys/bus/pci/devices"

# A CPU has about 200 vectors for devices, so this is more than a host of 1,024 CPUs can have.
MAX_IRQS = 262144

_KIND_BY_CLASS: dict[str, DeviceKind] = {
    "0x0108": "nvme",
    "0x0207": "infiniband",
    "0x0c06": "infiniband",
    "0x02": "nic",
}
# A BMC's or a hypervisor's console is a display controller too, and AMD Instinct calls itself an accelerator.
_GPU_CLASSES_BY_VENDOR = {"0x1002": ("0x03", "0x12"), "0x10de": ("0x03",), "0x8086": ("0x03",)}
_NAME_FOLDERS = ("net", "infiniband", "nvme", "drm")
_BRIDGE = re.compile(r"(?:pci)?([0-9a-f]{4,}:[0-9a-f]{2}(?::[0-9a-f]{2}\.[0-7])?)")


def read_devices(host: Host) -> list[Device]:
    """Every such device, by address, with or without a driver."""
    devices: list[Device] = []
    irq_count = 0
    for address in host.listdir(PCI_DIR):
        if kind := _read_kind(host, f"{PCI_DIR}/{address}"):
            devices.append(_read_device(host, address, kind))
            irq_count += len(devices[-1]["irqs"])
            if irq_count > MAX_IRQS:
                raise EpycError(f"the devices under {PCI_DIR} are past the limit of {MAX_IRQS} IRQs")
    return devices


def _read_device(host: Host, address: str, kind: DeviceKind) -> Device:
    folder, function = f"{PCI_DIR}/{address}", read_function(host, address)
    group = host.readlink(f"{folder}/iommu_group")
    ports = (
        f"{name}:{port}"
        for name in host.listdir(f"{folder}/infiniband")
        for port in host.listdir(f"{folder}/infiniband/{name}/ports") or ["1"]
    )
    return {
        "kind": kind,
        **function,
        "vendor": host.value(f"{folder}/vendor"),
        "bridges": bridges_above(host, address),
        "local_cpus": host.value(f"{folder}/local_cpulist") or None,
        "iommu_group": natural(posixpath.basename(group)) if group else None,
        "iommu_mode": host.value(f"{folder}/iommu_group/type") if group else None,
        "rdma": list(ports),
        "is_vf": host.readlink(f"{folder}/physfn") is not None,
        "file": _gpu_file(host, function) if kind == "gpu" else None,
    }


def bridges_above(host: Host, address: str) -> list[str]:
    parts = (host.readlink(f"{PCI_DIR}/{address}") or "").split("/")[:-1]
    return [found[1] for found in map(_BRIDGE.fullmatch, parts) if found]


def _gpu_file(host: Host, gpu: PciFunction) -> str | None:
    """NVIDIA's driver may make a render node too, but CUDA does not use it."""
    if gpu["driver"] == "nvidia":
        told = host.value(f"/proc/driver/nvidia/gpus/{gpu['address']}/information") or ""
        return next((f"/dev/nvidia{minor}" for minor in re.findall(r"Device Minor:\s*([0-9]+)", told)), None)
    return next((f"/dev/dri/{name}" for name in gpu["names"] if name.startswith("renderD")), None)


def _read_kind(host: Host, folder: str) -> DeviceKind | None:
    code = host.value(f"{folder}/class") or ""
    if kind := _KIND_BY_CLASS.get(code[:6]) or _KIND_BY_CLASS.get(code[:4]):
        return kind
    return "gpu" if code[:4] in _GPU_CLASSES_BY_VENDOR.get(host.value(f"{folder}/vendor") or "", ()) else None


def read_function(host: Host, address: str) -> PciFunction:
    """A PCI device of any class."""
    folder = f"{PCI_DIR}/{address}"
    # A virtio device has its names and its real driver one level down, and its node and IRQs here.
    virtio = numbered(host, folder, "virtio")
    function = f"{folder}/virtio{virtio[0]}" if virtio else folder
    driver = host.readlink(f"{function}/driver") or host.readlink(f"{folder}/driver")
    return {
        "address": address,
        "names": [name for part in _NAME_FOLDERS for name in host.listdir(f"{function}/{part}")],
        "driver": posixpath.basename(driver) if driver else None,
        "node": natural(host.value(f"{folder}/numa_node")),
        "irqs": numbered(host, f"{folder}/msi_irqs") or (_read_line_irq(host, folder) if driver else []),
    }


def _read_line_irq(host: Host, folder: str) -> list[int]:
    """Until a driver requests it, `irq` holds whatever the firmware left there."""
    irq = natural(host.value(f"{folder}/irq"))
    return [irq] if irq and host.is_dir(f"/proc/irq/{irq}") else []
