# SPDX-License-Identifier: GPL-3.0-or-later
"""Frequency that is left unused."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.audit.model import Scaling
from .model import AuditedHost, Finding

_MEND = "Set `epyc_governor: performance`, as every profile does, and run `site`."


def governor(host: AuditedHost) -> Iterator[Finding]:
    every = host.readings["scaling"]
    slow = [one for one in every if "performance" not in (one["governor"], one["epp"]) and not _is_chosen(host, one)]
    if not slow:
        return
    evidence = "; ".join(
        f"{one['governor']}{' with the EPP ' + one['epp'] if one['epp'] else ''} on {one['policies']} of "
        f"{sum(other['policies'] for other in every)} policies of {host.facts['state']['power']['driver'] or 'cpufreq'}"
        for one in slow
    )
    # Only with an EPP does `powersave` follow the load.
    if any(one["governor"] in ("powersave", "userspace") and not one["epp"] for one in slow):
        cost = "The clock does not follow the load: `powersave` holds the lowest frequency."
        yield Finding("fixed_governor", "high", "Governor holds the clock down", evidence, cost, _MEND)
    else:
        cost = "Cores speed up only after work has arrived, which costs short and bursty work the most."
        yield Finding("slow_governor", "low", "Slow governor", evidence, cost, _MEND)


def _is_chosen(host: AuditedHost, scaling: Scaling) -> bool:
    settings = host.planner.settings
    wanted, epp = (settings.get("governor") or "").lower(), (settings.get("epp") or "").lower().replace("-", "_")
    return scaling["governor"] == wanted or (not wanted and scaling["epp"] == epp)


def boost(host: AuditedHost) -> Iterator[Finding]:
    if host.facts["state"]["power"]["boost"] is False and host.planner.settings.get("boost") is not False:
        yield Finding(
            "boost_off",
            "medium",
            "Boost is off",
            "cpufreq's boost is 0",
            "No core passes its base clock, which costs lightly threaded work the most.",
            "Set `epyc_boost: true`, and enable Core Performance Boost in the BIOS.",
        )


def latency_request(host: AuditedHost) -> Iterator[Finding]:
    if holders := host.readings["latency_holders"]:
        yield Finding(
            "latency_request",
            "low",
            "A process limits idle states",
            f"/dev/cpu_dma_latency is held by {holders}",
            "Its request can keep every core from its deeper idle states, whatever the plan says, and that leaves "
            "less power for boost.",
            "If that is meant, say so with `epyc_idle_states_disabled`. For tuned, `epyc_tuned: takeover` ends it.",
        )
