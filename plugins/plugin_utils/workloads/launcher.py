# SPDX-License-Identifier: GPL-3.0-or-later
"""epyc-launch with this host's places, and how many ranks fill them."""

from __future__ import annotations

import inspect
import json

from ...module_utils import launcher
from ..planning.pairs import driven_gpus
from ..planning.places import Place, places
from ..planning.planner import Planner
from .fragments import FOLDER, Fragment, Fragments, environment
from .gpus import SELECTORS, pairs, rdma_ports

_PROGRAM = "bin/epyc-launch"


def fragments(planner: Planner) -> Fragments:
    def place(own: Place) -> launcher.Place:
        nodes = planner.layout.memory_nodes(own)
        return {"cores": [list(core.threads) for core in own], "node": min(nodes) if len(nodes) == 1 else None}

    gpus, cores = driven_gpus(planner), {pair.gpu["address"]: pair.cores for pair in pairs(planner)}
    running = {str(node["id"]): node["cpus"] for node in planner.facts["nodes"] if node["cpus"]}
    table = launcher.Table(
        # On one node, or where the next boot takes threads offline, the lists cannot tell of a change.
        layout={} if planner.layout.going_offline or len(running) < 2 else running,
        selector=SELECTORS[gpus[0]["vendor"] or ""] if gpus else "",
        gpu=[
            {
                **place(cores.get(gpu["address"], [])),
                "address": gpu["address"],
                "file": gpu["file"],
                "ports": rdma_ports(planner, gpu),
            }
            for gpu in gpus
        ],
        l3=list(map(place, places(planner, "l3"))),
        node=list(map(place, places(planner, "node"))),
    )
    values = {
        "python": planner.facts["state"]["system"]["python"],
        "source": inspect.getsource(launcher),
        "table": repr(json.dumps(table)),
    }
    ranks = {"GPU": len(cores), "L3": len(table["l3"]), "NODE": len(table["node"])}
    comments = ["The ranks that fill this host, as in: mpirun -np $EPYC_RANKS_L3 $EPYC_LAUNCH --per l3 PROGRAM"]
    variables = {
        "EPYC_LAUNCH": f"{FOLDER}/{_PROGRAM}",
        **{f"EPYC_RANKS_{per}": number for per, number in ranks.items()},
    }
    return {
        _PROGRAM: Fragment("workloads/epyc-launch.j2", values, 0o755),
        "launch.env": environment(comments, variables),
    }
