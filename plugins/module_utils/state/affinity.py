# SPDX-License-Identifier: GPL-3.0-or-later
"""The CPUs that running services and guests are held to, whoever did that."""

from __future__ import annotations

from .. import cgroups, cpuset
from ..host import Host
from .model import Affinity, Work
from .work import pinned_guest_cpus

# A service's processes inherit their CPUs, so a few speak for the thousands that a database may have.
_PROCESSES = 8
# These pin threads of their own, whose names start so.
_POLLING = {"ovs-vswitchd.service": "pmd", "vpp.service": "vpp_"}


def read_affinity(host: Host, work: Work) -> Affinity:
    guests = pinned_guest_cpus(host) if any(guest["pinned"] for guest in work["guests"]) else {}
    return Affinity(services=_services(host), guests={name: cpuset.to_list(cpus) for name, cpus in guests.items()})


def _services(host: Host) -> dict[str, str]:
    """Those with CPUs of their own: neither their cgroup's, nor what every service inherits from PID 1."""
    inherited, found = cgroups.affinity(host, "1"), {}
    patterns = (f"{cgroups.tree(host)}/{'*.slice/' * depth}*.service" for depth in (1, 2))
    for folder in (folder for pattern in patterns for folder in host.glob(pattern)):
        pids = cgroups.processes(host, folder)[:_PROCESSES]
        tasks = _polling_threads(host, folder.rpartition("/")[2], pids) or pids
        cpus = frozenset(cpu for task in tasks for cpu in cgroups.affinity(host, task) or ())
        if cpus and cpus != inherited and cpus != cgroups.effective_cpus(host, folder):
            found[folder.rpartition("/")[2]] = cpuset.to_list(cpus)
    return found


def _polling_threads(host: Host, unit: str, pids: list[str]) -> list[str]:
    if unit not in _POLLING:
        return []
    tasks = (f"{pid}/task/{thread}" for pid in pids for thread in host.listdir(f"/proc/{pid}/task"))
    return [task for task in tasks if (host.value(f"/proc/{task}/comm") or "").startswith(_POLLING[unit])]
