# SPDX-License-Identifier: GPL-3.0-or-later
"""An ESXi host's layout. It numbers a core's threads together, and then a CCX's cores."""

from __future__ import annotations

from math import gcd

from ...module_utils.cpuset import CpuSet
from ...module_utils.errors import EpycError
from ...module_utils.topology.cpus import Complex
from ...module_utils.topology.model import Topology
from ..other_hosts.topology import assemble
from ..wording import count
from .model import Hardware
from .parts import listed_model, most_cores_per_ccx

_UNTOLD = "ESXi does not tell which cores share an L3"


def topology_of(hardware: Hardware, cores_per_ccx: int | None = None) -> Topology:
    """`cores_per_ccx`, if the operator gave it, goes before what the processor's model suggests."""
    threads, parts = hardware.threads_per_core, {}
    for socket, in_socket in hardware.sockets.items():
        for node, found in hardware.nodes.items():
            if cpus := sorted(set(in_socket).intersection(found.cpus)):
                parts[socket, node] = [frozenset(cpus[at : at + threads]) for at in range(0, len(cpus), threads)]
    if not parts:
        raise EpycError("the host names no CPU in any of its nodes")
    width, note = _ccx_width(hardware, list(parts.values()), cores_per_ccx)
    ccxs = [
        Complex(cores[at : at + width], node, socket, None, None)
        for (socket, node), cores in parts.items()
        for at in range(0, len(cores), width)
    ]
    memory_mb = {node: found.memory_mb for node, found in hardware.nodes.items()}
    return assemble(hardware.cpu, hardware.virtual, ccxs, memory_mb, hardware.devices, [note])


def _ccx_width(hardware: Hardware, parts: list[list[CpuSet]], given: int | None) -> tuple[int, str]:
    """The cores of a CCX, and a note on how that is known. `parts` has the cores that share a node and a socket."""
    cpu, common = hardware.cpu, gcd(*map(len, parts))
    if given:
        if common % given:
            raise EpycError(
                f"epyc_esxi_cores_per_ccx is {given}, which does not divide a node's {count(common, 'core')}"
            )
        return given, f"A CCX has {count(given, 'core')}, as epyc_esxi_cores_per_ccx says."
    most = most_cores_per_ccx(cpu)
    if hardware.virtual or not most:
        return max(map(len, parts)), f"{_UNTOLD}, so each node counts as one CCX."
    cores, model = sum(map(len, parts)) // len(hardware.sockets), listed_model(cpu)
    # A BIOS can turn off whole CCDs, or cores of each, and the count does not show which.
    if model and model.cores == cores and common % (width := cores // model.ccxs) == 0:
        return width, f"{_UNTOLD}. CCXs of {count(width, 'core')} are inferred from the model."
    width = max(width for width in range(1, most + 1) if common % width == 0)
    why = "not all its cores are on" if model else "this model is not listed"
    return width, (
        f"{_UNTOLD}, and {why}. CCXs of {count(width, 'core')} are a guess; "
        "if that is wrong, set epyc_esxi_cores_per_ccx."
    )
