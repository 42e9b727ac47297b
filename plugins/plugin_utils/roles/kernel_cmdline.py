# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `kernel_cmdline`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...module_utils import sizes
from ...module_utils.boot import stored
from ...module_utils.boot.line import MAX_BYTES, Edit, label
from ...module_utils.boot.pending import edit_of
from ...module_utils.boot.stored import LINUX, XEN, CmdlineItem
from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item, key_of
from ..guests import sev, xen
from ..guests.pools import protect_boot_pools
from ..hugepages.pools import Pools, hugepage_pools, pools_for_role, require_room
from ..planning import items, kernel_support, memos
from ..planning.capacity import Pool, memo_of
from ..planning.housekeeping import housekeeping_cpus
from ..planning.isolated import USUAL_KINDS, chosen_cpus
from ..planning.planner import Planner, RolePlan, Subject, decision
from ..planning.reserved import reservation
from ..settings.generated.values import SettingName
from ..settings.setting import Keyword
from . import earlier_tuning, free_args

# Each setting's place on the line. The host sorts all that it has recorded by this, keeping the order within one rank.
_RANKS: dict[SettingName, int] = {
    "xen": 0,
    "thp": 0,
    "numa_balancing": 1,
    "hugepages": 2,
    "mitigations": 3,
    "max_cstate": 4,
    "amd_pstate": 5,
    "isolation": 6,
    "reserved": 7,
    "sev": 8,
    "iommu": 9,
}
# Those of `epyc_kernel_args` follow, in the order given.
_FREE_RANK = 100


def arguments(args: list[str], rank: int, name: str = LINUX, per_layout: bool = False) -> list[Item]:
    return [CmdlineItem(kind="cmdline", name=name, arg=arg, rank=rank, per_layout=per_layout) for arg in args]


@decision
def plan_kernel_cmdline(planner: Planner) -> RolePlan:
    def single(name: SettingName, key: str, words: dict[object, str] | None = None) -> Subject | Keyword | None:
        return planner.subject(name, lambda value: _subject(name, [f"{key}={(words or {}).get(value, value)}"]))

    plan: RolePlan = {
        "thp": single("thp", "transparent_hugepage"),
        "numa_balancing": single("numa_balancing", "numa_balancing", {True: "enable", False: "disable"}),
        "hugepages": planner.attempt(lambda: _hugepages(planner), Keyword.UNMANAGED),
        "mitigations": single("mitigations", "mitigations"),
        "iommu": single("iommu", "iommu", {"passthrough": "pt", "translated": "nopt"}),
        "max_cstate": single("max_cstate", "processor.max_cstate"),
        "amd_pstate": planner.subject("amd_pstate", lambda mode: _amd_pstate(planner, mode)),
        "isolation": planner.attempt(lambda: _isolated(planner), Keyword.UNMANAGED),
        "reserved": planner.attempt(lambda: _default_irq_affinity(planner), Keyword.UNMANAGED),
        "sev": planner.attempt(lambda: _sev(planner), Keyword.UNMANAGED),
        "xen": planner.attempt(lambda: _xen(planner), Keyword.UNMANAGED),
    }
    if (planner.settings.get("max_cstate") or 0) >= 2 and planner.facts["cpu"]["is_epyc"]:
        planner.note("EPYC has only C1 and C2, so an epyc_max_cstate of 2 or more changes nothing; 1 removes C2.")
    planned = {name: _args_of({name: subject}) for name, subject in plan.items()}
    plan |= planner.attempt(lambda: _free(planner, planned), RolePlan())
    planner.attempt(lambda: protect_boot_pools(planner, _edit_of(plan)), None)
    planner.attempt(lambda: earlier_tuning.refuse_harm(planner, _args_of(plan)), None)
    if (length := len(" ".join(_args_of(plan)).encode())) > MAX_BYTES:
        raise EpycError(
            f"the planned kernel arguments take {length} bytes, and the kernel's whole line holds {MAX_BYTES}; "
            "shorten epyc_kernel_args, or use fewer of epyc_isolation's CPU lists"
        )
    return plan | {"boot_loader": _boot_loader(planner, plan)}


