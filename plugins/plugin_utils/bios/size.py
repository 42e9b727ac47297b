# SPDX-License-Identifier: GPL-3.0-or-later
"""A machine's size, for the NPS advice. Of the BMCs that were captured, only Dell's sums up the cores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .advice import Size
from .firmware import Firmware
from .redfish import link, lookup, members

# GPUs and FPGAs are listed among them.
_MAX_PROCESSORS = 64


def machine_size(firmware: Firmware, ansible_facts: Mapping[str, Any]) -> Size | None:
    """Each figure comes from the BMC's summary, else the host's facts, else the BMC's list of processors."""
    summary = lookup(firmware.system, "ProcessorSummary", kind=dict)
    smt = firmware.vendor.attributes(["smt"], firmware.current)
    threads_per_core = 1 if any(str(firmware.current[name]).startswith("Disable") for name in smt) else 2
    sockets = _count(summary, "Count")
    host = _from_facts(dict(ansible_facts))
    if sockets not in (0, host.sockets):
        # They are of another machine, as old ones from a cache may be.
        host = _from_facts({})
    sockets = sockets or host.sockets
    cores = _count(summary, "CoreCount") or _count(summary, "LogicalProcessorCount") // threads_per_core or host.cores
    if not (sockets and cores):
        per_socket = _cores_per_socket(firmware)
        sockets, cores = len(per_socket), sum(per_socket) if all(per_socket) else 0
    memory_kb = _count(firmware.system, "MemorySummary", "TotalSystemMemoryGiB") << 20 or host.memory_kb
    counts = sockets, cores, threads_per_core, memory_kb
    return Size(*counts, lookup(summary, "Model") or host.model_name) if all(counts) else None


def _from_facts(facts: dict[str, Any]) -> Size:
    """From those of `topology_facts`, or else of Ansible's `setup`. What they do not tell is 0."""
    sockets, cores, nodes = (lookup(facts, "epyc", key, kind=list) for key in ("sockets", "cores", "nodes"))
    if sockets and cores:
        memory_mb = sum(_count(node, "memory_mb") for node in nodes if lookup(node, "cpus"))
        return Size(len(sockets), len(cores), 0, memory_mb << 10, lookup(facts, "epyc", "cpu", "model_name"))
    count, per_socket, memory_mb = (_count(facts, key) for key in ("processor_count", "processor_cores", "memtotal_mb"))
    return Size(
        count, count * per_socket, 0, memory_mb << 10, "".join(map(str, lookup(facts, "processor", kind=list)[-1:]))
    )


def _cores_per_socket(firmware: Firmware) -> list[int]:
    paths = members(firmware.bmc.find(link(firmware.system, "Processors")))[:_MAX_PROCESSORS]
    processors = [reply.body if (reply := firmware.bmc.find(path)) else {} for path in paths]
    return [
        _count(cpu, "TotalEnabledCores") or _count(cpu, "Oem", "Hpe", "CoresEnabled") or _count(cpu, "TotalCores")
        for cpu in processors
        if lookup(cpu, "ProcessorType") in ("CPU", "") and lookup(cpu, "Status", "State") != "Absent"
    ]


def _count(value: Any, *keys: str) -> int:
    """0 unless it is a plausible number."""
    number = lookup(value, *keys, kind=int) or lookup(value, *keys, kind=float)
    return int(number) if 0 < number < 1 << 30 else 0
