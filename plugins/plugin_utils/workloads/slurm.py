# SPDX-License-Identifier: GPL-3.0-or-later
"""The node's lines for slurm.conf and gres.conf."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal, TypedDict

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.state.model import Slurm
from ..planning.layout import Core
from ..planning.pairs import AMD, INTEL, NVIDIA, job_gpus
from ..planning.places import hwloc_cores
from ..planning.planner import Planner, decision
from ..planning.reserved import reservation
from ..settings import names
from ..wording import count, some
from .fragments import Fragment, Fragments, remark
from .gpus import pairs
from .host_memory import kept_mb, ordinary_mb, steady_total_mb

# What Slurm takes for a socket, and the one of its SlurmdParameters that says so.
Unit = Literal["socket", "node", "l3"]
PARAMETERS: dict[Unit, str] = {"socket": "", "node": "numa_node_as_socket", "l3": "l3cache_as_socket"}
_SOCKET_OF: dict[Unit, Callable[[Core], int | None]] = {
    "socket": lambda core: core.socket,
    "node": lambda core: core.node,
    "l3": lambda core: core.ccx,
}
# These follow from the layout and the plan. The operator's other words stay.
_OURS = re.compile(
    r"NodeName|CPUs|Procs|Boards|Sockets(PerBoard)?|CoresPerSocket|ThreadsPerCore|RealMemory|CpuSpecList|CoreSpecCount"
    r"|MemSpecLimit",
    re.IGNORECASE,
)
_FLAGS = {AMD: "amd_gpu_env", NVIDIA: "nvidia_gpu_env", INTEL: "intel_gpu_env"}
_MEMORY_TOLERANCE = 0.005
_UNEQUAL = "Slurm cannot describe unequal sockets or cores; bring the offline CPUs online."


class Node(TypedDict):
    """The plan's `slurm`."""

    name: str
    # The words of its line, but for its name.
    words: dict[str, str]
    # Each GPU's line in gres.conf, but for the node's name.
    gres: list[str]
    # Those under which its line holds, the chosen one first.
    units: list[Unit]
    # The cluster's other SlurmdParameters, and its GresTypes.
    parameters: list[str]
    gres_types: list[str]


def fragments(planner: Planner) -> Fragments:
    if (node := _node(planner)) is None:
        return {"slurm.conf": remark(_UNEQUAL)}
    line = " ".join(f"{key}={value}" for key, value in {"NodeName": node["name"], **node["words"]}.items())
    own = PARAMETERS[node["units"][0]]
    values = {
        "line": line,
        "reserved": to_list(reservation(planner).reserved),
        "parameters": [*node["parameters"], own] if own else [],
    }
    files = {"slurm.conf": Fragment("workloads/slurm.conf.j2", values)}
    lines = [f"NodeName={node['name']} {words}" for words in node["gres"]]
    return files | ({"gres.conf": Fragment("workloads/gres.conf.j2", {"lines": lines})} if lines else {})


def plan_data(planner: Planner) -> Node | None:
    """None for a host that nothing marks as a node of Slurm's."""
    is_asked = "name" in planner.settings["slurm"] or "slurm" in (planner.settings.get("workloads") or [])
    is_found = "slurm" in planner.facts["state"]["work"]["present"] or _cluster(planner)["node"]
    return _node(planner) if is_asked or is_found else None


@decision
def _node(planner: Planner) -> Node | None:
    asked, cores, cluster = planner.settings["slurm"], hwloc_cores(planner), _cluster(planner)
    for note in names.doubt("epyc_slurm", [asked.get("name")]):
        planner.note(note)
    unit, threads = _unit(planner), len(cores[0].threads)
    sockets = Counter(map(_SOCKET_OF[unit], cores))
    widths = sorted(set(sockets.values()))
    if unit != "socket" and len(widths) > 1 and asked.get("l3_as_socket" if unit == "l3" else "node_as_socket"):
        raise EpycError(
            f"epyc_slurm: {unit}_as_socket needs equal {'L3s' if unit == 'l3' else 'nodes'}, and this host's have "
            f"{widths[0]} to {widths[-1]} cores; set it to false here"
        )
    if len(widths) > 1 or any(len(core.threads) != threads for core in cores):
        return None
    reserved = reservation(planner).reserved
    # Slurm's abstract ids: the threads of each core side by side, and the cores in hwloc's order.
    ids = [number for number, cpu in enumerate(cpu for core in cores for cpu in core.threads) if cpu in reserved]
    total_mb = steady_total_mb(planner, "slurm")
    ours = {
        "CPUs": len(cores) * threads,
        "Sockets": len(sockets),
        "CoresPerSocket": widths[0],
        "ThreadsPerCore": threads,
        "RealMemory": total_mb and ordinary_mb(planner, total_mb),
        "CpuSpecList": to_list(ids),
        "MemSpecLimit": total_mb and kept_mb(planner, "slurm", total_mb),
    }
    name, theirs = _own_words(planner)
    words = _beside_theirs(planner, {key: str(value) for key, value in ours.items() if value}, len(cores))
    gres = _gres(planner, unit, theirs)
    alike = [other for other in PARAMETERS if len(set(map(_SOCKET_OF[other], cores))) == len(sockets)]
    return Node(
        name=name,
        words=words | dict(theirs.values()),
        gres=gres,
        units=list(dict.fromkeys([unit, *alike])),
        parameters=[one for one in cluster["parameters"] if one.lower() not in PARAMETERS.values()],
        gres_types=cluster["gres_types"],
    )


