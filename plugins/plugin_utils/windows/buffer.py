# SPDX-License-Identifier: GPL-3.0-or-later
"""Decodes what GetLogicalProcessorInformationEx gives on x64. A CPU's number is 64 × its group + its place there."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils.cpuset import MAX_CPUS, CpuSet
from ...module_utils.errors import EpycError
from ...module_utils.topology.cpus import L3

GROUP_SIZE = 64
_CORE, _NODE, _CACHE, _PACKAGE, _WHOLE_NODE = 0, 1, 2, 3, 6
_HEAD = struct.Struct("<II")
_GROUP_AFFINITY = struct.Struct("<QH6x")
_NODE_NUMBER_AT, _CACHE_LEVEL_AT, _CACHE_SIZE_AT = 8, 8, 12
# Where GroupCount is in a record. The masks follow it.
_COUNT_AT, _CACHE_COUNT_AT = 30, 38


@dataclass
class Processors:
    cores: list[CpuSet] = field(default_factory=list)
    sockets: list[CpuSet] = field(default_factory=list)
    l3s: list[L3] = field(default_factory=list)
    # Each node's CPUs in each of its groups, the primary group first.
    nodes: dict[int, list[CpuSet]] = field(default_factory=dict)


def decode(buffer: bytes) -> Processors:
    """Kinds of record that are not needed, or not known, are passed over."""
    found = Processors()
    try:
        for kind, record in _records(buffer):
            if kind in (_CORE, _PACKAGE):
                (found.cores if kind == _CORE else found.sockets).append(_cpus(record, _COUNT_AT))
            elif kind in (_NODE, _WHOLE_NODE):
                found.nodes[struct.unpack_from("<I", record, _NODE_NUMBER_AT)[0]] = _masks(record, _COUNT_AT)
            elif kind == _CACHE and struct.unpack_from("<B", record, _CACHE_LEVEL_AT) == (3,):
                size = struct.unpack_from("<I", record, _CACHE_SIZE_AT)[0]
                found.l3s.append(L3(_cpus(record, _CACHE_COUNT_AT), None, size >> 10))
    except struct.error:
        raise EpycError("Windows gave a processor buffer with a record that is cut short") from None
    if not all(found.cores):
        raise EpycError("Windows gave a processor buffer with a core that has no CPU")
    return found


def _records(buffer: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(buffer):
        kind, size = _HEAD.unpack_from(buffer, at)
        if not _HEAD.size <= size <= len(buffer) - at:
            raise struct.error
        yield kind, buffer[at : at + size]
        at += size


def _cpus(record: bytes, count_at: int) -> CpuSet:
    return frozenset().union(*_masks(record, count_at))


def _masks(record: bytes, count_at: int) -> list[CpuSet]:
    masks = []
    # Before Windows 10 20H2, nodes and caches have one mask and a count of 0.
    for index in range(struct.unpack_from("<H", record, count_at)[0] or 1):
        mask, group = _GROUP_AFFINITY.unpack_from(record, count_at + 2 + index * _GROUP_AFFINITY.size)
        if group * GROUP_SIZE >= MAX_CPUS:
            raise EpycError(f"Windows names processor group {group}, past the limit of {MAX_CPUS} CPUs")
        masks.append(frozenset(group * GROUP_SIZE + bit for bit in range(GROUP_SIZE) if mask >> bit & 1))
    # A node may have only memory.
    return list(filter(None, masks))
