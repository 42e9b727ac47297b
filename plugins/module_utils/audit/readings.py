# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads what findings rest on. It writes nothing."""

from __future__ import annotations

import posixpath
import re
import stat
from collections import Counter
from contextlib import suppress
from typing import Any

from .. import cgroups, cpuset
from ..boot import effects, line
from ..errors import EpycError
from ..host import Host
from ..irq.inventory import PROC_IRQ
from ..state.device_use import open_files
from ..state.model import Facts
from ..state.power import policies
from ..state.snapshot import read_facts
from ..state.work import pinned_guest_cpus
from ..topology.sysfs import CPU_DIR, NODE_DIR, natural, read_cpus
from .model import Counters, Readings, Scaling
from .pcie import read_links, read_redirecting
from .smbios import read_slots

_LATENCY = "/dev/cpu_dma_latency"
_VMSTAT = ("numa_hit", "numa_miss", "pgscan_kswapd", "pgscan_direct")


def read_for_audit(host: Host) -> dict[str, Any]:
    """The facts come along, to save a trip."""
    facts = read_facts(host)
    return {"facts": facts, "readings": _readings(host, facts)}


def _readings(host: Host, facts: Facts) -> Readings:
    init_cpus = cgroups.affinity(host, "1")
    # The kernel alone spreads a drive's queues, over every CPU.
    movable = [device for device in facts["devices"] if device["kind"] != "nvme"]
    return Readings(
        slots=read_slots(host),
        links=read_links(host),
        redirecting=read_redirecting(host, facts["devices"]),
        counters=_counters(host, facts),
        scaling=_scaling(host),
        irqs={device["address"]: _movable_irqs(host, device["irqs"]) for device in movable},
        guest_cpus={name: cpuset.to_list(cpus) for name, cpus in pinned_guest_cpus(host).items()},
        init_cpus=cpuset.to_list(init_cpus) if init_cpus else None,
        ineffective_args=_ineffective_args(host, facts["state"]["system"]["cmdline"]),
        latency_holders=open_files(host, _LATENCY).get(_LATENCY, ""),
        vulnerable=[
            posixpath.basename(path)
            for path in host.glob(f"{CPU_DIR}/vulnerabilities/*")
            if (host.value(path) or "").startswith("Vulnerable")
        ],
    )


def _table(host: Host, path: str) -> dict[str, int]:
    rows = re.findall(r"^(\w+) ([0-9]{1,20})\s*$", host.value(path) or "", re.MULTILINE)
    return {name: int(count) for name, count in rows}


def _counters(host: Host, facts: Facts) -> Counters:
    vmstat = _table(host, "/proc/vmstat")
    return Counters(
        uptime_s=natural((host.value("/proc/uptime") or "").partition(".")[0]),
        vmstat={name: vmstat.get(name, 0) for name in _VMSTAT} if vmstat else {},
        foreign={
            str(node["id"]): _table(host, f"{NODE_DIR}/node{node['id']}/numastat").get("numa_foreign", 0)
            for node in facts["nodes"]
        },
    )


def _scaling(host: Host) -> list[Scaling]:
    seen = Counter(
        (host.value(f"{folder}/scaling_governor") or "", host.value(f"{folder}/energy_performance_preference"))
        for folder in policies(host)
    )
    return [Scaling(governor=governor, epp=epp, policies=count) for (governor, epp), count in seen.most_common()]


def _movable_irqs(host: Host, numbers: list[int]) -> list[str]:
    """`Host.is_fixed_irq` would know more managed IRQs on an old kernel, but it learns by trying to write."""
    found = []
    default = host.stat(f"{PROC_IRQ}/default_smp_affinity")
    for number in numbers:
        folder = f"{PROC_IRQ}/{number}"
        own = host.stat(f"{folder}/smp_affinity_list")
        if own and default and default.mode & ~own.mode & stat.S_IWUSR:
            continue
        with suppress(EpycError):
            if allowed := read_cpus(host, f"{folder}/smp_affinity_list", f"{folder}/smp_affinity"):
                # An IRQ moves only when it next fires, so until then the effective CPU is the old one.
                effective = read_cpus(host, f"{folder}/effective_affinity_list") or allowed
                found.append(cpuset.to_list(effective & allowed or allowed))
    return found


def _ineffective_args(host: Host, cmdline: str) -> dict[str, str]:
    args, reasons = line.for_kernel(line.split(cmdline)), {}
    for label in dict.fromkeys(map(line.label, args)):
        group = line.labelled(args, label)
        with suppress(effects.Unknown, EpycError, ValueError):
            # Pages that were added later take nothing from the argument.
            if reason := effects.missing(host, group, more_pages_are_fine=True):
                reasons[" ".join(group)] = reason
    return reasons
