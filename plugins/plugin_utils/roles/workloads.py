# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `workloads`, and the same files for the controller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..planning import items, memos
from ..planning.planner import Planner, RolePlan, Subject, decision
from ..rendering import render
from ..settings.setting import Keyword
from ..workloads import compiler, dpdk, fio, kubelet, openmp, openmpi, slurm
from ..workloads.fragments import FOLDER, Fragments
from ..workloads.host_memory import steady_nodes_kb, steady_total_mb
from ..workloads.services import plan_services

_CONSUMERS: dict[str, Callable[[Planner], Fragments]] = {
    "openmp": openmp.fragments,
    "openmpi": openmpi.fragments,
    "slurm": slurm.fragments,
    "kubelet": kubelet.fragments,
    "fio": fio.fragments,
    "dpdk": dpdk.fragments,
    "compiler": compiler.fragments,
}
_COUNTS_MEMORY = ("slurm", "kubelet")


def plan_workloads(planner: Planner) -> RolePlan:
    asked = planner.settings["workloads"]
    if planner.whole_host:
        # For the refusals and notes of the files that only the controller gets.
        _every_fragment(planner)
    if isinstance(asked, Keyword):
        return {**dict.fromkeys([*_CONSUMERS, memos.KUBELET_NODES.subject], asked), **plan_services(planner)}
    if asked is not None:
        planner.decide("workloads", " ".join(asked) or "none", f"{planner.settings.source('workloads')}: in {FOLDER}")
    installed: dict[str, Subject] = {name: _installed(planner, name) for name in asked or []}
    if "kubelet" in installed:
        # The file also depends on each node's memory. The memo of `kubelet` is stored as one number, the host's
        # total, so the nodes' figures are recorded under a second subject with the same items.
        installed[memos.KUBELET_NODES.subject] = replace(
            installed["kubelet"], memo=memos.KUBELET_NODES.write(steady_nodes_kb(planner))
        )
    return {**installed, **plan_services(planner)}


def workload_files(planner: Planner) -> dict[str, str]:
    """The text of every consumer's files, installed or not."""
    return {name: render(fragment.template, **fragment.values) for name, fragment in _every_fragment(planner).items()}


@decision
def _every_fragment(planner: Planner) -> Fragments:
    return {name: fragment for fragments in _CONSUMERS.values() for name, fragment in fragments(planner).items()}


def _installed(planner: Planner, consumer: str) -> Subject:
    files = [
        items.file(f"{FOLDER}/{name}", fragment.template, **fragment.values)
        for name, fragment in _CONSUMERS[consumer](planner).items()
    ]
    memo = memos.total_mb(consumer).write(steady_total_mb(planner, consumer)) if consumer in _COUNTS_MEMORY else None
    return Subject(files, per_layout=consumer != "compiler", memo=memo)
