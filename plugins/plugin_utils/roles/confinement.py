# SPDX-License-Identifier: GPL-3.0-or-later
"""What is held to the reserved cores, without trapping anyone's work there."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.cgroups import HOST_SLICES, WORKLOAD_SLICE
from ...module_utils.cpuset import CpuSet, parse, to_list
from ...module_utils.errors import EpycError
from ...module_utils.outcome import DRIFT, NOT_APPLIED, OutcomeData
from ...module_utils.record.model import Item
from ...module_utils.resources.confinement import AFFINITY, CPUSET, ConfinementItem
from ..planning import items, memos
from ..planning.housekeeping import crowding_risk
from ..planning.planner import Planner, Subject
from ..planning.reserved import reservation
from ..planning.service_places import service_places
from ..settings.setting import Keyword
from ..workloads.services import working_units
from .containers import plan_containers, trapped_containers

# Work that runs beneath system.slice. That of libvirt, Proxmox, containerd and kubelet has top-level cgroups.
_BENEATH_SLICES = {
    "slurm": "Slurm's jobs",
    "pbs": "PBS's jobs",
    "lsf": "LSF's jobs",
    "htcondor": "HTCondor's jobs",
    "gridengine": "Grid Engine's jobs",
    "incus": "the virtual machines of Incus or LXD",
}
# Under cgroup v1 these hand their affinity down to everything that they start.
_LAUNCHERS = ("containerd", "crio", "cron", "crond", "docker", "kubelet", "pvedaemon", "slurmd", "ssh", "sshd")
_EFFECTS = {
    "none": "",
    "services": ": the daemons in epyc_confine_services run on the reserved cores",
    "slices": ": services and logins run on the reserved cores; epyc-run leaves them",
}
_NO_CPUSET = (
    "slices take a CPU list only under cgroup v2; add systemd.unified_cgroup_hierarchy=1 to epyc_kernel_args and "
    "reboot, or set epyc_confine: services"
)


def has_cpusets(planner: Planner) -> bool:
    return planner.facts["state"]["system"]["cgroup"] != 1


def workload_slice(planner: Planner) -> Item:
    return _item("workload", [WORKLOAD_SLICE], reservation(planner).workload, CPUSET)


def plan_confinement(planner: Planner, boot_unit: list[Item]) -> Subject | Keyword | None:
    settings, reserved = planner.settings, reservation(planner).reserved
    asked = settings["confine"]
    if isinstance(asked, Keyword):
        planner.decide("confine", asked.value, settings.source("confine"))
        return asked
    if not reserved:
        if settings.is_explicit("confine") and asked != "none":
            planner.note(f"epyc_confine: {asked} has no effect, since no cores are reserved; see epyc_reserved.")
        return settings["reserved"] if settings["reserved"] in (None, Keyword.UNMANAGED) else Keyword.ABSENT
    if all(settings.get(name) is None for name in ("confine", "confine_services", "reserved")):
        return settings["reserved"] if settings["reserved"] is Keyword.UNMANAGED else None
    earlier = None if planner.prunes else planner.memo(memos.CONFINE)
    mode, reason = _mode(planner, earlier["mode"] if earlier else None)
    if mode == "slices" and not has_cpusets(planner):
        planner.note(f"Services are not confined: {_NO_CPUSET}.")
        return Subject([items.inapplicable("epyc_confine", _NO_CPUSET)])
    planner.decide("confine", mode, reason)
    if mode == "none":
        return Keyword.ABSENT
    listed = earlier["services"] if earlier else None
    if settings.is_explicit("confine_services"):
        listed = settings["confine_services"]
    item = _item("host", list(HOST_SLICES), reserved, CPUSET) if mode == "slices" else _services(planner, listed)
    containers = plan_containers(planner) if mode == "slices" else []
    memo = memos.CONFINE.write({"mode": mode, "services": listed})
    # The boot unit lifts the confinement when the layout has changed.
    return Subject([item, *containers, *boot_unit], per_layout=True, memo=memo)


def name_trapped(outcomes: Iterable[OutcomeData], planner: Planner) -> None:
    """Where the slices are confined and the plan has since given that up, say what has arrived in them."""
    earlier = planner.memo(memos.CONFINE)
    for outcome in outcomes if earlier and earlier["mode"] == "slices" else ():
        is_due = outcome["status"] == DRIFT and outcome["code"] == NOT_APPLIED and "confine" in outcome["subjects"]
        if is_due and outcome["kind"] == "confinement" and (trapped := _trapped(planner)):
            outcome["detail"] = f"the slices hold {trapped} on the reserved cores; run site"


def _mode(planner: Planner, earlier: str | None) -> tuple[str, str]:
    settings = planner.settings
    mode: str | None = settings.get("confine")
    source = settings.source("confine")
    trapped = _trapped(planner)
    if mode is not None and settings.is_explicit("confine"):
        if mode == "slices" and trapped and has_cpusets(planner):
            raise EpycError(
                f"epyc_confine is slices, which would trap {trapped} on the reserved cores, beneath "
                "system.slice or user.slice; set epyc_confine: services"
            )
        return mode, source + _EFFECTS[mode]
    if mode is None:
        mode, source = (earlier, "as an earlier run left it") if earlier else ("services", "the default")
    if mode != "none" and (settings["confine"] or not earlier) and (risk := crowding_risk(planner)):
        return "none", f"{risk}; set epyc_confine to decide"
    if mode == "slices" and not has_cpusets(planner):
        return "services", f"{source} asks for slices, which take a CPU list only under cgroup v2"
    if mode == "slices" and trapped:
        return "services", f"{source} asks for slices, which would trap {trapped} on the reserved cores"
    return mode, source + _EFFECTS[mode]


def _trapped(planner: Planner) -> str:
    work = planner.facts["state"]["work"]
    kinds = [text for name, text in _BENEATH_SLICES.items() if name in work["present"]]
    kinds += trapped_containers(planner)
    reserved, bound = reservation(planner).reserved, _bound(planner)
    # One whose CPUs all lie outside its slice's would no longer start.
    named = [
        f"{unit} (pinned to {cpus})"
        for unit, cpus in work["pinned_services"].items()
        if unit not in bound and not parse(cpus) <= reserved
    ]
    named += [f"{what} of {unit}" for unit, what in work["workload_services"].items() if unit not in bound]
    earlier = planner.memo(memos.CONFINE)
    if not earlier or earlier["mode"] != "slices":
        named += work["beneath_slices"]
    elif passing := " and ".join(work["beneath_slices"][:3]):
        # What someone starts for an hour must not change the plan.
        planner.note(f"The reserved cores also hold {passing}; start such work with epyc-run.")
    return " and ".join(kinds + named[:3])


def _bound(planner: Planner) -> set[str]:
    """The services that the role `workloads` puts on the workload CPUs."""
    planned = set(service_places(planner))
    is_left_alone = not planner.undoes("services")
    planned.update(planner.facts["state"]["applied"].get("workloads", {}) if is_left_alone else ())
    return planned.union(*(working_units(planner, unit) for unit in planned))


def _services(planner: Planner, listed: list[str] | None) -> Item:
    skipped = _bound(planner).union(planner.facts["state"]["work"]["pinned_services"] if listed is None else ())
    asked = planner.settings["confine_services"] if listed is None else listed
    units = [unit for name in asked for unit in working_units(planner, name) if unit not in skipped]
    launchers = [unit for unit in units if unit.removesuffix(".service") in _LAUNCHERS]
    if launchers and not has_cpusets(planner):
        raise EpycError(
            f"epyc_confine_services has {launchers[0]}, and under cgroup v1 all that it starts would inherit the "
            "reserved cores; take it off the list"
        )
    directive = CPUSET if has_cpusets(planner) else AFFINITY
    return _item("host", units, reservation(planner).reserved, directive, optional=listed is None)


def _item(name: str, units: list[str], cpus: CpuSet, directive: str, optional: bool = False) -> Item:
    return ConfinementItem(
        kind="confinement", name=name, units=units, cpus=to_list(cpus), directive=directive, optional=optional
    )