def kernel_args(planner: Planner) -> list[str]:
    return _args_of(plan_kernel_cmdline(planner))


def _boot_loader(planner: Planner, plan: RolePlan) -> Subject | Keyword | None:
    """It is recorded with the arguments, so that other plays and `ccx.epyc.reboot` need not be told again."""
    chosen = planner.settings["boot_loader"]
    if chosen is None:
        return None
    recorded = planner.facts["state"]["applied"].get("kernel_cmdline", {}).keys() - {"boot_loader"}
    if chosen == "auto" or not (
        recorded or any(isinstance(subject, Subject) and subject.items for subject in plan.values())
    ):
        return Keyword.ABSENT
    return Subject([CmdlineItem(kind="cmdline", name=LINUX, loader=chosen)])


def _args_of(plan: RolePlan) -> list[str]:
    return list(_edit_of(plan).add)


def _edit_of(plan: RolePlan) -> Edit:
    found = [item for subject in plan.values() if isinstance(subject, Subject) for item in subject.items]
    return edit_of([cast(CmdlineItem, item) for item in found if key_of(item) == stored.key(LINUX)])


def _subject(name: SettingName, args: list[str], per_layout: bool = False, memo: memos.Memo | None = None) -> Subject:
    return Subject(arguments(args, _RANKS[name], per_layout=per_layout), per_layout, memo)


def _hugepages(planner: Planner) -> Subject | Keyword | None:
    planned = hugepage_pools(planner)
    if not isinstance(planned, Pools):
        return planned
    pools = pools_for_role(planner, planned, "kernel_cmdline")
    args = [f"default_hugepagesz={sizes.show(pool.size_kb)}" for pool in pools if pool.is_default]
    for pool in pools:
        if count := _boot_count(planner, pool):
            args += [f"hugepagesz={sizes.show(pool.size_kb)}", f"hugepages={count}"]
    if not args:
        return Keyword.ABSENT
    return _subject("hugepages", args, per_layout=True, memo=memos.pools("kernel_cmdline").write(memo_of(pools)))


def _boot_count(planner: Planner, pool: Pool) -> str:
    # A node without CPUs may come online only later, and one absent node voids the whole value.
    with_cpus = {node.id for node in planner.layout.nodes.values() if node.cpus}
    counts = {node: count for node, count in pool.nodes.items() if count and node in with_cpus}
    # Before 5.16 the kernel would take the first node's number for the count. The memory role evens out the nodes.
    if counts and (len(planner.layout.nodes) == 1 or kernel_support.is_before(planner, 5, 16)):
        return str(sum(counts.values()))
    return ",".join(f"{node}:{count}" for node, count in counts.items())


def _amd_pstate(planner: Planner, mode: str) -> Subject:
    if reason := kernel_support.amd_pstate_obstacle(planner, mode):
        planner.decide("amd_pstate", "not_applicable", reason)
        return Subject([items.inapplicable("amd_pstate", reason)])
    if kernel_support.is_too_old_for(planner, mode):
        planner.note(f"On this kernel amd_pstate={mode} needs a backport; verify tells whether it took effect.")
    return _subject("amd_pstate", [f"amd_pstate={mode}"])


def _isolated(planner: Planner) -> Subject | Keyword | None:
    if planner.settings["isolation"] is None and chosen_cpus(planner):
        return _isolation(planner, USUAL_KINDS)
    if planner.settings["isolated"] is Keyword.UNMANAGED:
        return Keyword.UNMANAGED
    return planner.subject("isolation", lambda kinds: _isolation(planner, kinds))


