# SPDX-License-Identifier: GPL-3.0-or-later
"""The block device and NUMA node behind a drive's name."""

from __future__ import annotations

import posixpath
import re

from ..errors import EpycError
from ..host import Host
from ..topology.sysfs import natural
from .model import Drive

_BLOCK = "/sys/class/block"


def find_drive(host: Host, name: str) -> Drive:
    """`name` is a path, a link such as those in /dev/disk, a kernel name, or `nvme0` for its first namespace."""
    path = host.resolve(name if name.startswith("/") else f"/dev/{name}")
    path += "n1" if re.fullmatch(r"/dev/nvme[0-9]+", path) else ""
    folder = f"{_BLOCK}/{posixpath.basename(path)}"
    if posixpath.dirname(path) != "/dev" or not host.exists(folder):
        known = ", ".join(host.listdir("/sys/block")[:40]) or "none"
        raise EpycError(f"epyc_benchmark_drives: {name} is not a block device here; there are {known}")
    return Drive(name=name, path=path, node=_node(host, host.resolve(folder)))


def _node(host: Host, folder: str) -> int | None:
    while folder.startswith("/sys/devices/"):
        # With native multipath a namespace lies under its subsystem, which links to the controllers.
        for path in [f"{folder}/numa_node", *host.glob(f"{folder}/nvme[0-9]*/numa_node")]:
            if host.exists(path):
                return natural(host.value(path))
        folder = posixpath.dirname(folder)
    return None
