# SPDX-License-Identifier: GPL-3.0-or-later
"""DPDK's EAL options for each NIC."""

from __future__ import annotations

import re

from ...module_utils.cpuset import to_list
from ..allocation import device_cores
from ..planning.device_cores import DPDK_MEMORY_KB, consumer_of
from ..planning.places import Place
from ..planning.planner import Planner
from .fragments import Fragments, environment

# RTE_MAX_LCORE in the distributions' builds.
_LCORE_IDS = 128


def fragments(planner: Planner) -> Fragments:
    comments = ["EAL options for each NIC, by PCI address: a thread on each of its cores, and memory on their nodes."]
    variables = {}
    for device, cores, _ in device_cores(planner):
        if consumer_of(device) != "dpdk":
            continue
        name = re.sub(r"\W", "_", device["address"])
        if cores:
            options = f"-a {device['address']} {_lcores(cores)} --socket-mem {_memory(planner, cores)}"
            variables[f"EPYC_DPDK_{name.upper()}"] = f"{options} --file-prefix {name}"
        else:
            comments.append(f"No core is left for {name}; choose the devices in epyc_device_cores.")
    return {"dpdk.env": environment(comments, variables)}


def _lcores(cores: Place) -> str:
    cpus = sorted(core.threads[0] for core in cores)
    if cpus[-1] < _LCORE_IDS:
        return f"-l {to_list(cpus)}"
    return "--lcores " + ",".join(f"{lcore}@{cpu}" for lcore, cpu in enumerate(cpus))


def _memory(planner: Planner, cores: Place) -> str:
    nodes = planner.layout.memory_nodes(cores)
    return ",".join(str(DPDK_MEMORY_KB >> 10 if node in nodes else 0) for node in range(max(nodes) + 1))
