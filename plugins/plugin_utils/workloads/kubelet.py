# SPDX-License-Identifier: GPL-3.0-or-later
"""The part of a KubeletConfiguration that depends on the layout. kubelet does not start on an option it lacks."""

from __future__ import annotations

import math
import re
from typing import Literal, NamedTuple

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ..planning.planner import Planner
from ..planning.reserved import reservation
from ..settings.generated.values import KubeletOptions
from .fragments import Fragment, Fragments
from .host_memory import kept_mb, ordinary_mb_by_node, steady_total_mb

Version = tuple[int, ...]
TEMPLATE = "workloads/kubelet.yaml.j2"


class _Option(NamedTuple):
    name: str
    alpha: Version
    beta: Version
    # From which version it is set without being asked for.
    default_from: Version | None


_OptionKey = Literal["l3_alignment", "strict_reservation", "full_cores"]
_OPTIONS: dict[_OptionKey, _Option] = {
    "l3_alignment": _Option("prefer-align-cpus-by-uncorecache", (1, 32), (1, 34), (1, 32)),
    "strict_reservation": _Option("strict-cpu-reservation", (1, 32), (1, 33), (1, 33)),
    # Only on request: it rejects every pod that asks for an odd number of CPUs.
    "full_cores": _Option("full-pcpus-only", (1, 23), (1, 23), None),
}
# What is assumed of a kubelet that was not found.
_OLDEST = (1, 23)
_DROP_INS_FROM = (1, 30)
_TOPOLOGY_NODES = 8
_STRICTER = ("restricted", "single-numa-node")
_MORE_NODES_FROM = (1, 31)
# kubelet's default threshold, which `reservedMemory` must include.
_EVICTION_MB = 100
# A pod that uses a node's huge pages needs some of its ordinary memory too.
_MOST_OF_A_NODE = 0.75


def fragments(planner: Planner) -> Fragments:
    if conflict := cgroup_conflict(planner):
        planner.note(f"kubelet.yaml: {conflict}.")
    return {"kubelet.yaml": Fragment(TEMPLATE, {**_configuration(planner, _EVICTION_MB), "merged": False})}


def cgroup_conflict(planner: Planner) -> str:
    found = " and ".join(planner.facts["state"]["work"]["kubelet"]["reserved_cgroups"])
    return found and f"kubelet does not start with reservedSystemCPUs beside {found}; remove that first"


def drop_in(planner: Planner) -> dict[str, object]:
    """The template's values for a file that kubelet merges with its own, whose eviction thresholds stand."""
    if known := _known_version(planner):
        _require("apply", _DROP_INS_FROM, known)
    elif "kubelet" in planner.facts["state"]["work"]["present"]:
        # Otherwise one missed answer would take options away, and restart kubelet for that.
        raise EpycError(
            "epyc_kubelet: kubelet's options depend on its version, and `kubelet --version` gave none here; "
            'run again, or give it, as in version: "1.34"'
        )
    if conflict := cgroup_conflict(planner):
        raise EpycError(f"epyc_kubelet: {conflict}")
    found, asked = planner.facts["state"]["work"]["kubelet"], planner.settings["kubelet"]
    own, threshold = found["own"], found["eviction"]
    # kubelet takes 100% for no threshold at all.
    eviction_mb = 0 if threshold == "100%" else _megabytes(planner, threshold) if threshold else _EVICTION_MB
    own_mb = sum(_megabytes(planner, own[key]) for key in ("system_memory", "kube_memory") if key in own)
    stricter = own.get("topology_policy") if own.get("topology_policy") in _STRICTER else None
    values = _configuration(planner, eviction_mb, stricter, 0 if "reserved_memory" in asked else own_mb)
    if own.get("cpus", values["cpus"]) != values["cpus"]:
        planner.note(
            f"kubelet's own reservedSystemCPUs {own['cpus']} become {values['cpus']}, as epyc_reserved has it."
        )
    return {**values, "merged": True}


def _megabytes(planner: Planner, text: str) -> int:
    """As a fixed amount: a share would move with MemTotal, and `reservedMemory` would no longer add up."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(%|[kMGT]|[KMGT]i)?", text)
    if not match:
        raise EpycError(
            f"epyc_kubelet: kubelet's own settings have the amount of memory {text!r}; write it as in 500Mi"
        )
    number, unit = float(match[1]), match[2] or ""
    if unit == "%":
        return math.ceil((steady_total_mb(planner, "kubelet") or 0) * number / 100)
    power = " KMGT".index(unit[:1].upper() or " ")
    return math.ceil(number * math.pow(1024 if unit.endswith("i") else 1000, power) / 2**20)


def _known_version(planner: Planner) -> Version:
    return tuple(planner.settings["kubelet"].get("version") or planner.facts["state"]["software"]["kubelet"] or ())


def _configuration(
    planner: Planner, eviction_mb: int, own_policy: str | None = None, own_mb: int = 0
) -> dict[str, object]:
    asked, known = planner.settings["kubelet"], _known_version(planner)
    version = known or _OLDEST
    options = [option for key, option in _OPTIONS.items() if _wanted(key, option, asked, known)]
    nodes = len(planner.layout.nodes)
    policy = asked.get("topology_policy", own_policy or ("best-effort" if 1 < nodes <= _TOPOLOGY_NODES else "none"))
    many_nodes = nodes > _TOPOLOGY_NODES and policy != "none"
    if many_nodes:
        _require(f"topology_policy on {nodes} NUMA nodes", _MORE_NODES_FROM, known)
    total_mb = steady_total_mb(planner, "kubelet")
    kept = max(kept_mb(planner, "kubelet", total_mb), own_mb) if total_mb else 0
    return {
        "version": _show(known),
        # The static policy needs at least one reserved CPU.
        "cpus": to_list(reservation(planner).reserved or planner.layout.cores[0].threads),
        "options": [option.name for option in options],
        "alpha": any(version < option.beta for option in options),
        "topology_policy": policy,
        "max_nodes": nodes if many_nodes else None,
        "system_mb": kept,
        "eviction_mb": eviction_mb,
        "node_mb": _by_node(planner, kept + eviction_mb) if total_mb and policy != "none" else {},
    }


def _wanted(key: _OptionKey, option: _Option, asked: KubeletOptions, known: Version) -> bool:
    if asked.get(key):
        _require(key, option.alpha, known)
    return bool(asked.get(key, option.default_from and known >= option.default_from))


def _require(what: str, least: Version, known: Version) -> None:
    if (known or _OLDEST) < least:
        found = f"this host's is {_show(known)}" if known else "none was found here, so give its version"
        raise EpycError(f"epyc_kubelet: {what} needs kubelet {_show(least)} or later; {found}")


def _by_node(planner: Planner, amount_mb: int) -> dict[int, int]:
    """Shares that add up exactly, as kubelet demands, on the nodes that have room for one.

    They are equal wherever that fits: shares in proportion would move with MemTotal, and then stop kubelet.
    """
    room = ordinary_mb_by_node(planner)
    nodes = sorted(room, key=lambda node: -room[node])
    while nodes and amount_mb > len(nodes) * room[nodes[-1]] * _MOST_OF_A_NODE:
        nodes.pop()
    weights = dict.fromkeys(sorted(nodes), 1) or room
    shares = {node: amount_mb * weight // sum(weights.values()) for node, weight in weights.items()}
    rest = amount_mb - sum(shares.values())
    return {node: share + (number < rest) for number, (node, share) in enumerate(shares.items())}


def _show(version: Version) -> str:
    return ".".join(map(str, version))
