# SPDX-License-Identifier: GPL-3.0-or-later
"""A read-only fio job for each NVMe drive."""

from __future__ import annotations

from ...module_utils.cpuset import to_list
from ..allocation import device_cores
from ..planning.planner import Planner
from .fragments import Fragment, Fragments


def fragments(planner: Planner) -> Fragments:
    # By PCI address, since the kernel numbers drives in the order in which they answer.
    jobs = [
        {
            "address": device["address"],
            "cpus": to_list(core.threads[0] for core in cores),
            "count": len(cores),
            "node": min(planner.layout.memory_nodes(cores[:1]), default=None),
        }
        for device, cores, _ in device_cores(planner)
        if device["kind"] == "nvme"
    ]
    return {"drives.fio": Fragment("workloads/drives.fio.j2", {"jobs": jobs})}
