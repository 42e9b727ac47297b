# SPDX-License-Identifier: GPL-3.0-or-later
"""Open MPI options, and rankfiles, whose slots are hwloc's logical core indexes."""

from __future__ import annotations

from ...module_utils.cpuset import to_list
from ..planning.devices import find_device
from ..planning.places import hwloc_cores, nearest_place, places
from ..planning.planner import Planner, decision
from .fragments import FOLDER, Fragment, Fragments, environment

_OBJECTS = {"core": "core", "l3": "l3cache", "node": "numa"}
_RANKFILE_OPTION = {4: "--rankfile ", 5: "--map-by rankfile:file="}
# In a cpuset hwloc hides the other CPUs and numbers the rest anew, which would shift every slot.
WHOLE_HOST = {"HWLOC_ALLOW": "all"}


def fragments(planner: Planner) -> Fragments:
    # Open MPI 5.0 rejects a rankfile with a dash anywhere in its path.
    files = {f"rankfile.{per}": rankfile(planner, per) for per in _OBJECTS}
    for version, option in _RANKFILE_OPTION.items():
        variables = {}
        for per, name in _OBJECTS.items():
            ranks = len(files[f"rankfile.{per}"].values["slots"])
            variables[f"EPYC_MPI_PER_{per.upper()}"] = f"-np {ranks} {option}{FOLDER}/rankfile.{per}"
            variables[f"EPYC_MPI_MAP_{per.upper()}"] = f"--map-by ppr:1:{name} --bind-to {name}"
        comments = [
            f"Options for mpirun of Open MPI {version}, for a rank on each core, L3 or node.",
            "PER: this host's workload CPUs, by rankfile. Run as: HWLOC_ALLOW=all mpirun $EPYC_MPI_PER_L3 PROGRAM",
            "MAP: whatever CPUs the job's cpuset allows, as under Slurm, on any number of hosts.",
        ]
        files[f"openmpi{version}.env"] = environment(comments, variables)
    return files


def rankfile(planner: Planner, per: str) -> Fragment:
    index = {core.threads[0]: number for number, core in enumerate(hwloc_cores(planner))}
    ranks, node = places(planner, per), _first_node(planner)
    first = next((number for number, place in enumerate(ranks) if node is not None and place[0].node == node), 0)
    slots = [to_list(index[core.threads[0]] for core in place) for place in ranks[first:] + ranks[:first]]
    host = planner.facts["state"]["software"]["hostname"] or "localhost"
    return Fragment("workloads/rankfile.j2", {"host": host, "slots": slots})


@decision
def _first_node(planner: Planner) -> int | None:
    name = planner.settings["openmpi"].get("first_rank_near")
    if name is None:
        return None
    if name.lower() == "infiniband":
        device = next((device for device in planner.facts["devices"] if device["kind"] == "infiniband"), None)
    else:
        device = find_device(planner, name, "epyc_openmpi")
    if device is None or device["node"] not in planner.layout.nodes:
        planner.note(f"epyc_openmpi: this host shows no node for {name}, so rank 0 is on the first workload core.")
        return None
    node = nearest_place(planner, device["node"] or 0)[0].node
    if node is not None:
        planner.decide("first_rank", f"node {node}", f"epyc_openmpi: the nearest to the adapter {device['address']}")
    return node
