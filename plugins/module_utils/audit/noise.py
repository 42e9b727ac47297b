# SPDX-License-Identifier: GPL-3.0-or-later
"""What interrupts some CPUs while they are watched. It starts nothing there, so their own work is what is sampled."""

from __future__ import annotations

from collections import Counter

from ..cpuset import CpuSet, to_list
from ..host import Host

# Where /proc/PID/stat has the CPU that a task last ran on, counted from the field after its name.
_LAST_CPU = 36
Counts = Counter[tuple[str, int]]


def sample(host: Host, cpus: CpuSet, seconds: int) -> list[dict[str, object]]:
    """Each source with its count and its CPUs, the most frequent first. A task counts each time that it is run."""
    interrupts, runs = _interrupts(host), _runs(host)
    host.wait_until(lambda: False, seconds)
    counts = _interrupts(host) - interrupts
    for task, (name, cpu, count) in _runs(host).items():
        counts[f"the task {name}", cpu] += count - runs.get(task, ("", 0, 0))[2]
    by_source: dict[str, Counter[int]] = {}
    for (source, cpu), count in counts.items():
        if cpu in cpus and count > 0:
            by_source.setdefault(source, Counter())[cpu] = count
    totals = Counter({source: sum(own.values()) for source, own in by_source.items()})
    return [{"source": one, "count": count, "cpus": to_list(by_source[one])} for one, count in totals.most_common()]


def _interrupts(host: Host) -> Counts:
    head, *rows = (host.value("/proc/interrupts") or "").split("\n")
    cpus, found = [int(word[3:]) for word in head.split()], Counts()
    for number, *words in filter(None, map(str.split, rows)):
        name = " ".join(words[len(cpus) :])
        source = f"IRQ {number[:-1]} ({words[-1]})" if number[:-1].isdecimal() else name
        found.update({(source, cpu): int(count) for cpu, count in zip(cpus, words) if name and count.isdecimal()})
    return found


def _runs(host: Host) -> dict[str, tuple[str, int, int]]:
    """By task: its name, its last CPU, and how often it has been run."""
    found = {}
    for task in host.glob("/proc/[0-9]*/task/*"):
        name, _, rest = (host.value(f"{task}/stat") or "").partition("(")[2].rpartition(")")
        fields, runs = rest.split(), (host.value(f"{task}/schedstat") or "").split()
        if fields[_LAST_CPU:] and runs[2:]:
            found[task] = name, int(fields[_LAST_CPU]), int(runs[2])
    return found
