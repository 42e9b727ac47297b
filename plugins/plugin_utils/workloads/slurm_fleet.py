# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm's files for the whole fleet, from the hosts' plans, with alike nodes in one line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from ...module_utils.cpuset import runs
from ...module_utils.errors import EpycError
from ...module_utils.state.slurm import PER_NODE
from ..rendering import render
from ..stored import Each
from ..wording import some
from .slurm import PARAMETERS, Node, is_about

NODES_FILE, GRES_FILE = "slurm-nodes.conf", "slurm-gres.conf"
# A `Node` as it must come from a HOST.json.
SHAPE = {
    "name": str,
    "words": Each(str),
    "gres": [str],
    "units": [list(PARAMETERS).__contains__],
    "parameters": [str],
    "gres_types": [str],
}
# Alike nodes state the least memory among them.
_MEMORY = {"RealMemory": min, "MemSpecLimit": max}


def fleet_files(by_host: Mapping[str, Node]) -> dict[str, str]:
    nodes = sorted(by_host.values(), key=lambda node: _in_order(node["name"]))
    hosts_of: dict[str, list[str]] = {}
    for host, node in by_host.items():
        hosts_of.setdefault(node["name"], []).append(host)
    for name, hosts in hosts_of.items():
        if hosts[1:]:
            raise EpycError(f"{some(hosts)} are all the node {name}; give each its own name in epyc_slurm")
    shared = {
        "SlurmdParameters": [*(one for node in nodes for one in node["parameters"]), _parameter(nodes)],
        "GresTypes": [
            *(one for node in nodes for one in node["gres_types"]),
            "gpu" if any(map(has_gpus, nodes)) else "",
        ],
    }
    lines = [
        f"{key}={text}" for key, values in shared.items() if (text := ",".join(filter(None, dict.fromkeys(values))))
    ]
    files = {NODES_FILE: render("workloads/slurm-nodes.conf.j2", lines=[*lines, *map(_line, _alike(nodes))])}
    by_gpus: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        by_gpus.setdefault(tuple(node["gres"]), []).append(node["name"])
    gres = [f"NodeName={hostlist(names)} {words}" for gpus, names in by_gpus.items() for words in gpus]
    return files | ({GRES_FILE: render("workloads/gres.conf.j2", lines=gres)} if gres else {})


def has_gpus(node: Node) -> bool:
    return any("gpu" in value for key, value in node["words"].items() if key.lower() == "gres")


def hostlist(names: Iterable[str]) -> str:
    """Slurm's notation, in the order given: `gpu[01-02,04],login`."""
    groups: list[tuple[str, int, list[int]]] = []
    for name in names:
        stem, digits = _split(name)
        number, last = int(digits or -1), groups[-1] if groups else None
        if last and digits and last[0] == stem and -1 < last[2][-1] < number and f"{number:0{last[1]}}" == digits:
            last[2].append(number)
        else:
            groups.append((stem, len(digits), [number]))

    def written(stem: str, width: int, numbers: list[int]) -> str:
        ranges = ",".join("-".join(f"{end:0{width}}" for end in dict.fromkeys(run)) for run in runs(numbers))
        return f"{stem}[{ranges}]" if numbers[1:] else stem + (ranges if width else "")

    return ",".join(written(*group) for group in groups)


def _split(name: str) -> tuple[str, str]:
    # The last group of an IPv6 address is no counter.
    found = re.fullmatch(r"([^:]*?)([0-9]{1,9})", name)
    return (found[1], found[2]) if found else (name, "")


def _in_order(name: str) -> tuple[str, int, str]:
    stem, digits = _split(name)
    return stem, len(digits), digits


def _parameter(nodes: Sequence[Node]) -> str:
    """It holds for the whole cluster, so every node's line must have been written for it."""
    for unit in dict.fromkeys(node["units"][0] for node in nodes):
        if all(unit in node["units"] for node in nodes):
            return PARAMETERS[unit]
    by_unit = {unit: [node["name"] for node in nodes if node["units"][:1] == [unit]] for unit in PARAMETERS}
    said = "; ".join(f"each {unit} on {some(names)}" for unit, names in by_unit.items() if names)
    raise EpycError(
        f"the nodes disagree on what Slurm takes for a socket ({said}), which is one choice for a cluster; "
        "give them all the same node_as_socket or l3_as_socket in epyc_slurm"
    )


def _alike(nodes: Sequence[Node]) -> list[list[Node]]:
    groups: dict[object, list[list[Node]]] = {}
    for node in nodes:
        words = node["words"]
        fixed = tuple((key, "" if key in _MEMORY or key.lower() in PER_NODE else words[key]) for key in sorted(words))
        candidates = groups.setdefault(fixed, [])
        if group := next((one for one in candidates if _has_memory_of(one[0], node)), None):
            group.append(node)
        else:
            candidates.append([node])
    return [group for candidates in groups.values() for group in candidates]


def _has_memory_of(one: Node, other: Node) -> bool:
    return all(is_about(one["words"][key], other["words"][key]) for key in _MEMORY if key in one["words"])


def _line(group: Sequence[Node]) -> str:
    words = {"NodeName": hostlist(node["name"] for node in group)}
    for key in group[0]["words"]:
        values = [node["words"][key] for node in group]
        if key in _MEMORY:
            words[key] = _MEMORY[key](values, key=int)
        else:
            words[key] = hostlist(values) if key.lower() in PER_NODE else values[0]
    return " ".join(f"{key}={value}" for key, value in words.items())
