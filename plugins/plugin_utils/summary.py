# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans and results as lines for people to read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils.outcome import NOT_APPLICABLE, OutcomeData
from ..module_utils.state.model import Work
from ..module_utils.state.work import running_work
from ..module_utils.topology.model import Topology
from .wording import count


def describe_layout(facts: Topology) -> str:
    parts = [
        count(len(facts["sockets"]), "socket"),
        count(len(facts["nodes"]), "node"),
        count(len(facts["ccxs"]), "CCX"),
    ]
    parts += [count(len(facts["cores"]), "core"), "SMT on" if facts["threads_per_core"] > 1 else "SMT off"]
    parts += [f"NPS{facts['nps']}"] if facts["nps"] is not None else []
    parts += ["L3 as NUMA"] if facts["l3_as_numa"] else []
    return ", ".join(parts)


def describe_plan(facts: Topology, plan: Mapping[str, Any]) -> list[str]:
    cpu = facts["cpu"]
    model = (cpu["model_name"] or "Unknown CPU") + (f" ({cpu['codename']})" if cpu["codename"] else "")
    lines = [f"{model}: {describe_layout(facts)}", f"profile: {plan['profile']}"]
    lines += [f"{made['subject']}: {made['value']} ({made['reason']})" for made in plan["decisions"]]
    lines += [f"workload CPUs: {plan['workload_cpus']}"] if plan["reserved_cpus"] else []
    lines += [f"kernel arguments: {' '.join(plan['kernel_args'])}"] if plan["kernel_args"] else []
    lines += [] if plan["decisions"] else ["No profile and no settings, so nothing is changed."]
    return lines + [f"note: {note}" for note in plan["notes"]]


def describe_work(work: Work) -> str:
    """Empty for an idle host."""
    return ", ".join(count(number, noun) for noun, number in running_work(work).items())


def describe_outcome(outcome: OutcomeData) -> str:
    values = f"wanted {outcome['wanted']}, found {outcome['found']}" if outcome["wanted"] != outcome["found"] else ""
    said = "; ".join(filter(None, [values if outcome["status"] != NOT_APPLICABLE else "", outcome["detail"]]))
    return f"{outcome['status']}: {outcome['role']}: {outcome['item']}{': ' if said else ''}{said}"
