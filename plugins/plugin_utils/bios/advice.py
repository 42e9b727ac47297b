# SPDX-License-Identifier: GPL-3.0-or-later
"""The NPS that a profile advises for a machine."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Topology
from ...module_utils.virt.model import Domain
from ..planning.listed import Domains, adopt
from ..settings.declared.guests import is_pattern
from ..settings.resolve import Settings

# The share of a node's memory that is left for guests.
_GUEST_MEMORY = 0.9
_ROME = re.compile(r"EPYC 7\w\w2")


class Size(NamedTuple):
    """What a BMC and an operating system can both tell of a machine."""

    sockets: int
    cores: int
    threads_per_core: int
    memory_kb: int
    model_name: str


class Advice(NamedTuple):
    nps: int
    reason: str


def size_of(topology: Topology) -> Size | None:
    memory_kb = sum(node["memory_mb"] or 0 for node in topology["nodes"] if node["cpus"]) << 10
    counts = len(topology["sockets"]), len(topology["cores"]), topology["threads_per_core"], memory_kb
    return Size(*counts, topology["cpu"]["model_name"] or "") if all(counts) else None


def advised_nps(settings: Settings, size: Size | None, defined: Sequence[Domain] = ()) -> Advice | None:
    """None where the profile has no advice, or where that depends on guests or a size that are not known."""
    advised, source = settings["advised_nps"], settings.source("advised_nps")
    if advised != "guests":
        return None if advised is None else Advice(int(advised), source)
    try:
        declared, _ = adopt(settings.get("guests") or [], Domains(defined))
    except EpycError:
        # Without the host's facts, a guest that takes its size from its domain has none.
        return None
    if not defined and any(is_pattern(entry["name"]) for entry in settings.get("guests") or []):
        return None
    if not declared or size is None:
        return None
    guests = [(guest["vcpus"], guest["memory"]) for guest in declared]
    if _fit_in_nodes(guests, size):
        return Advice(4, f"{source}: every guest lies within a node under NPS4")
    return Advice(1, f"{source}: under NPS4 some guest would span nodes")


def _fit_in_nodes(guests: list[tuple[int, int]], size: Size) -> bool:
    """Largest first, each into the node with the most cores left."""
    # The host keeps at most a CCX and an eighth of each socket, on its first node. A BMC tells no CCX's size.
    reserved = max(min(size.cores // size.sockets // 8, 4 if _ROME.search(size.model_name) else 16), 2)
    nodes = 4 * size.sockets
    free = [
        [size.cores // nodes - (0 if node % 4 else reserved), int(size.memory_kb / nodes * _GUEST_MEMORY)]
        for node in range(nodes)
    ]
    for vcpus, memory_kb in sorted(guests, reverse=True):
        cores = -(-vcpus // size.threads_per_core)
        node = max((node for node in free if node[0] >= cores and node[1] >= memory_kb), default=None)
        if node is None:
            return False
        node[:] = node[0] - cores, node[1] - memory_kb
    return True
