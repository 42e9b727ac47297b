# SPDX-License-Identifier: GPL-3.0-or-later
"""Xen: dom0's share of the machine, Xen's own command line, and guests' settings for xl."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils import sizes
from ...module_utils.cpuset import CpuSet, to_list
from ...module_utils.errors import EpycError
from ..planning import memos
from ..planning.capacity import host_memory_kb
from ..planning.planner import Planner, decision
from ..planning.reserved import reservation
from ..rendering import render
from ..settings.generated.values import Dom0Spec
from .planned import PlannedGuest

_GIB = sizes.KB_PER["G"]
_LEAST_DOM0_KB = _GIB // 2
_MAX_HVM_VCPUS = 128
_MAX_PV_VCPUS = 512
_GOVERNORS = ("performance", "powersave", "ondemand", "userspace")


@dataclass(frozen=True)
class Dom0:
    memory_kb: int
    # Empty for all.
    nodes: list[int]
    # Empty where it is not pinned.
    cpus: CpuSet
    args: list[str]


@decision
def dom0(planner: Planner) -> Dom0 | None:
    asked = planner.settings.get("xen")
    if asked is None:
        return None
    try:
        planned = _dom0(planner, {} if asked == "auto" else asked)
    except EpycError as error:
        raise EpycError(f"epyc_xen: {error}") from None
    planner.decide("xen", " ".join(planned.args), f"{planner.settings.source('xen')}: dom0 is fixed, so none balloons")
    return planned


def size_warnings(planner: Planner, name: str, vcpus: int) -> list[str]:
    """Refuses a size that the guest's type cannot have, where its file tells the type."""
    kind = planner.facts["state"]["virt"]["xen_types"].get(name)
    most = _MAX_PV_VCPUS if kind in (None, "pv") else _MAX_HVM_VCPUS
    if vcpus > most:
        raise EpycError(f"{name} has {vcpus} vCPUs, and Xen starts no {(kind or 'pv').upper()} guest with over {most}")
    is_doubtful = kind is None and vcpus > _MAX_HVM_VCPUS
    return (
        [f"it starts only as a PV guest, since Xen gives HVM and PVH at most {_MAX_HVM_VCPUS} vCPUs"]
        if is_doubtful
        else []
    )


def xl_config(guest: PlannedGuest) -> str:
    placement = guest.placement
    cells = [
        {"node": cell.memory_node, "mb": cell.memory_kb >> 10, "vcpus": to_list(cell.vcpus), "distances": row}
        for cell, row in zip(placement.cells, guest.distances, strict=True)
    ]
    return render(
        "guests/xl.cfg.j2",
        name=guest.name,
        warnings=guest.warnings,
        vcpus=placement.requirement.vcpus,
        memory_mb=placement.requirement.memory_kb >> 10,
        pins=placement.pins,
        cpus=to_list(placement.cpus),
        preferred=[to_list(cell.cpus) for cell in placement.cells for _ in cell.vcpus],
        # xl takes no virtual node without vCPUs.
        cells=cells if len(cells) > 1 and all(cell.vcpus for cell in placement.cells) else [],
    )


def _dom0(planner: Planner, asked: Dom0Spec) -> Dom0:
    layout, nodes = planner.layout, sorted(set(asked.get("dom0_nodes", [])))
    usable = [node.id for node in layout.nodes.values() if node.cpus and node.memory_kb != 0]
    if unusable := set(nodes) - set(usable):
        raise EpycError(f"dom0_nodes has {to_list(unusable)}; the nodes with CPUs and memory are {to_list(usable)}")
    within = frozenset().union(*(layout.nodes[node].cpus for node in nodes)) or layout.cpus
    cpus = reservation(planner).reserved & within
    if not cpus and (asked.get("dom0_pinned") or (reservation(planner).reserved and "dom0_pinned" not in asked)):
        raise EpycError("no core is reserved on dom0's nodes to pin it to; set epyc_reserved, or dom0_pinned: false")
    vcpus = asked.get("dom0_vcpus", len(cpus))
    cpus = cpus if asked.get("dom0_pinned", True) else frozenset()
    if vcpus > len(cpus or within):
        raise EpycError(
            f"dom0_vcpus is {vcpus}, but dom0 runs on {to_list(cpus or within)}; at most {len(cpus or within)} fit"
        )
    memory_kb = _memory(planner, asked.get("dom0_memory"), nodes)
    args = [f"dom0_mem={memory_kb >> 10}M,max:{memory_kb >> 10}M"]
    args += [f"dom0_max_vcpus={vcpus}"] if vcpus else []
    args += [f"dom0_nodes={','.join(map(str, nodes))}"] if nodes else []
    return Dom0(memory_kb, nodes, cpus, args + _power(planner))


def _memory(planner: Planner, asked: int | None, nodes: list[int]) -> int:
    total = host_memory_kb(planner)
    if planner.facts["state"]["virt"]["xen"] and not planner.facts["state"]["virt"]["xen_answers"]:
        total = None
    if asked is None and total is None:
        raise EpycError("the machine's memory is not known here; give dom0_memory")
    memory_kb = asked or min(max((total or 0) // 20 // _GIB, 1), 32) * _GIB
    # Linux and Xen count a machine's memory a little differently.
    before = memos.DOM0.read(planner.facts["state"])
    if asked is None and before and abs(before["memory_kb"] - memory_kb) <= _GIB:
        memory_kb = before["memory_kb"]
    most = total and (sum(planner.layout.nodes[node].memory_kb or 0 for node in nodes) or total) * 9 // 10
    if memory_kb < _LEAST_DOM0_KB or (most and memory_kb > most):
        limit = f" and at most {sizes.about(most)}" if most else ""
        raise EpycError(f"dom0_memory is {sizes.show(memory_kb)}; give at least {sizes.show(_LEAST_DOM0_KB)}{limit}")
    return memory_kb


def _power(planner: Planner) -> list[str]:
    """Frequency and idle states are Xen's business, not dom0's."""
    governor, depth = (planner.settings.get("governor") or "").lower(), planner.settings.get("max_cstate")
    if governor and governor not in _GOVERNORS:
        raise EpycError(f"Xen has no governor {governor}; set epyc_governor to one of {', '.join(_GOVERNORS)}")
    return ([f"cpufreq=xen:{governor}"] if governor else []) + ([] if depth is None else [f"max_cstate={depth}"])
