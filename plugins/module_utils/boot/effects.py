# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the running kernel does what an argument says. It takes any text on its line, and ignores much of it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence

from .. import cpuset, sizes
from ..errors import EpycError
from ..host import Host
from ..topology.sysfs import numbered
from . import cpu_lists, line, pages

_CPU = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"
# Arguments whose effect can also be had, or ended, without a reboot.
ALSO_LIVE = ("transparent_hugepage", "numa_balancing", line.HUGEPAGES, "irqaffinity")


class Unknown(Exception):
    """The host does not show the effect."""


def missing(host: Host, args: Sequence[str], more_pages_are_fine: bool = False) -> str | None:
    """How the kernel differs from what `args`, of one label, ask: None if it does not. It may raise Unknown."""
    name = line.label(args[0])
    if name == line.HUGEPAGES:
        return _hugepages(host, pages.parse(args), more_pages_are_fine)
    if name not in _CHECKS:
        return _other(host, args[-1])
    try:
        return _CHECKS[name](host, line.value(cpu_lists.normal(args[-1], cpu_lists.last_cpu(host))))
    except (EpycError, ValueError):
        # A CPU list or a number in a form that only the kernel reads.
        raise Unknown from None


def holds(host: Host, args: Sequence[str]) -> bool:
    try:
        return missing(host, args) is None
    except Unknown:
        return False


def pages_remain(host: Host, old: pages.Pages, new: pages.Pages) -> bool:
    """Whether pages or a default size that only `old` asks for are still there."""
    try:
        for size, count in old.counts.items():
            asked = pages.per_node(new.counts.get(size, ""))
            if None not in asked and any(node not in asked for node in pages_from_line(host, size, count)):
                return True
        is_dropped = old.default_kb not in (None, new.default_kb or pages.DEFAULT_KB)
        return is_dropped and _hugepages(host, pages.Pages(old.default_kb, {})) is None
    except Unknown:
        return True


