# SPDX-License-Identifier: GPL-3.0-or-later
"""Where systemd keeps a unit's processes, and which CPUs they may use."""

from __future__ import annotations

import re

from . import cpuset
from .cpuset import CpuSet
from .host import Host

ROOT = "/sys/fs/cgroup"
HOST_SLICES = ("system.slice", "user.slice", "init.scope")
# No dash, which would nest it in another slice.
WORKLOAD_SLICE = "workload.slice"


def tree(host: Host) -> str:
    """The hierarchy that has systemd's units: the only one under cgroup v2, and a named one under v1."""
    return ROOT if host.exists(f"{ROOT}/cgroup.controllers") else f"{ROOT}/systemd"


def folder_of(host: Host, unit: str) -> str | None:
    """The cgroup of a unit that is running. A template's instances lie one slice deeper."""
    patterns = (f"{tree(host)}/{'*.slice/' * depth}{unit}" for depth in range(3))
    return next((folder for pattern in patterns for folder in host.glob(pattern)), None)


def populated(host: Host, patterns: tuple[str, ...]) -> list[str]:
    """The matching cgroups, but for those that are known to have no process in or beneath them."""
    folders = (folder for pattern in patterns for folder in host.glob(f"{tree(host)}/{pattern}"))
    return [folder for folder in folders if "populated 0" not in (host.value(f"{folder}/cgroup.events") or "")]


def processes(host: Host, folder: str) -> list[str]:
    return (host.value(f"{folder}/cgroup.procs") or "").split()


def processes_beneath(host: Host, folder: str) -> list[str]:
    """Also those in the cgroups that a service has made for itself."""
    children = (path.rpartition("/")[0] for path in host.glob(f"{folder}/*/cgroup.procs"))
    return processes(host, folder) + [pid for child in children for pid in processes_beneath(host, child)]


def effective_cpus(host: Host, folder: str) -> CpuSet | None:
    """A cgroup without the cpuset controller has the CPUs of the nearest one above it that has."""
    while folder.startswith(ROOT):
        if listed := host.value(f"{folder}/cpuset.cpus.effective"):
            return cpuset.parse(listed)
        folder = folder.rpartition("/")[0]
    return None


def affinity(host: Host, task: str) -> CpuSet | None:
    """The CPUs of a process, or of `PID/task/TID`; None once it has ended."""
    listed = re.search(r"^Cpus_allowed_list:\s*(\S+)", host.value(f"/proc/{task}/status") or "", re.MULTILINE)
    return cpuset.parse(listed[1]) if listed else None
