# SPDX-License-Identifier: GPL-3.0-or-later
"""The node's line for slurm.conf."""

from __future__ import annotations

from collections import Counter

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ..planning.places import hwloc_cores
from ..planning.planner import Planner
from ..planning.reserved import reservation
from ..settings import names
from .fragments import Fragment, Fragments, remark
from .host_memory import kept_mb, ordinary_mb, steady_total_mb


def fragments(planner: Planner) -> Fragments:
    asked, cores = planner.settings["slurm"], hwloc_cores(planner)
    for note in names.doubt("epyc_slurm", [asked.get("name")]):
        planner.note(note)
    l3_as_socket = asked.get("l3_as_socket", False)
    sockets = Counter(core.ccx if l3_as_socket else core.socket for core in cores)
    widths = sorted(set(sockets.values()))
    if l3_as_socket and len(widths) > 1:
        raise EpycError(
            f"epyc_slurm: l3_as_socket needs equal L3s, and this host's have {widths[0]} to {widths[-1]} cores; "
            "set it to false here"
        )
    threads = len(cores[0].threads)
    if len(widths) > 1 or any(len(core.threads) != threads for core in cores):
        return {"slurm.conf": remark("Slurm cannot describe unequal sockets or cores; bring the offline CPUs online.")}
    reserved = reservation(planner).reserved
    # Slurm's abstract ids: the threads of each core side by side, and the cores in hwloc's order.
    ids = [number for number, cpu in enumerate(cpu for core in cores for cpu in core.threads) if cpu in reserved]
    total_mb = steady_total_mb(planner, "slurm")
    node = {
        "NodeName": asked.get("name") or planner.facts["state"]["software"]["hostname"] or "localhost",
        "CPUs": len(cores) * threads,
        "Sockets": len(sockets),
        "CoresPerSocket": widths[0],
        "ThreadsPerCore": threads,
        "RealMemory": total_mb and ordinary_mb(planner, total_mb),
        "CpuSpecList": to_list(ids),
        "MemSpecLimit": total_mb and kept_mb(planner, "slurm", total_mb),
    }
    line = " ".join(f"{key}={value}" for key, value in node.items() if value)
    values = {"line": line, "reserved": to_list(reserved), "l3_as_socket": l3_as_socket}
    return {"slurm.conf": Fragment("workloads/slurm.conf.j2", values)}
