# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `memory`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from ...module_utils.record.model import Item
from ...module_utils.state.pools import PoolItem
from ..hugepages.pools import Pools, hugepage_pools, pools_for_role
from ..planning import items, memos
from ..planning.capacity import as_data, memo_of
from ..planning.planner import Planner, RolePlan, Subject
from ..settings.declared.values import sysctl_path
from ..settings.generated.values import SettingName
from ..settings.setting import Keyword
from .any_value import plan_values

THP = "/sys/kernel/mm/transparent_hugepage"
_DEBUG_SCHED = "/sys/kernel/debug/sched"
_NO_SCHED = "this kernel has no such scheduler setting, debugfs is not mounted, or lockdown forbids it"
# A kernel that has no such hardware, as in many guests, shows 0 and refuses even a write of 0.
_MAY_BE_REFUSED = ("kernel.nmi_watchdog",)


def plan_memory(planner: Planner) -> RolePlan:
    def sysfs(name: SettingName, path: str) -> Subject | Keyword | None:
        return planner.subject(name, lambda value: _sysfs(planner, name, {path: _number_or_word(value)}))

    def khugepaged(knobs: Mapping[str, object]) -> Subject:
        values = {f"{THP}/khugepaged/{name}": _number_or_word(value) for name, value in knobs.items()}
        return _sysfs(planner, "khugepaged", values)

    def sysctl(name: SettingName, key: str) -> Subject | Keyword | None:
        return planner.subject(name, lambda value: _sysctl(planner, name, key, _number_or_word(value)))

    def scheduler(name: SettingName, *paths: str) -> Subject | Keyword | None:
        # debugfs may be mounted after tmpfiles.d has run, and the path depends on the kernel that boots.
        return planner.subject(
            name, lambda value: Subject([items.knob(paths[0], value, _NO_SCHED, paths[1:]), *_boot_unit(planner)])
        )

    return {
        "thp": sysfs("thp", f"{THP}/enabled"),
        "thp:sizes": _thp_sizes(planner),
        "thp_defrag": sysfs("thp_defrag", f"{THP}/defrag"),
        "khugepaged": planner.subject("khugepaged", khugepaged),
        # 0 keeps what is merged. 2 would unmerge it, which can exhaust an overcommitted host.
        "ksm": sysfs("ksm", "/sys/kernel/mm/ksm/run"),
        "numa_balancing": sysctl("numa_balancing", "kernel.numa_balancing"),
        "zone_reclaim": sysctl("zone_reclaim", "vm.zone_reclaim_mode"),
        "sched_migration_cost_ns": scheduler(
            "sched_migration_cost_ns", f"{_DEBUG_SCHED}/migration_cost_ns", "/proc/sys/kernel/sched_migration_cost_ns"
        ),
        "sched_min_slice_ns": scheduler(
            "sched_min_slice_ns",
            f"{_DEBUG_SCHED}/base_slice_ns",
            f"{_DEBUG_SCHED}/min_granularity_ns",
            "/proc/sys/kernel/sched_min_granularity_ns",
        ),
        "hugepages": planner.attempt(lambda: _hugepages(planner), Keyword.UNMANAGED),
        **plan_values(planner, "memory", "sysctl", partial(_sysctl_file, planner)),
    }


def _number_or_word(value: object) -> object:
    """The kernel takes 1 and 0 for true and false."""
    return int(value) if isinstance(value, bool) else value


def _sysfs(planner: Planner, name: str, values: Mapping[str, object]) -> Subject:
    # Of two tmpfiles.d lines for one path, the one in the first file wins.
    persistent = items.file(
        f"/etc/tmpfiles.d/00-epyc-{name.replace('_', '-')}.conf", "memory/tmpfiles.conf.j2", knobs=values
    )
    return Subject(
        [*(items.knob(path, value) for path, value in values.items()), *items.not_in_initramfs(planner), persistent]
    )


def _sysctl(planner: Planner, name: str, key: str, value: object) -> Subject:
    return Subject(
        [items.knob(sysctl_path(key), value), *_sysctl_file(planner, name.replace("_", "-"), {key: str(value)})]
    )


def _sysctl_file(planner: Planner, name: str, values: dict[str, str]) -> list[Item]:
    # In sysctl.d the last file wins, and /etc/sysctl.conf comes as 99-sysctl.conf.
    path = f"/etc/sysctl.d/zz-epyc-{quote(name, safe='')}.conf"
    # A key after a minus sign is spared by wildcards.
    lines = [f"{key} = {value}" if value else f"-{key}" for key, value in values.items()]
    # With a value, the sign keeps a refusal from failing systemd-sysctl. Before systemd 243 only the plain line counts.
    lines += [f"-{key} = {value}" for key, value in values.items() if value and key in _MAY_BE_REFUSED]
    return [*items.not_in_initramfs(planner), items.file(path, "memory/sysctl.conf.j2", lines="\n".join(lines))]


def _thp_sizes(planner: Planner) -> Subject | Keyword | None:
    """From Linux 6.8 each size can have its own setting, which goes before `epyc_thp`. One that is off stays so."""
    if not isinstance(thp := planner.value("thp"), str):
        return thp if isinstance(thp, Keyword) else None
    own = sorted({*planner.facts["state"]["system"]["thp_sizes"], *(planner.memo(memos.THP_SIZES) or [])})
    if not own:
        return None
    planner.note(f"THP's sizes {', '.join(own)} had settings of their own, and now follow epyc_thp.")
    subject = _sysfs(planner, "thp_sizes", {f"{THP}/hugepages-{size}/enabled": "inherit" for size in own})
    return replace(subject, memo=memos.THP_SIZES.write(own))


def _hugepages(planner: Planner) -> Subject | Keyword | None:
    planned = hugepage_pools(planner)
    if not isinstance(planned, Pools):
        return planned
    pools = pools_for_role(planner, planned, "memory")
    # The largest pages first, while memory is least fragmented.
    ordered = sorted(as_data(pools), key=lambda pool: -pool["size_kb"])
    live = [PoolItem(kind="hugepages", name=str(pool["size_kb"]), nodes=pool["nodes"]) for pool in ordered]
    if not live:
        return Keyword.ABSENT
    return Subject([*live, *_boot_unit(planner)], per_layout=True, memo=memos.pools("memory").write(memo_of(pools)))


def _boot_unit(planner: Planner) -> list[Item]:
    return items.boot_unit(planner, "memory", wanted_by="sysinit.target")
