# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `workloads`, and the same files for the controller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...module_utils.record.model import Item
from ..allocation import device_cores
from ..planning import items, memos
from ..planning.device_cores import memo_of
from ..planning.planner import Planner, RolePlan, Subject, decision
from ..rendering import render
from ..settings.setting import Keyword
from ..workloads import compiler, dpdk, fio, gpus, kubelet, kubelet_node, launcher, openmp, openmpi, slurm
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
    "launcher": launcher.fragments,
}
_COUNTS_MEMORY = ("slurm", "kubelet")


def plan_workloads(planner: Planner) -> RolePlan:
    asked = planner.settings["workloads"]
    if planner.whole_host:
        # For the refusals and notes of the files that only the controller gets.
        _every_fragment(planner)
    plan: RolePlan = dict.fromkeys(_CONSUMERS, asked) if isinstance(asked, Keyword) else {}
    if isinstance(asked, list):
        planner.decide("workloads", " ".join(asked) or "none", f"{planner.settings.source('workloads')}: in {FOLDER}")
        plan.update({name: _installed(planner, name) for name in asked})
    plan["acs_redirect"] = planner.subject("acs_redirect", lambda are_on: gpus.redirects(planner, are_on))
    return {**plan, **_kubelet(planner, plan.get("kubelet")), **plan_services(planner)}


def _kubelet(planner: Planner, file: Subject | Keyword | None) -> RolePlan:
    """The file and the drop-in depend on the host's memory and on each node's, which two memos keep steady.

    The first is stored as one number under `kubelet`, so the nodes' figures need a second subject with the same items.
    """
    drop_in = planner.attempt(lambda: kubelet_node.applied(planner), Keyword.UNMANAGED)
    if isinstance(file, Subject):
        file = replace(file, items=[*file.items, kubelet_node.checkpoint_removal(planner.facts["state"])])
    elif isinstance(drop_in, Subject) and file is not Keyword.UNMANAGED:
        file = _with_memory(planner, "kubelet", [kubelet_node.checkpoint_removal(planner.facts["state"])])
    nodes = file
    if isinstance(file, Subject):
        nodes = replace(file, memo=memos.KUBELET_NODES.write(steady_nodes_kb(planner)))
    return {"kubelet": file, memos.KUBELET_NODES.subject: nodes, "kubelet:apply": drop_in}


def workload_files(planner: Planner) -> dict[str, str]:
    """The text of every consumer's files, installed or not."""
    return {name: render(fragment.template, **fragment.values) for name, fragment in _every_fragment(planner).items()}


@decision
def _every_fragment(planner: Planner) -> Fragments:
    return {name: fragment for fragments in _CONSUMERS.values() for name, fragment in fragments(planner).items()}


def _installed(planner: Planner, consumer: str) -> Subject:
    files = [
        items.file(f"{FOLDER}/{name}", fragment.template, mode=fragment.mode, **fragment.values)
        for name, fragment in _CONSUMERS[consumer](planner).items()
    ]
    if consumer in _COUNTS_MEMORY:
        return _with_memory(planner, consumer, files)
    if consumer in ("dpdk", "fio"):
        memo = memos.devices(consumer).write(memo_of(planner, device_cores(planner), consumer))
        return Subject(files, per_layout=True, memo=memo)
    return Subject(files, per_layout=consumer != "compiler")


def _with_memory(planner: Planner, consumer: str, wanted: list[Item]) -> Subject:
    return Subject(wanted, per_layout=True, memo=memos.total_mb(consumer).write(steady_total_mb(planner, consumer)))
