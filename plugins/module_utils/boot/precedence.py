# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of several arguments with one name the kernel obeys, and so whether a line does what we want.

Arguments compare by meaning. `last` is the CPU that `N` stands for in a list: see `cpu_lists.last_cpu`.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import cpu_lists, line, pages
from .line import Edit

# A second, different CPU list is rejected (kernel/sched/isolation.c).
_FIRST_WINS = ("isolcpus", "nohz_full")
# So is a second device for one id (drivers/iommu/amd/init.c).
_FIRST_WINS_FOR_AN_ID = ("ivrs_ioapic[", "ivrs_hpet[")
_ACCUMULATING = (
    *("acpi_osi", "amd_iommu", "cgroup_disable", "cgroup_enable", "console", "intel_iommu", "ip", "ivrs_acpihid"),
    *("ivrs_hpet", "ivrs_ioapic", "memmap", "modprobe.blacklist", "nameserver", "pci", "systemd.mask", "video"),
)


def yields_to_earlier(name: str) -> bool:
    """Whether an argument with this label cannot be overridden by adding another."""
    return name in (*_FIRST_WINS, line.HUGEPAGES) or name.startswith(_FIRST_WINS_FOR_AN_ID)


def forms(args: Sequence[str], last: int | None) -> list[str]:
    """Each argument in the form in which it compares."""
    return [cpu_lists.normal(arg, last) for arg in args]


def meaning(args: Sequence[str], name: str, last: int | None) -> object:
    """What a line says under one label. Lines with the same meaning need no reboot to get from one to the other."""
    if name == line.HUGEPAGES:
        return pages.parse(args)
    found = forms(line.labelled(args, name), last)
    return list(dict.fromkeys(found if yields_to_earlier(name) else reversed(found)))


def obeys(args: Sequence[str], ours: Sequence[str], last: int | None) -> bool:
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
    own, found = forms(ours, last), forms(line.labelled(args, name), last)
    if name in _ACCUMULATING:
        rest = iter(found)
        return all(arg in rest for arg in own)
    if yields_to_earlier(name):
        return set(found) == set(own)
    return found[-len(own) :] == own


def with_spellings(args: Sequence[str], edit: Edit, last: int | None) -> Edit:
    """`edit`, which also takes away the line's other spellings of what it takes away. Files are edited by text."""
    unwanted = set(forms(edit.remove, last))
    others = (arg for arg in args if cpu_lists.normal(arg, last) in unwanted and not line.matches(arg, edit.remove))
    return Edit(edit.add, (*edit.remove, *dict.fromkeys(map(line.plain, others))))


def unremoved(args: Sequence[str], edit: Edit, last: int | None) -> list[str]:
    """The arguments that `edit` takes away and the line still has."""
    if not edit.remove:
        return []
    patterns = with_spellings(args, edit, last).remove
    return _without([arg for arg in line.for_kernel(args) if line.matches(arg, patterns)], edit.add, last)


def unmet(args: Sequence[str], edit: Edit, last: int | None) -> list[str]:
    """The labels under which the line is not as `edit` wants it."""
    found, ours = _by_label(args), _by_label(edit.add)
    left = set(map(line.label, unremoved(args, edit, last)))
    return [name for name in edit.labels() if name in left or not obeys(found.get(name, []), ours.get(name, []), last)]


def still_needed(foreign: Sequence[str], edit: Edit, last: int | None) -> Edit:
    """`edit` without the arguments that the line has already, so that none appears twice."""
    missing = unmet(Edit(remove=edit.remove).applied_to(foreign), Edit(edit.add), last)
    return Edit(tuple(arg for arg in edit.add if line.label(arg) in missing), edit.remove)


def rivals(args: Sequence[str], ours: Sequence[str], last: int | None) -> list[str]:
    """The line's other arguments under the label of `ours`."""
    found = _without(line.labelled(args, line.label(ours[0])), ours, last)
    return found + (_other_tickless(args, ours[0], last) if line.label(ours[0]) == "nohz_full" else [])


def clashes(args: Sequence[str], edit: Edit, last: int | None) -> list[str]:
    """The labels under which our arguments and other people's cannot both stand, though ours may be obeyed."""
    found = []
    if ours := line.labelled(edit.add, line.HUGEPAGES):
        # `default_hugepagesz=1G` would turn someone's bare `hugepages=512` into 512 GiB.
        theirs, together = pages.parse(rivals(args, ours, last)), pages.parse(args)
        if not theirs.counts.items() <= together.counts.items():
            found.append(line.HUGEPAGES)
    if any(_other_tickless(args, own, last) for own in line.labelled(edit.add, "nohz_full")):
        found.append("nohz_full")
    return found


def _without(args: Sequence[str], ours: Sequence[str], last: int | None) -> list[str]:
    """`args` without the last argument that equals each of `ours`."""
    found = list(args)
    for own in forms(ours, last):
        if equal := [index for index, form in enumerate(forms(found, last)) if form == own]:
            del found[equal[-1]]
    return found


def _other_tickless(args: Sequence[str], nohz_full: str, last: int | None) -> list[str]:
    """`isolcpus=nohz,LIST` sets the same mask as `nohz_full=`, and the kernel takes only one list for it."""
    given = {arg: cpu_lists.flags_and_cpus(arg, last) for arg in line.labelled(args, "isolcpus")}
    _, ours = cpu_lists.flags_and_cpus(nohz_full, last)
    return [arg for arg, (flags, cpus) in given.items() if "nohz" in flags and cpus != ours]


def _by_label(args: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for arg in line.for_kernel(args):
        found.setdefault(line.label(arg), []).append(arg)
    return found