def _beside_theirs(planner: Planner, ours: dict[str, str], cores: int) -> dict[str, str]:
    """Our words, with a note on each of the operator's limits that they replace."""
    found = _cluster(planner)["node"]
    if not found and "slurm" in planner.facts["state"]["work"]["present"]:
        planner.note("No line for this host was found in a slurm.conf, so ours keeps none of its words.")
    theirs = {key.lower(): value for key, value in found.items()}
    # Neither of these can stand beside a CpuSpecList of ours.
    if "CpuSpecList" not in ours:
        ours = ours | ({"CPUs": str(cores)} if theirs.get("cpus") == str(cores) else {})
        ours |= {"CoreSpecCount": theirs["corespeccount"]} if "corespeccount" in theirs else {}
    changes = [
        f"{key} from {theirs[key.lower()]} to {ours.get(key, 'none')}"
        for key in ("CPUs", "RealMemory", "MemSpecLimit", "CoreSpecCount", "CpuSpecList")
        if key.lower() in theirs and not is_about(theirs[key.lower()], ours.get(key, ""))
    ]
    if changes:
        planner.note(f"Our line for slurm.conf takes {', '.join(changes)}; epyc_reserved and epyc_slurm decide that.")
    return ours


def is_about(one: str, other: str) -> bool:
    """Hosts of one model differ by a few MiB."""
    are_amounts = one.isdecimal() and other.isdecimal()
    return abs(int(one) - int(other)) <= int(one) * _MEMORY_TOLERANCE if are_amounts else one == other


def _cluster(planner: Planner) -> Slurm:
    return planner.facts["state"]["software"].get("slurm") or Slurm(node={}, parameters=[], gres_types=[])


def _serves_gpus(planner: Planner) -> bool:
    """A line that gains GPUs unasked would take its node out of a cluster that has no gres.conf."""
    profile = planner.settings.profile
    return planner.settings["slurm"].get("gpus", "gpu" in (profile.name, *profile.ancestors))


def _unit(planner: Planner) -> Unit:
    """As asked, else as the cluster has it. GPUs need their nodes as sockets, since Slurm knows no smaller part."""
    asked, found = planner.settings["slurm"], ",".join(_cluster(planner)["parameters"]).lower()
    given: dict[Unit, bool | None] = {"l3": asked.get("l3_as_socket"), "node": asked.get("node_as_socket")}
    if all(given.values()):
        raise EpycError("epyc_slurm: Slurm takes only one of l3_as_socket and node_as_socket")
    chosen = [unit for unit in given if given[unit]] + [u for u in given if given[u] is None and PARAMETERS[u] in found]
    nodes = Counter(core.node for core in planner.layout.cores)
    would_help = len(nodes) > len(planner.facts["sockets"]) and len(set(nodes.values())) == 1
    if would_help and not chosen and given["node"] is None and _serves_gpus(planner) and job_gpus(planner):
        planner.note(
            "Our files for Slurm add numa_node_as_socket, which holds for the whole cluster: every node with several "
            "NUMA nodes a socket then needs a line from us. `node_as_socket: false` in epyc_slurm leaves it out."
        )
        chosen.append("node")
    return chosen[0] if chosen else "socket"


def _own_words(planner: Planner) -> tuple[str, dict[str, tuple[str, str]]]:
    """The node's name, and the operator's keys and values, by the key in lower case."""
    asked, found = planner.settings["slurm"], _cluster(planner)["node"]
    known = next((value for key, value in found.items() if key.lower() == "nodename"), None)
    name = asked.get("name") or known or planner.facts["state"]["software"]["hostname"] or "localhost"
    extra = re.findall(r"(\w+)=(\S+)", asked.get("extra", ""))
    if clash := [key for key, _ in extra if _OURS.fullmatch(key)]:
        raise EpycError(f"epyc_slurm: extra has {clash[0]}, which the plan works out; take it out")
    words = [*(found.items() if name == known else ()), *extra]
    return str(name), {key.lower(): (key, value) for key, value in words if not _OURS.fullmatch(key)}


def _gres(planner: Planner, unit: Unit, words: dict[str, tuple[str, str]]) -> list[str]:
    """The lines of gres.conf. Adds the GPUs to `words` where those name none."""
    if not (gpus := pairs(planner)):
        return []
    key, text = words.get("gres", ("Gres", ""))
    theirs = re.findall(
        r"(?:^|,)gpu(?::(?![0-9]+(?:,|$))([^:,]+))?(?::no_consume)?(?::([0-9]+))?(?=,|$)", text.strip('"')
    )
    matters = bool(theirs or _serves_gpus(planner))
    stated = sum(int(number or 1) for _, number in theirs)
    if lacking := [pair.gpu["address"] for pair in gpus if not pair.gpu["file"]]:
        obstacle = f"no driver has made a device file for {some(lacking)}"
    elif len({kind for kind, _ in theirs}) > 1:
        obstacle = f"its {key}={text} has several types, and we cannot tell which GPU is which"
    else:
        obstacle = (
            f"its {key}={text} is not the {count(len(gpus), 'GPU')} found for jobs"
            if stated not in (0, len(gpus))
            else ""
        )
    if obstacle:
        if matters:
            planner.note(f"Warning: this node gets no lines for gres.conf, since {obstacle}.")
        return []
    if matters and not theirs:
        words["gres"] = key, ",".join(filter(None, [text.strip('"'), f"gpu:{len(gpus)}"]))
    kind = f" Type={theirs[0][0]}" if theirs and theirs[0][0] else ""
    socket_of, cores, lines = _SOCKET_OF[unit], hwloc_cores(planner), []
    for gpu, own, _ in gpus:
        # Slurm takes a node out of service if a GPU has only part of a socket.
        sockets = set(map(socket_of, own or cores))
        ids = to_list(number for number, core in enumerate(cores) if socket_of(core) in sockets)
        lines.append(f"Name=gpu{kind} File={gpu['file']} Cores={ids} Flags={_FLAGS[gpu['vendor'] or '']}")
    return lines