def _isolation(planner: Planner, given: str | Sequence[str]) -> Subject:
    kinds, cpus = {given} if isinstance(given, str) else set(given), reservation(planner)
    if kinds - {"none"} and not (cpus.reserved or chosen_cpus(planner)):
        if planner.settings.is_explicit("isolation"):
            raise EpycError("epyc_isolation needs cores for the host to run on; set epyc_reserved, for one to auto")
        planner.decide("isolation", "none", "no cores are reserved, so there is nothing to isolate the rest from")
        return Subject([])
    lacking = {kind: reason for kind in sorted(kinds) if (reason := kernel_support.isolation_obstacle(planner, kind))}
    for kind, reason in lacking.items():
        planner.decide(kind, "not_applicable", reason)
    kinds -= lacking.keys()
    workload = to_list(chosen_cpus(planner) or cpus.workload)
    # Without a flag, isolcpus means `domain`.
    flags = [flag for flag in ("domain", "managed_irq") if flag in kinds]
    args = [f"{key}={workload}" for key in ("nohz_full", "rcu_nocbs") if key in kinds]
    args += [f"isolcpus={','.join(flags)},{workload}"] if flags else []
    skipped = [items.inapplicable(kind, reason) for kind, reason in lacking.items()]
    return Subject([*_subject("isolation", args, per_layout=True).items, *skipped], per_layout=bool(args))


def _default_irq_affinity(planner: Planner) -> Subject | Keyword | None:
    rule = planner.settings["reserved"]
    if rule is None or isinstance(rule, Keyword):
        return rule
    cpus = housekeeping_cpus(planner)
    return _subject("reserved", [f"irqaffinity={to_list(cpus)}"], per_layout=True) if cpus else Keyword.ABSENT


def _sev(planner: Planner) -> Subject | Keyword | None:
    level = sev.host_level(planner)
    if not isinstance(level, str):
        return level
    if reason := sev.hardware_obstacle(planner):
        planner.decide("sev", "not_applicable", reason)
        return Subject([items.inapplicable("sev", reason)])
    return _subject("sev", sev.host_arguments(level))


def _xen(planner: Planner) -> Subject | Keyword | None:
    if (dom0 := xen.dom0(planner)) is None:
        return planner.settings.keyword("xen")
    return Subject(arguments(dom0.args, _RANKS["xen"], name=XEN), memo=memos.DOM0.write({"memory_kb": dom0.memory_kb}))


def _to_add(planner: Planner, planned: dict[str, list[str]]) -> list[str]:
    added = free_args.to_add(planner.settings.get("kernel_args") or [], planned)
    require_room(planner, added)
    return added


def _free(planner: Planner, planned: dict[str, list[str]]) -> RolePlan:
    """A subject for each argument's name, so that two plays that each add one do not undo each other."""
    plan: RolePlan = {}
    recorded = planner.facts["state"]["applied"].get("kernel_cmdline", {})
    for setting in ("kernel_args", "kernel_args_absent"):
        if isinstance(keyword := planner.settings[setting], Keyword):
            plan |= {name: keyword for name in recorded if name.startswith(f"{setting}:")}
    # The removals are planned even if these are refused, or the host would report conflicts that they resolve.
    added = planner.attempt(lambda: _to_add(planner, planned), list[str]())
    removed = free_args.to_remove(planner.settings.get("kernel_args_absent") or [], {**planned, "kernel_args": added})
    subjects: dict[str, list[Item]] = {}
    for position, arg in enumerate(added):
        subjects.setdefault(f"kernel_args:{label(arg)}", []).extend(arguments([arg], _FREE_RANK + position))
    for arg in removed:
        subjects[f"kernel_args_absent:{arg}"] = [CmdlineItem(kind="cmdline", name=LINUX, absent=arg)]
    # Adding an argument cancels an earlier play's removal of it, and removing one cancels an earlier addition.
    for setting, opposite in (("kernel_args", removed), ("kernel_args_absent", added)):
        families = {label(arg) for arg in opposite}
        earlier = (name for name in recorded if name.startswith(f"{setting}:"))
        plan |= {name: Keyword.ABSENT for name in earlier if label(name.partition(":")[2]) in families}
    decided: dict[SettingName, list[str]] = {"kernel_args": added, "kernel_args_absent": removed}
    for topic, args in decided.items():
        if args:
            planner.decide(topic, " ".join(args), planner.settings.source(topic))
    return plan | {name: Subject(found) for name, found in subjects.items()}
