# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's whole layout, from sysfs and procfs or from Xen: it is the same on whichever CPUs the reader runs."""

from __future__ import annotations

from .. import cpuset
from ..host import Host
from ..virt import xl
from . import xen
from .cpus import Complex, read_complexes, read_online
from .devices import read_devices
from .identity import read_identity
from .inference import NumaMode, infer_ccds, infer_numa_mode
from .model import CpuInfo, Node, Topology
from .nodes import read_node, read_node_cpus
from .sysfs import NODE_DIR


def read_topology(host: Host) -> Topology:
    notes: list[str] = []
    online, offline = read_online(host)
    cpu, virtual = read_identity(host)
    devices = read_devices(host)
    if machine := xl.info(host):
        # dom0 has the hypervisor flag whether or not Xen itself runs in a guest.
        online, offline, virtual = frozenset(machine.cpus), frozenset(), None
        node_cpus, complexes = xen.node_cpus(machine), xen.complexes_of(machine, cpu, notes)
        devices = [{**device, "node": machine.devices.get(device["address"])} for device in devices]
    else:
        node_cpus = read_node_cpus(host, online, notes)
        node_of = {one: node for node, cpus in node_cpus.items() for one in cpus}
        complexes = read_complexes(host, {one: node_of.get(one) for one in online}, notes)

    sockets: dict[int, set[int]] = {}
    for ccx in complexes:
        sockets.setdefault(ccx.socket, set()).update(ccx.cpus)
    nodes = []
    for node, cpus in node_cpus.items():
        owners = [socket for socket, members in sockets.items() if not cpus.isdisjoint(members)]
        owner = owners[0] if len(owners) == 1 else None
        nodes.append(
            xen.node_of(machine, node, cpus, owner) if machine else read_node(host, node, cpus, owner, len(node_cpus))
        )
    cores = sorted((min(core), core, index) for index, ccx in enumerate(complexes) for core in ccx.cores)

    mode = _numa_mode(host, cpu, virtual, nodes, complexes)
    ccds, ccd_source = (None, None) if virtual else infer_ccds(cpu, complexes)
    return {
        "cpu": cpu,
        "kernel": _read_release(host),
        "cpus": cpuset.to_list(online),
        "offline_cpus": cpuset.to_list(offline),
        "threads_per_core": max(len(core) for _, core, _ in cores),
        "virtual": virtual,
        "nps": mode.nps,
        "l3_as_numa": mode.l3_as_numa,
        "ccd_source": ccd_source,
        "sockets": [{"id": socket, "cpus": cpuset.to_list(sockets[socket])} for socket in sorted(sockets)],
        "nodes": nodes,
        "ccxs": [
            {
                "id": index,
                "cpus": cpuset.to_list(ccx.cpus),
                "node": ccx.node,
                "socket": ccx.socket,
                "ccd": ccds[index] if ccds else None,
                "l3_kb": ccx.l3.size_kb if ccx.l3 else None,
            }
            for index, ccx in enumerate(complexes)
        ],
        "cores": [{"cpus": cpuset.to_list(core), "ccx": index} for _, core, index in cores],
        "devices": devices,
        "notes": [mode.note, *notes] if mode.note else notes,
    }


def _numa_mode(host: Host, cpu: CpuInfo, virtual: bool | None, nodes: list[Node], ccxs: list[Complex]) -> NumaMode:
    """NPS and L3 as NUMA, where the nodes are those of an EPYC's firmware."""
    arguments = (host.value("/proc/cmdline") or "").split()
    if virtual:
        why = "This is a guest: its layout is the hypervisor's invention, so NPS and CCDs are unknown."
    elif cpu["is_epyc"] is None:
        why = "Without /proc/cpuinfo the processor is unknown, and so is NPS."
    elif not cpu["is_epyc"]:
        why = "This is not an EPYC: each L3 counts as a CCX, and NPS does not apply."
    elif any(word.startswith(("numa=off", "numa=fake", "numa=noacpi")) for word in arguments) or not host.is_dir(
        NODE_DIR
    ):
        why = "The kernel does not use the firmware's NUMA nodes, so NPS is unknown."
    elif any(ccx.node is None for ccx in ccxs):
        why = "A node is offline, so NPS is unknown."
    else:
        return infer_numa_mode(nodes, len(ccxs))
    return NumaMode(None, None, why)


def _read_release(host: Host) -> str | None:
    banner = (host.value("/proc/version") or "").split()
    return host.value("/proc/sys/kernel/osrelease") or (banner[2] if len(banner) > 2 else None)
