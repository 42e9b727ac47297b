# SPDX-License-Identifier: GPL-3.0-or-later
"""Arguments whose value is a CPU list. The kernel has many spellings for one list, so they compare by meaning.

`cpuset.parse` also reads what people type. Here a list that the kernel would reject must equal no other.
"""

from __future__ import annotations

import re

from .. import cpuset
from ..host import Host
from . import line

NAMES = ("isolcpus", "nohz_full", "rcu_nocbs", "irqaffinity", "workqueue.unbound_cpus")
ISOLCPUS_FLAGS = ("domain", "managed_irq", "nohz")
_NUMBER = r"([0-9]{1,9}|N)"
# `0-15:2/4` is the first two CPUs of every four (lib/bitmap-str.c).
_REGION = re.compile(rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER}/{_NUMBER})?)?")
_KNOWS_N_AND_ALL = (5, 14)


def last_cpu(host: Host) -> int | None:
    """The CPU that `N` stands for, online or not. None where that is unknown, or the kernel too old to read `N`."""
    release = re.match(r"([0-9]+)\.([0-9]+)", host.value("/proc/sys/kernel/osrelease") or "")
    if release and tuple(map(int, release.groups())) < _KNOWS_N_AND_ALL:
        return None
    return max(_parse(host.value("/sys/devices/system/cpu/possible") or "", None) or (), default=None)


def normal(arg: str, last: int | None) -> str:
    """The one form of all arguments that mean the same. `last` is the result of `last_cpu`."""
    name = line.key(arg)
    flags, cpus = flags_and_cpus(arg, last) if name in NAMES else ([], None)
    if not cpus or not set(flags) <= set(ISOLCPUS_FLAGS):
        return line.plain(arg)
    return f"{name}={','.join([*flags, cpuset.to_list(cpus)])}"


def flags_and_cpus(arg: str, last: int | None) -> tuple[list[str], cpuset.CpuSet | None]:
    """The CPUs are None where the list cannot be read."""
    parts, flags = line.value(arg).split(","), set()
    if line.key(arg) == "isolcpus":
        # To isolcpus, whatever starts with a letter is a flag, even `N` and `all`.
        while parts and parts[0][:1].isalpha():
            flags.add(parts.pop(0))
        flags = flags or {"domain"}
    return sorted(flags), _parse(",".join(parts), last)


def _parse(text: str, last: int | None) -> cpuset.CpuSet | None:
    cpus: set[int] = set()
    for region in filter(None, text.split(",")):
        match = _REGION.fullmatch(re.sub(r"(?i)^all", "0-N", region))
        if not match or (last is None and "N" in match[0]):
            return None
        numbers = (match[1], match[2] or match[1], match[3] or "1", match[4] or "1")
        low, high, used, group = (int(number.replace("N", str(last))) for number in numbers)
        if not low <= high < cpuset.MAX_CPUS or not group or used > group:
            return None
        cpus.update(cpu for cpu in range(low, high + 1) if (cpu - low) % group < used)
    return frozenset(cpus)
