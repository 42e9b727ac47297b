# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether anything would miss a PCI function, were its driver taken away."""

from __future__ import annotations

import posixpath
import re

from ..host import Host
from ..topology.devices import PCI_DIR, read_function


def open_files(host: Host, prefix: str) -> dict[str, str]:
    """The open files whose paths start so, each with a process that has it, as its name and id."""
    found: dict[str, str] = {}
    for pid in filter(str.isdigit, host.listdir("/proc")):
        for descriptor in host.listdir(f"/proc/{pid}/fd"):
            if (path := host.readlink(f"/proc/{pid}/fd/{descriptor}") or "").startswith(prefix):
                process = f"{host.value(f'/proc/{pid}/comm')} ({pid})"
                found[path] = f"{found[path]}, {process}" if path in found and process not in found[path] else process
    return found


def use_of(host: Host, address: str) -> str:
    """What uses it; empty if nothing does."""
    folder, function = f"{PCI_DIR}/{address}", read_function(host, address)
    if function["driver"] == "vfio-pci":
        group = posixpath.basename(host.readlink(f"{folder}/iommu_group") or "")
        own = [f"/dev/vfio/{group}", *(f"/dev/vfio/devices/{name}" for name in host.listdir(f"{folder}/vfio-dev"))]
        return next((f"{user} has it open" for path, user in open_files(host, "/dev/vfio/").items() if path in own), "")
    if host.is_dir(f"{folder}/net") and not host.listdir(f"{folder}/net"):
        return "its interface is in another network namespace"
    if (host.value(f"{folder}/sriov_numvfs") or "0") != "0":
        return "it has virtual functions"
    for name in function["names"]:
        if use := _use_of_interface(host, name):
            return use
    for disk in _disks(host, host.resolve(folder)):
        if host.is_claimed(disk):
            return f"{disk} is mounted, or part of an array or a volume"
    nodes = [f"/dev/dri/{name}" for name in host.listdir(f"{folder}/drm")]
    users = open_files(host, "/dev/dri/") if nodes else {}
    return next((f"{users[path]} has {path} open" for path in nodes if path in users), "")


def _use_of_interface(host: Host, name: str) -> str:
    """An interface that is up may carry routes of any table, so it counts even without one in the main table."""
    folder = f"/sys/class/net/{name}"
    if uppers := [entry.removeprefix("upper_") for entry in host.listdir(folder) if entry.startswith("upper_")]:
        return f"{name} carries {uppers[0]}"
    if re.search(rf"(?m)^{re.escape(name)}\s", host.value("/proc/net/route") or ""):
        return f"{name} has a route"
    return f"{name} is up" if int(host.value(f"{folder}/flags") or "0", 16) & 1 else ""


def _disks(host: Host, folder: str) -> list[str]:
    """Under native multipath a drive has only a path, such as nvme0c0n1, to the disk nvme0n1."""
    beneath = (
        name for name in host.listdir("/sys/block") if host.resolve(f"/sys/block/{name}").startswith(f"{folder}/")
    )
    return [re.sub(r"(?<=\d)c\d+(?=n\d)", "", name) for name in beneath]
