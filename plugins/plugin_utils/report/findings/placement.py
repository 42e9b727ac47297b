# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests and reservations, made by others than us, that cut through a core or a CCX."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from ....module_utils.boot import line
from ....module_utils.cpuset import CpuSet, parse, to_list
from ....module_utils.errors import EpycError
from ...planning.layout import Ccx, Core, cpus_of
from ...planning.reserved import usual_auto
from ...wording import count, some
from .model import AuditedHost, Finding

_CORE_COST = "A core's two threads share its execution units, L1 and L2, so each slows the other unpredictably."
_GUEST_MEND = "Declare the guest in `epyc_guests`, which places it on whole cores and the fewest CCXs."
_RESERVED_MEND = "Set `epyc_reserved: auto`, and drop the list or make it the plan's."


def guests(host: AuditedHost) -> Iterator[Finding]:
    running = {name: parse(cpus) for name, cpus in host.readings["guest_cpus"].items()}
    planned = {guest["name"]: parse(guest["cpus"]) for guest in host.plan.get("guests", [])}
    for name, cpus in running.items():
        if cpus <= planned.get(name, frozenset()) or cpus in planned.values():
            continue
        split = _split_cores(host, cpus)
        siblings = cpus_of(split) - cpus
        sharers = [other for other, theirs in running.items() if theirs & siblings]
        # An odd number of vCPUs leaves one thread over, which is harmless while no other guest takes it.
        if len(split) > 1 or sharers:
            taken = f", used by {some(sharers)}" if sharers else ""
            evidence = f"{name} is pinned to {to_list(cpus)} without the siblings {to_list(siblings)}{taken}"
            yield Finding("guest_splits_core", "medium", "Guests split cores", evidence, _CORE_COST, _GUEST_MEND)
        touched = [ccx for ccx in host.layout.ccxs if ccx.cpus & cpus]
        cores = sum(not cpus.isdisjoint(core.threads) for core in host.layout.cores)
        if touched and len(touched) > (enough := _fewest_ccxs(touched, cores)):
            yield Finding(
                "guest_splits_ccx",
                "low",
                "Guests straddle CCXs",
                f"{name} has {count(cores, 'core')} in CCXs {to_list(ccx.id for ccx in touched)}, "
                f"where {enough} would do",
                "Its vCPUs share data across L3s, and share each L3 with other work.",
                _GUEST_MEND,
            )


def _fewest_ccxs(ccxs: list[Ccx], cores: int) -> int:
    sizes = sorted((len(ccx.cores) for ccx in ccxs), reverse=True)
    return next(number for number in range(1, len(sizes) + 1) if sum(sizes[:number]) >= cores)


def reservations(host: AuditedHost) -> Iterator[Finding]:
    if host.is_dom0:
        return
    ours = [parse(host.plan[name]) for name in ("reserved_cpus", "workload_cpus")]
    for source, cpus in _reservations(host).items():
        if cpus & host.planner.layout.cpus in ours:
            continue
        if split := _split_cores(host, cpus):
            evidence = f"{source} leaves out the siblings {to_list(cpus_of(split) - cpus)}"
            title = "Reservations split cores"
            yield Finding("reservation_splits_core", "medium", title, evidence, _CORE_COST, _RESERVED_MEND)
        elif (ccxs := _split_ccxs(host, cpus)) and len(ccxs) > len(_split_ccxs(host, usual_auto(host.layout))):
            yield Finding(
                "reservation_splits_ccx",
                "low",
                "Reservations split CCXs",
                f"{source} takes part of CCX {to_list(ccx.id for ccx in ccxs)}",
                "The host's own work evicts the workload's data from the L3 that they share.",
                _RESERVED_MEND,
            )


def _reservations(host: AuditedHost) -> dict[str, CpuSet]:
    listed = {
        arg: re.sub(r"^(?:[a-z_]+,)+", "", line.value(arg))
        for arg in host.unplanned_args
        if line.key(arg) in ("isolcpus", "nohz_full")
    }
    if cpus := host.facts["state"]["work"]["kubelet_reserved"]:
        listed[f"kubelet's reservedSystemCPUs {cpus}"] = cpus
    # isolcpus narrows PID 1 too, and so does a reservation of ours until it is undone.
    narrowed = any(line.key(arg) == "isolcpus" for arg in line.split(host.facts["state"]["system"]["cmdline"]))
    if (cpus := host.readings["init_cpus"]) and not narrowed and "reserved_cores" not in host.facts["state"]["applied"]:
        listed[f"systemd's affinity {cpus}"] = cpus
    found = {}
    for source, text in listed.items():
        # A list with strides is beyond our parser, and is passed over.
        with suppress(EpycError):
            found[source] = host.layout.parse(text) & host.layout.cpus
    return found


def _split_cores(host: AuditedHost, cpus: CpuSet) -> list[Core]:
    return [core for core in host.layout.cores if 0 < len(cpus.intersection(core.threads)) < len(core.threads)]


def _split_ccxs(host: AuditedHost, cpus: CpuSet) -> list[Ccx]:
    return [ccx for ccx in host.layout.ccxs if ccx.cpus & cpus and not ccx.cpus <= cpus]
