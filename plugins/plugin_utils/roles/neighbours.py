# SPDX-License-Identifier: GPL-3.0-or-later
"""Living beside other tools that write our values.

Whenever one of them has written its values, it starts a unit that puts the record's live values back. That serves every
kind of item and whatever the tool is configured to write, and leaves the rest of its tuning alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils.outcome import DRIFT, NOT_APPLIED, OutcomeData
from ...module_utils.record.model import Item
from ...module_utils.resources.tuned import TunedItem
from ...module_utils.state.model import Neighbours, Tuned
from ...module_utils.state.neighbours import POST_LOADED, UNITS
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR
from ..planning import items
from ..planning.planner import Planner, RolePlan, Subject
from ..planning.reserved import reservation
from ..settings.setting import LIVE_ROLES, Keyword

_REAPPLY = "epyc-reapply.service"
_PROFILE = "epyc"
_PARTITIONING = re.compile("cpu-partitioning|realtime")
_OWN_SUBJECTS = {"neighbours", "tuned", "disable_neighbours"}
_LIVE_KINDS = ("knob", "mask", "hugepages", "cpufreq", "idle", "irq", "steering", "value", "disks", "nics")


@dataclass(frozen=True)
class _Behaviour:
    does: str
    remedy: str
    # What it interferes with; None for everything.
    subjects: tuple[str, ...] | None
    # Whether it goes on writing, so that putting our values back once does not help.
    keeps_writing: bool = False

    def touches(self, subjects: Iterable[str]) -> bool:
        return any(self.subjects is None or name in self.subjects for name in subjects)


_BEHAVIOURS = {
    "tuned": _Behaviour("applies its profile", "epyc_tuned: takeover disables it", None),
    "power-profiles-daemon": _Behaviour(
        "sets the governor, EPP and boost whenever its profile is switched",
        "epyc_disable_neighbours: [power-profiles-daemon] disables it",
        ("governor", "epp", "boost"),
    ),
    "cpufrequtils": _Behaviour(
        "sets the governor when it starts", "epyc_disable_neighbours: [cpufrequtils] disables it", ("governor", "epp")
    ),
    "ksmtuned": _Behaviour(
        "switches KSM as free memory changes",
        "epyc_disable_neighbours: [ksmtuned] disables it, and epyc_ksm: unmanaged leaves KSM to it",
        ("ksm",),
        keeps_writing=True,
    ),
    "numad": _Behaviour(
        "moves processes and their memory between nodes, and sets khugepaged's scan interval",
        "epyc_disable_neighbours: [numad] disables it",
        ("numa_balancing", "khugepaged", "reserved"),
        keeps_writing=True,
    ),
    "mlnx_affinity": _Behaviour(
        "pins Mellanox IRQs and stops irqbalance when openibd starts",
        "RUN_AFFINITY_TUNER=no and RUN_MLNX_TUNE=no in /etc/infiniband/openib.conf disable it, "
        "and epyc_irq_mode: unmanaged leaves IRQs to it",
        ("irq_mode", "irq_rules"),
    ),
}


def beside_neighbours(planner: Planner, role: str, plan: RolePlan) -> RolePlan:
    """A role's plan with what makes its live values hold. Each role carries that, so that each works alone."""
    if role not in LIVE_ROLES:
        return plan
    held = _held(planner, role, plan)
    wants_some = any(isinstance(subject, Subject) and subject.items for subject in plan.values())
    installed = planner.facts["state"]["neighbours"]["installed"]
    disabled = {
        "tuned": _takeover(planner) if "tuned" in installed else Keyword.ABSENT,
        "disable_neighbours": planner.subject(
            "disable_neighbours", lambda names: Subject([_mask(name) for name in names if name in installed])
        ),
    }
    interfering = [name for name in installed if _BEHAVIOURS[name].touches(held)]
    if held and not wants_some:
        return {**plan, **disabled, "neighbours": Keyword.UNMANAGED}
    _explain(planner, interfering)
    hooks = [item for name in interfering if not _BEHAVIOURS[name].keeps_writing for item in _hooks(planner, name)]
    return {**plan, **disabled, "neighbours": Subject([*_reapply_unit(planner), *hooks] if hooks else [])}


