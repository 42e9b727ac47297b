# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of several arguments with one name the kernel obeys, and so whether a line does what we want."""

from __future__ import annotations

from collections.abc import Sequence

from . import line, pages
from .line import Edit

# A second, different CPU list is rejected (kernel/sched/isolation.c).
_FIRST_WINS = ("isolcpus", "nohz_full")
_ACCUMULATING = (
    *("acpi_osi", "amd_iommu", "cgroup_disable", "cgroup_enable", "console", "intel_iommu", "ip", "ivrs_acpihid"),
    *("ivrs_hpet", "ivrs_ioapic", "memmap", "modprobe.blacklist", "nameserver", "pci", "systemd.mask", "video"),
)


def yields_to_earlier(name: str) -> bool:
    """Whether an argument with this label cannot be overridden by adding another."""
    return name in (*_FIRST_WINS, line.HUGEPAGES)


def meaning(args: Sequence[str], name: str) -> object:
    """What a line says under one label. Lines with the same meaning need no reboot to get from one to the other."""
    if name == line.HUGEPAGES:
        return pages.parse(args)
    found = [line.plain(arg) for arg in line.labelled(args, name)]
    return list(dict.fromkeys(found if name in _FIRST_WINS else reversed(found)))


def obeys(args: Sequence[str], ours: Sequence[str]) -> bool:
    """Whether `ours`, which share one label, are on the line and nothing there overrides them."""
    if not ours:
        return True
    name = line.label(ours[0])
    if name == line.HUGEPAGES:
        wanted, parsed = pages.parse(ours), pages.parse(args)
        is_all_there = set(map(line.plain, ours)) <= set(map(line.plain, line.labelled(args, name)))
        if not wanted.counts and wanted.default_kb is None:
            return is_all_there
        return wanted.default_kb in (None, parsed.default_kb) and wanted.counts.items() <= parsed.counts.items()
    own, found = [line.plain(arg) for arg in ours], [line.plain(arg) for arg in line.labelled(args, name)]
    if name in _ACCUMULATING:
        rest = iter(found)
        return all(arg in rest for arg in own)
    if name in _FIRST_WINS:
        return set(found) == set(own)
    return found[-len(own) :] == own


def unremoved(args: Sequence[str], edit: Edit) -> list[str]:
    """The arguments that `edit` takes away and the line still has."""
    if not edit.remove:
        return []
    found = [arg for arg in line.for_kernel(args) if line.matches(arg, edit.remove)]
    for own in map(line.plain, edit.add):
        if twin := next((arg for arg in found if line.plain(arg) == own), None):
            found.remove(twin)
    return found


def unmet(args: Sequence[str], edit: Edit) -> list[str]:
    """The labels under which the line is not as `edit` wants it."""
    found, ours = _by_label(args), _by_label(edit.add)
    left = set(map(line.label, unremoved(args, edit)))
    return [name for name in edit.labels() if name in left or not obeys(found.get(name, []), ours.get(name, []))]


def still_needed(foreign: Sequence[str], edit: Edit) -> Edit:
    """`edit` without the arguments that the line has already, so that none appears twice."""
    missing = unmet(Edit(remove=edit.remove).applied_to(foreign), Edit(edit.add))
    return Edit(tuple(arg for arg in edit.add if line.label(arg) in missing), edit.remove)


def rivals(args: Sequence[str], ours: Sequence[str]) -> list[str]:
    """The line's other arguments under the label of `ours`."""
    found = line.labelled(args, line.label(ours[0]))
    for own in map(line.plain, reversed(ours)):
        twins = [index for index, arg in enumerate(found) if line.plain(arg) == own]
        if twins:
            del found[twins[-1]]
    return found + (_other_tickless(args, ours[0]) if line.label(ours[0]) == "nohz_full" else [])


def clashes(args: Sequence[str], edit: Edit) -> list[str]:
    """The labels under which our arguments and other people's cannot both stand, though ours may be obeyed."""
    found = []
    if ours := line.labelled(edit.add, line.HUGEPAGES):
        # `default_hugepagesz=1G` would turn someone's bare `hugepages=512` into 512 GiB.
        theirs, together = pages.parse(rivals(args, ours)), pages.parse(args)
        if not theirs.counts.items() <= together.counts.items():
            found.append(line.HUGEPAGES)
    if any(_other_tickless(args, own) for own in line.labelled(edit.add, "nohz_full")):
        found.append("nohz_full")
    return found


def _other_tickless(args: Sequence[str], nohz_full: str) -> list[str]:
    """`isolcpus=nohz,LIST` sets the same mask as `nohz_full=`, and the kernel takes only one list for it."""
    given = {arg: line.value(arg).split(",") for arg in line.labelled(args, "isolcpus")}
    cpus = line.value(nohz_full).split(",")
    return [arg for arg, parts in given.items() if "nohz" in parts and [p for p in parts if p[:1].isdigit()] != cpus]


def _by_label(args: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for arg in line.for_kernel(args):
        found.setdefault(line.label(arg), []).append(arg)
    return found
