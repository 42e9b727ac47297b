# SPDX-License-Identifier: GPL-3.0-or-later
"""The layout that CPU lists and per-node counts depend on, in a form that a unit can check at boot."""

from __future__ import annotations

from .. import cpuset
from ..host import Host
from ..topology.xen import node_cpus
from ..virt import xl

_NODES = "/sys/devices/system/node"


def fingerprint(host: Host, going_offline: cpuset.CpuSet = frozenset()) -> str:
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