def pages_from_line(host: Host, size_kb: int, count: str) -> dict[int, int]:
    """The pages of each node whose pool is still as a boot with `hugepages=count` left it.

    The kernel deals a plain count to the nodes with memory in turn. A node that is too small gets what fits, and
    the rest is dropped or lands on other nodes.
    """
    asked, found = pages.per_node(count), pool_sizes(host, size_kb)
    memory = {node: node_memory_kb(host, node, "MemTotal") for node in found}
    nodes, total = sum(map(bool, memory.values())) or 1, asked.get(None)

    def is_as_booted(node: int) -> bool:
        least, most = (asked.get(node, 0),) * 2 if total is None else (total // nodes, -(-total // nodes))
        # Holes in a node's memory, and what the kernel has placed there, cost it a page or two.
        is_full = (found[node] + 2) * size_kb > memory[node] * 9 // 10
        return found[node] <= most and (found[node] >= least or is_full)

    is_whole = sum(asked.values()) == sum(found.values())
    return {node: number for node, number in found.items() if number and (is_whole or is_as_booted(node))}


def pool_size(host: Host, size_kb: int, node: int) -> int | None:
    """Pages in use beyond the pool's size are surplus: they go back to the kernel once they are free."""
    pool = f"{_NODES}/node{node}/hugepages/hugepages-{size_kb}kB"
    total = host.value(f"{pool}/nr_hugepages")
    return None if total is None else int(total) - int(host.value(f"{pool}/surplus_hugepages") or 0)


def pool_sizes(host: Host, size_kb: int) -> dict[int, int]:
    found = {node: pool_size(host, size_kb, node) for node in numbered(host, _NODES, "node")}
    return {node: count for node, count in found.items() if count is not None}


def node_memory_kb(host: Host, node: int, name: str) -> int:
    match = re.search(rf"{name}: *(\d+)", host.value(f"{_NODES}/node{node}/meminfo") or "")
    return int(match[1]) if match else 0


def has_cpus(host: Host, node: int) -> bool:
    return bool(host.value(f"{_NODES}/node{node}/cpulist"))


def _attribute(host: Host, path: str) -> str:
    value = host.value(path)
    if value is None:
        raise Unknown
    return value


def _thp(host: Host, wanted: str) -> str | None:
    found = "".join(re.findall(r"\[(\w+)\]", _attribute(host, "/sys/kernel/mm/transparent_hugepage/enabled")))
    return None if found == wanted else f"THP is {found}; something set it after boot, such as tuned"


def _numa_balancing(host: Host, wanted: str) -> str | None:
    found = _attribute(host, "/proc/sys/kernel/numa_balancing")
    if (found != "0") == (wanted == "enable"):
        return None
    return f"kernel.numa_balancing is {found}; something set it after boot, such as tuned or sysctl.d"


def _irqaffinity(host: Host, wanted: str) -> str | None:
    found = cpuset.from_mask(_attribute(host, "/proc/irq/default_smp_affinity"))
    # The kernel adds the boot CPU.
    if found - {0} == cpuset.parse(wanted) - {0}:
        return None
    return f"the default IRQ affinity is {cpuset.to_list(found)}; something set it after boot"


def _hugepages(host: Host, wanted: pages.Pages, more_are_fine: bool = False) -> str | None:
    if wanted.default_kb:
        default = re.search(r"Hugepagesize: *(\d+)", _attribute(host, "/proc/meminfo"))
        if default is None:
            raise Unknown
        if int(default[1]) != wanted.default_kb:
            return f"the default huge page size is {sizes.show(int(default[1]))}"
    for size, count in wanted.counts.items():
        by_node = pool_sizes(host, size)
        for node, number in pages.per_node(count).items():
            pools = {own: held for own, held in by_node.items() if node in (None, own)}
            where = "the host" if node is None else f"node {node}"
            if not pools:
                return f"{where} has no pool of {sizes.show(size)} pages; one absent node or size voids the whole count"
            found = sum(pools.values())
            if more_are_fine and found > number:
                continue
            # Nodes without CPUs get their pages after boot, on top of a plain count.
            if number not in (found, sum(held for own, held in pools.items() if own == node or has_cpus(host, own))):
                cause = "memory was short at boot, or the pool was shrunk" if found < number else "the pool was grown"
                return f"{where} has {found} pages of {sizes.show(size)}, not {number}; {cause}"
    return None


def _amd_pstate(host: Host, wanted: str) -> str | None:
    driver = host.value(f"{_CPU}/cpufreq/policy0/scaling_driver") or host.value(f"{_CPU}/cpu0/cpufreq/scaling_driver")
    # Kernels without the status file have only the passive mode.
    by_driver = {"amd-pstate": "passive", "amd-pstate-epp": "active"}.get((driver or "").replace("_", "-"), "disable")
    found = host.value(f"{_CPU}/amd_pstate/status") or by_driver
    if found == wanted:
        return None
    return (
        f"amd-pstate is in mode {found}, and the driver is {driver or 'none'}; "
        "CPPC is off in the BIOS, or this kernel lacks the mode"
    )


def _cpu_list(host: Host, name: str) -> cpuset.CpuSet:
    return cpuset.parse((host.value(f"{_CPU}/{name}") or "").replace("(null)", ""))


def _nohz_full(host: Host, wanted: str) -> str | None:
    _attribute(host, f"{_CPU}/online")
    if not host.exists(f"{_CPU}/nohz_full"):
        return "this kernel was built without CONFIG_NO_HZ_FULL"
    # The boot CPU always keeps its tick.
    if lost := cpuset.parse(wanted) - _cpu_list(host, "nohz_full") - {0}:
        return f"CPUs {cpuset.to_list(lost)} still tick; the list names an absent CPU, or differs from isolcpus'"
    return None


def _isolcpus(host: Host, wanted: str) -> str | None:
    flags = re.findall(r"([a-z_]+),", wanted)
    if unknown := set(flags) - set(cpu_lists.ISOLCPUS_FLAGS):
        return f"the kernel has no flag {min(unknown)}"
    cpus = cpuset.parse(re.sub(r"[a-z_]+,", "", wanted))
    if absent := _absent_cpus(host, cpus):
        return absent
    if flags and "domain" not in flags:
        return None
    _attribute(host, f"{_CPU}/isolated")
    if lost := cpus - _cpu_list(host, "isolated") - {0}:
        return f"CPUs {cpuset.to_list(lost)} are not isolated; the list differs from nohz_full's or an earlier one"
    return None


def _rcu_nocbs(host: Host, wanted: str) -> str | None:
    if absent := _absent_cpus(host, cpuset.parse(wanted)):
        return absent
    # Offloading shows as kernel threads, which are kthreadd's children.
    children = _attribute(host, "/proc/2/task/2/children").split()
    if any((host.value(f"/proc/{pid}/comm") or "").startswith("rcuo") for pid in children):
        return None
    return "no thread takes RCU callbacks; this kernel was built without CONFIG_RCU_NOCB_CPU"


def _absent_cpus(host: Host, cpus: cpuset.CpuSet) -> str | None:
    possible = _cpu_list(host, "possible")
    if possible and (absent := cpus - possible):
        return f"the host has no CPUs {cpuset.to_list(absent)}, which voids the list"
    return None


def _max_cstate(host: Host, wanted: str) -> str | None:
    names = [host.value(path) or "" for path in host.glob(f"{_CPU}/cpu0/cpuidle/state*/name")]
    states = [name for name in names if name != "POLL"]
    if len(states) <= max(1, int(wanted)):
        return None
    driver = host.value(f"{_CPU}/cpuidle/current_driver") or "another driver"
    return f"the idle states are {', '.join(states)}, from {driver}; the argument limits only acpi_idle"


def _mitigations(host: Host, wanted: str) -> str | None:
    # Every x86 CPU has Spectre v2, and `off` turns off its mitigation.
    state = _attribute(host, f"{_CPU}/vulnerabilities/spectre_v2")
    if wanted == "off" and state.startswith("Mitigation"):
        return "Spectre v2 is still mitigated; this kernel lacks the argument, or spectre_v2= overrides it"
    return None


def _nosmt(host: Host, _: str) -> str | None:
    return "SMT is active; it was turned on after boot" if _attribute(host, f"{_CPU}/smt/active") == "1" else None


def _other(host: Host, arg: str) -> str | None:
    """A module's parameter shows under /sys/module. Of any other argument, the kernel tells only if it is unknown."""
    name, wanted = line.key(arg), line.value(arg)
    module, dot, parameter = name.partition(".")
    if dot:
        found = host.value(f"/sys/module/{module}/parameters/{parameter}")
        if found is None:
            raise Unknown
        switches = [_SWITCHES.get(word.lower()) for word in (found, wanted or "1")]
        # Numbers and words may be shown in another form than they were given in.
        is_other = found in ("Y", "N") and switches[1] is not None and switches[0] != switches[1]
        return f"/sys/module/{module}/parameters/{parameter} is {found}" if is_other else None
    if (near := _near_miss(name)) and arg in _unknown_to_kernel(host):
        return f"the kernel does not know {name}, and passed it to init; did you mean {near}?"
    return None


def _unknown_to_kernel(host: Host) -> list[str]:
    """Init's environment has the `name=value` ones for good. The log, from Linux 5.14, has all until it wraps."""
    log = host.query(["dmesg"])
    logged = re.findall(r'Unknown kernel command line parameters "(.*)"', log.out if log else "")
    return [*(host.value("/proc/1/environ") or "").split("\0"), *" ".join(logged).split()]


def _near_miss(name: str) -> str | None:
    """Programs read the line too, so an argument that the kernel passes on is a fault only if it looks like its own."""
    known = (*_CHECKS, "hugepages", "hugepagesz", "default_hugepagesz", "iommu", "amd_iommu", "idle", "mem_encrypt")
    return None if name in known else next(iter(difflib.get_close_matches(name, known, 1, 0.8)), None)


_SWITCHES = {**dict.fromkeys(("1", "y", "on"), True), **dict.fromkeys(("0", "n", "off"), False)}
_CHECKS: dict[str, Callable[[Host, str], str | None]] = {
    "transparent_hugepage": _thp,
    "numa_balancing": _numa_balancing,
    "irqaffinity": _irqaffinity,
    "amd_pstate": _amd_pstate,
    "nohz_full": _nohz_full,
    "isolcpus": _isolcpus,
    "rcu_nocbs": _rcu_nocbs,
    "processor.max_cstate": _max_cstate,
    "mitigations": _mitigations,
    "nosmt": _nosmt,
}
