# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the BIOS divides memory as the host's job would have it."""

from __future__ import annotations

from collections.abc import Iterator

from ...bios.advice import advised_nps, size_of
from .model import AuditedHost, Finding

# These have no such setting.
_FIXED = ("Naples", "Snowy Owl", "Raphael", "Grado")
_COST_OF_TOO_FEW = (
    "Work that binds itself gets less memory and I/O bandwidth. VMware's STREAM runs on Rome were best under NPS4, "
    "and Micron measured 44% more from eight NVMe drives than under NPS2."
)
_COST_OF_TOO_MANY = (
    "Work that spans small nodes meets remote memory and full nodes. "
    "On Rome, VMware measured mixed guests 3% slower under NPS2 and 5% under NPS4 than under NPS1."
)


def unsuited(host: AuditedHost) -> Iterator[Finding]:
    facts, settings = host.facts, host.planner.settings
    found, chosen = facts["nps"], settings["bios_nps"]
    if found is None or facts["cpu"]["codename"] in _FIXED or chosen == "auto":
        return
    if chosen is not None:
        wanted, reason = int(chosen), "epyc_bios_nps"
    elif (advice := advised_nps(settings, size_of(facts), facts["state"]["virt"]["defined"])) and not _suits_guests(
        host
    ):
        wanted, reason = _nearest_on_offer(host, advice.nps), advice.reason
    else:
        return
    if wanted != found:
        yield Finding(
            "unsuited_nps",
            "medium",
            "NPS does not suit the profile",
            f"the host runs NPS{found}, not NPS{wanted} ({reason})",
            _COST_OF_TOO_FEW if found < wanted else _COST_OF_TOO_MANY,
            f"Set `epyc_bios_nps: {wanted}`, then run the playbooks `bios` and `reboot`.",
        )


def _suits_guests(host: AuditedHost) -> bool:
    """NPS1 always suits guests; NPS2 and NPS4 do if each guest fits in one node."""
    within_nodes = all(len(guest["nodes"]) == 1 for guest in host.plan.get("guests", []))
    nps = host.facts["nps"]
    return host.planner.settings["advised_nps"] == "guests" and (nps == 1 or (nps != 0 and within_nodes))


def _nearest_on_offer(host: AuditedHost, advised: int) -> int:
    """A socket's CCDs must divide evenly among its nodes."""
    ccds = {ccx["ccd"] for ccx in host.facts["ccxs"]}
    per_socket = len(host.facts["ccxs"] if None in ccds else ccds) // len(host.facts["sockets"])
    return next(nps for nps in (4, 2, 1) if nps <= advised and per_socket % nps == 0)