def blame(outcomes: Iterable[OutcomeData], neighbours: Neighbours) -> None:
    """Add to each drifted live value the active neighbours that may have written it."""
    for outcome in outcomes:
        is_unapplied = outcome["code"] == NOT_APPLIED
        if outcome["status"] != DRIFT or outcome["kind"] not in _LIVE_KINDS or is_unapplied:
            continue
        for name in neighbours["active"]:
            if _BEHAVIOURS[name].touches(outcome["subjects"]):
                outcome["detail"] += f"; {name} is active and {_BEHAVIOURS[name].does} ({_BEHAVIOURS[name].remedy})"


def _held(planner: Planner, role: str, plan: RolePlan) -> set[str]:
    """The role's subjects that will be on the host after this run."""
    recorded: Mapping[str, object] = planner.facts["state"]["applied"].get(role, {})
    staying = {
        name
        for name in recorded.keys() - _OWN_SUBJECTS
        if plan.get(name) is Keyword.UNMANAGED or (plan.get(name) is None and not planner.prunes)
    }
    return staying | {name for name, subject in plan.items() if isinstance(subject, Subject) and subject.items}


def _takeover(planner: Planner) -> Subject | Keyword | None:
    return planner.subject("tuned", lambda mode: Subject([_mask("tuned")] if mode == "takeover" else []))


def _mask(name: str) -> Item:
    # Merely disabled, a D-Bus service is started again by the next call to it.
    return items.masked_unit(UNITS[name])


def _explain(planner: Planner, interfering: list[str]) -> None:
    neighbours = planner.facts["state"]["neighbours"]
    disabled: list[str] = [*(planner.settings.get("disable_neighbours") or [])]
    disabled += ["tuned"] if planner.settings.get("tuned") == "takeover" else []
    for name in interfering:
        if name in disabled or name not in neighbours["active"]:
            continue
        behaviour, tuned = _BEHAVIOURS[name], neighbours["tuned"]
        if name == "tuned" and tuned:
            reason = f"its profile {tuned['profile'] or '(none)'} stays, and our values are applied after it"
            planner.decide("tuned", "coexist", f"{planner.settings.source('tuned')}: {reason}")
            if _PARTITIONING.search(tuned["profile"] or "") and reservation(planner).reserved:
                planner.note(
                    f"tuned's profile {tuned['profile']} partitions CPUs too, and its process affinity and kernel "
                    f"arguments stay in force; {behaviour.remedy}, and epyc_reserved: none leaves CPUs to it."
                )
            if obstacle := _post_load_obstacle(tuned):
                planner.note(f"{obstacle}, so after `tuned-adm profile` our values return only when tuned restarts.")
        else:
            result = (
                "which works against the plan" if behaviour.keeps_writing else "and our values return after each start"
            )
            planner.note(f"{name} {behaviour.does}, {result}; {behaviour.remedy}.")


def _reapply_unit(planner: Planner) -> list[Item]:
    command = f"{items.program_command(planner)} restore {','.join(LIVE_ROLES)}"
    unit = items.file(
        f"{UNIT_DIR}/{_REAPPLY}", f"plan/{_REAPPLY}.j2", then=[DAEMON_RELOAD], command=command, program=items.PROGRAM
    )
    return [items.program(), unit]


def _hooks(planner: Planner, name: str) -> list[Item]:
    path = f"{UNIT_DIR}/{UNITS[name]}.d/60-epyc-reapply.conf"
    hooks = [items.file(path, "plan/reapply.conf.j2", then=[DAEMON_RELOAD], unit=_REAPPLY)]
    tuned = planner.facts["state"]["neighbours"]["tuned"]
    if name == "tuned" and tuned and not _post_load_obstacle(tuned):
        # systemd does not see `tuned-adm profile`, but tuned adds the post-loaded profile to whichever is chosen.
        for folder in tuned["profile_dirs"]:
            hooks.append(
                items.file(f"{folder}/{_PROFILE}/reapply.sh", "plan/tuned-reapply.sh.j2", mode=0o755, unit=_REAPPLY)
            )
            hooks.append(items.file(f"{folder}/{_PROFILE}/tuned.conf", "plan/tuned.conf.j2"))
        # Last, so that it never names a missing profile.
        hooks.append(TunedItem(kind="tuned", name=POST_LOADED, profile=_PROFILE))
    return hooks


def _post_load_obstacle(tuned: Tuned) -> str:
    if tuned["post_loaded"] is None:
        return "This tuned has no post-loaded profile, which came with 2.14"
    return (
        f"tuned's post-loaded profile is {tuned['post_loaded']}" if tuned["post_loaded"] not in ("", _PROFILE) else ""
    )
