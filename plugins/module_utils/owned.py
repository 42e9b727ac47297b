# SPDX-License-Identifier: GPL-3.0-or-later
"""The kernel's attributes that epyc_sysctl and epyc_sysfs must leave alone."""

from __future__ import annotations

import re

from .errors import EpycError

# The ends of paths, each with the setting that owns it.
_OWNERS = {
    r"kernel/numa_balancing": "numa_balancing",
    r"vm/zone_reclaim_mode": "zone_reclaim",
    r"nr_hugepages(_mempolicy)?": "hugepages",
    r"transparent_hugepage/(hugepages-[^/]+/)?enabled": "thp",
    r"transparent_hugepage/defrag": "thp_defrag",
    r"khugepaged/(defrag|(alloc|scan)_sleep_millisecs|pages_to_scan|max_ptes_none)": "khugepaged",
    r"ksm/run": "ksm",
    r"sched[_/]migration_cost_ns": "sched_migration_cost_ns",
    r"sched[_/](min_granularity|base_slice)_ns": "sched_min_slice_ns",
    r"scaling_governor": "governor",
    r"energy_performance_preference": "epp",
    r"cpufreq/([^/]+/)?boost": "boost",
    r"amd_pstate/status": "amd_pstate",
    r"cpuidle/state[^/]+/disable": "idle_states_disabled",
    r"virtual/workqueue/cpumask": "reserved",
    r"[xr]ps_cpus": "irq_rules",
    r"queue/(scheduler|read_ahead_kb|rq_affinity)": "disks",
    r"sriov_numvfs": "nics",
    r"driver_override": "vfio",
}
# These can be read, but a write to one is a deed and no value.
_DEEDS = r"power/state|uevent|remove|rescan|reset|device/state|cpu[0-9]+/online|smt/control|md/sync_action"


def require_free(path: str) -> None:
    if not re.fullmatch(r"(/sys|/proc/sys)(/(?!\.\.?(/|$))[^/]+)+", path):
        raise EpycError(f"{path} is not a plain path under /sys or /proc/sys")
    for end, setting in _OWNERS.items():
        if re.search(f"/({end})$", path):
            raise EpycError(f"{path} belongs to epyc_{setting}; set that instead")
    if re.search(f"/({_DEEDS})$", path):
        raise EpycError(f"a write to {path} makes the kernel act, and sets no value that could be put back")
