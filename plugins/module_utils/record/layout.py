# SPDX-License-Identifier: GPL-3.0-or-later
"""The layout that CPU lists and per-node counts depend on, in a form that a unit can check at boot."""

from __future__ import annotations

import zlib
from typing import NamedTuple

from .. import cpuset
from ..host import Host
from ..topology.cpus import read_complexes
from ..topology.xen import node_cpus
from ..virt import xl
from .model import RecordedSubject

_NODES = "/sys/devices/system/node"


class Fingerprint(NamedTuple):
    nodes: str
    # A checksum of the cores and CCXs, which another processor can arrange otherwise under the same numbers.
    cores: str

    def outdates(self, subject: RecordedSubject) -> bool:
        """Whether the subject was planned for other layouts than this one."""
        nodes, cores = subject["layouts"], subject["cores"]
        return bool(nodes) and (self.nodes not in nodes or bool(cores and self.cores not in cores))


def fingerprint(host: Host, going_offline: cpuset.CpuSet = frozenset()) -> Fingerprint:
    nodes = _nodes(host, going_offline)
    return Fingerprint(nodes, "" if nodes.startswith("xen ") else _cores(host, going_offline))


def _cores(host: Host, going_offline: cpuset.CpuSet) -> str:
    online = cpuset.parse(host.value("/sys/devices/system/cpu/online") or "") - going_offline
    ccxs = [[sorted(core) for core in ccx.cores] for ccx in read_complexes(host, dict.fromkeys(online, 0), [])]
    return f"{zlib.crc32(repr(ccxs).encode()):08x}"


def _nodes(host: Host, going_offline: cpuset.CpuSet) -> str:
    """Such as `node0=0-63,128-191 node1=64-127,192-255`. A change of NPS or SMT changes it."""
    if machine := xl.info(host):
        # dom0's own CPUs come and go with dom0_max_vcpus.
        return "xen " + " ".join(f"node{n}={cpuset.to_list(cpus)}" for n, cpus in node_cpus(machine).items() if cpus)
    listed = host.value("/sys/devices/system/cpu/online")
    online = cpuset.parse(listed) - going_offline if listed else None
    nodes = sorted(int(name[4:]) for name in host.listdir(_NODES) if name[:4] == "node" and name[4:].isdigit())
    parts = []
    for node in nodes:
        cpus = cpuset.parse(host.value(f"{_NODES}/node{node}/cpulist") or "") - going_offline
        # A node without CPUs comes and goes with its driver (CXL, GPUs), and no plan depends on it.
        if cpus := (cpus if online is None else cpus & online):
            parts.append(f"node{node}={cpuset.to_list(cpus)}")
    return " ".join(parts) or f"cpus={cpuset.to_list(online or ())}"
