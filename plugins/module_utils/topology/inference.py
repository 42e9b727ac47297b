# SPDX-License-Identifier: GPL-3.0-or-later
"""What the kernel does not state and the layout gives away: NPS, L3 as NUMA, and CCDs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .cpus import Complex
from .identity import AMD, find_generation
from .model import CcdSource, CpuInfo, Node

# AMD's firmware gives these distances to nodes of one NPS domain, and of one socket.
SAME_DOMAIN = 11
_SAME_SOCKET = 12
_NPS_VALUES = (1, 2, 4)


class NumaMode(NamedTuple):
    nps: int | None
    l3_as_numa: bool | None
    note: str | None = None


def infer_numa_mode(nodes: Sequence[Node], ccx_count: int) -> NumaMode:
    """The BIOS settings behind the nodes of an EPYC on bare metal."""
    with_cpus = {index: node for index, node in enumerate(nodes) if node["cpus"]}
    if any(node["socket"] is None for node in with_cpus.values()):
        return NumaMode(0, False, "One node spans several sockets: that is NPS0, or NUMA is off in the BIOS.")
    rows = {index: node["distances"] or [] for index, node in with_cpus.items()}
    if any(far <= _SAME_SOCKET and other not in rows for row in rows.values() for other, far in enumerate(row)):
        return NumaMode(None, None, "A node inside a socket has no online CPU, so NPS cannot be inferred.")

    per_socket = _common(Counter(node["socket"] for node in with_cpus.values()))
    if len(with_cpus) < ccx_count:
        return _checked(per_socket, False)
    if any(SAME_DOMAIN in row for row in rows.values()):
        domains = {
            (with_cpus[index]["socket"], frozenset(other for other, far in enumerate(row) if far <= SAME_DOMAIN))
            for index, row in rows.items()
        }
        return _checked(_common(Counter(socket for socket, _ in domains)), True)
    if per_socket and per_socket > max(_NPS_VALUES):
        return NumaMode(None, True, "Each L3 is a node, and the node distances do not show NPS.")
    if per_socket == 1 or (per_socket in _NPS_VALUES and all(rows.values())):
        return NumaMode(per_socket, None, "Each node has one L3 whether L3 as NUMA is on or off, so that is unknown.")
    return _checked(None, None)


def _common(counts: Counter[int | None]) -> int | None:
    values = set(counts.values())
    return values.pop() if len(values) == 1 else None


def _checked(nps: int | None, l3_as_numa: bool | None) -> NumaMode:
    if nps in _NPS_VALUES:
        return NumaMode(nps, l3_as_numa)
    return NumaMode(None, l3_as_numa, "The nodes and their distances fit no single NPS setting.")


def infer_ccds(cpu: CpuInfo, complexes: Sequence[Complex]) -> tuple[list[int] | None, CcdSource | None]:
    """Each CCX's CCD on bare metal, and how it is known."""
    dies = [(ccx.socket, ccx.die) for ccx in complexes if ccx.die is not None]
    # Before Linux 6.10, and before Zen 4, die_id mostly repeats the socket. No CCD has over two CCXs.
    varies = len(set(dies)) > len({socket for socket, _ in dies})
    if cpu["vendor"] in (AMD, None) and len(dies) == len(complexes) and varies and max(Counter(dies).values()) <= 2:
        return _dense(dies), "kernel"

    generation = find_generation(cpu["vendor"], cpu["family"], cpu["model"])
    per_ccd = generation.ccxs_per_ccd if generation else None
    if per_ccd == 1 and all(ccx.l3 for ccx in complexes):
        return _dense([ccx.l3 for ccx in complexes]), "inferred"
    pairs = [(ccx.socket, ccx.l3.id // 2) for ccx in complexes if ccx.l3 and ccx.l3.id is not None]
    if per_ccd == 2 and len(pairs) == len(complexes):
        return _dense(pairs), "inferred"
    return None, None


def _dense(keys: Sequence[object]) -> list[int]:
    ids: dict[object, int] = {}
    return [ids.setdefault(key, len(ids)) for key in keys]
