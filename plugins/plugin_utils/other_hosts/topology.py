# SPDX-License-Identifier: GPL-3.0-or-later
"""The layout model of Linux hosts, from what another system tells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils.cpuset import CpuSet, to_list
from ...module_utils.topology.cpus import Complex
from ...module_utils.topology.identity import find_generation
from ...module_utils.topology.inference import NumaMode, infer_numa_mode
from ...module_utils.topology.model import CpuInfo, Device, DeviceKind, Node, Topology


def device(address: str, kind: DeviceKind, names: Sequence[str], node: int | None) -> Device:
    return {
        "address": address,
        "kind": kind,
        "names": list(names),
        "node": node,
        "driver": None,
        "irqs": [],
        "vendor": None,
        "bridges": [],
        "local_cpus": None,
        "iommu_group": None,
        "iommu_mode": None,
        "rdma": [],
        "is_vf": False,
        "file": None,
    }


def assemble(
    cpu: CpuInfo,
    virtual: bool,
    ccxs: Sequence[Complex],
    memory_mb: Mapping[int, int | None],
    devices: Sequence[Device],
    notes: Sequence[str],
) -> Topology:
    """`memory_mb` has every node."""
    ccxs = sorted(ccxs, key=lambda ccx: min(ccx.cpus))
    cores = sorted((min(core), core, index) for index, ccx in enumerate(ccxs) for core in ccx.cores)
    nodes = [_node(node, memory_mb[node], [ccx for ccx in ccxs if ccx.node == node]) for node in sorted(memory_mb)]
    mode = _numa_mode(cpu, virtual, nodes, len(ccxs))
    generation = find_generation(cpu["vendor"], cpu["family"], cpu["model"])
    # Both systems number a CCD's CPUs together.
    per_ccd = generation.ccxs_per_ccd if generation and not virtual else None
    return {
        "cpu": cpu,
        "kernel": None,
        "cpus": to_list(_cpus(ccxs)),
        "offline_cpus": "",
        "threads_per_core": max(len(core) for _, core, _ in cores),
        "virtual": virtual,
        "nps": mode.nps,
        "l3_as_numa": mode.l3_as_numa,
        "ccd_source": "inferred" if per_ccd else None,
        "sockets": [
            {"id": socket, "cpus": to_list(_cpus([ccx for ccx in ccxs if ccx.socket == socket]))}
            for socket in sorted({ccx.socket for ccx in ccxs})
        ],
        "nodes": nodes,
        "ccxs": [
            {
                "id": index,
                "cpus": to_list(ccx.cpus),
                "node": ccx.node,
                "socket": ccx.socket,
                "ccd": index // per_ccd if per_ccd else None,
                "l3_kb": ccx.l3.size_kb if ccx.l3 else None,
            }
            for index, ccx in enumerate(ccxs)
        ],
        "cores": [{"cpus": to_list(core), "ccx": index} for _, core, index in cores],
        "devices": sorted(devices, key=lambda one: one["address"]),
        "notes": [mode.note, *notes] if mode.note else list(notes),
    }


def _cpus(ccxs: Sequence[Complex]) -> CpuSet:
    return frozenset(cpu for ccx in ccxs for cpu in ccx.cpus)


def _node(node: int, memory_mb: int | None, ccxs: Sequence[Complex]) -> Node:
    sockets = {ccx.socket for ccx in ccxs}
    return {
        "id": node,
        "cpus": to_list(_cpus(ccxs)),
        "socket": sockets.pop() if len(sockets) == 1 else None,
        "memory_mb": memory_mb,
        "free_mb": None,
        "reclaimable_mb": None,
        "distances": None,
        "hugepages": [],
    }


def _numa_mode(cpu: CpuInfo, virtual: bool, nodes: list[Node], ccxs: int) -> NumaMode:
    if virtual:
        return NumaMode(None, None, "This is a guest: its layout is the hypervisor's invention, so NPS is unknown.")
    if not cpu["is_epyc"]:
        return NumaMode(None, None, "This is not an EPYC, so NPS does not apply.")
    mode = infer_numa_mode(nodes, ccxs)
    if mode.nps is None and sum(bool(node["cpus"]) for node in nodes) == ccxs:
        return mode._replace(note="Each L3 is a node, and the system tells no distances, so NPS is unknown.")
    return mode
