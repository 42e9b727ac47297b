# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a line cannot be booted as it is wanted."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..errors import EpycError
from ..host import Host
from . import line, precedence
from .line import Edit
from .loader import Line


class _Fault(NamedTuple):
    """A sentence, without the files in its middle: one fault is often in every entry."""

    before: str
    after: str = ""


def refusal(causes: Iterable[str]) -> EpycError:
    """One cause a line."""
    return EpycError("\n".join(dict.fromkeys(causes)))


def require_safe(edit: Edit) -> None:
    """The planner checks this too, but a request or a record can come from elsewhere."""
    if unsafe := [arg for arg in edit.add + edit.remove if not line.SAFE.fullmatch(arg)]:
        raise refusal(
            f"{arg[:80]!r} is not a kernel argument that can be written to a boot loader's files" for arg in unsafe
        )


def tuneds_arguments(host: Host) -> list[str]:
    """They reach the line through a variable, so none of our edits takes them off it."""
    assigned = re.findall(r'^TUNED_BOOT_CMDLINE="(.*)"', host.value("/etc/tuned/bootcmdline") or "", re.MULTILINE)
    return line.split(" ".join(assigned))


def faults(
    lines: Sequence[Line], edit: Edit, last_cpu: int | None, *, is_blocked: bool = False, tuneds: Collection[str] = ()
) -> list[str]:
    """All that keeps these lines from doing what `edit` asks.

    `is_blocked` says that the loader has an obstacle, which is cause enough for our arguments not to arrive.
    """
    longest = max(lines, key=_size, default=None)
    causes = []
    if edit.add and longest and _size(longest) > line.MAX_BYTES:
        causes.append(
            f"the line in {longest.path} would take {_size(longest)} bytes, and the kernel's holds {line.MAX_BYTES}; "
            "shorten epyc_kernel_args, or use fewer of epyc_isolation's CPU lists"
        )
    places: dict[_Fault, dict[str, None]] = {}
    for found in lines:
        for fault, args in _faults_of(found, edit, last_cpu, is_blocked, tuneds):
            paths = [found.origins.get(arg, found.path) for arg in args] or [found.path]
            places.setdefault(fault, {}).update(dict.fromkeys(paths))
    return causes + [f"{fault.before} {', '.join(paths)}{fault.after}" for fault, paths in places.items()]


def _size(found: Line) -> int:
    """GRUB puts quotes around an argument with a space, and drops whatever does not fit."""
    return found.overhead + len(" ".join(found.args).encode("utf-8", "surrogateescape"))


def _faults_of(
    found: Line, edit: Edit, last: int | None, is_blocked: bool, tuneds: Collection[str]
) -> Iterator[tuple[_Fault, list[str]]]:
    """Each fault, with the arguments whose files are to blame."""
    present = set(precedence.forms(line.for_kernel(found.args), last))
    lost: list[str] = []
    unwanted = precedence.unremoved(found.args, edit, last)
    for arg in unwanted:
        yield _Fault(f"{arg} is still on the line, from"), [arg]
    kept = Edit(edit.add)
    for name in dict.fromkeys(precedence.unmet(found.args, kept, last) + precedence.clashes(found.args, kept, last)):
        ours = edit.about(name).add
        if not set(precedence.forms(ours, last)) <= present:
            lost += ours
            continue
        rivals = precedence.rivals(found.args, ours, last)
        if rivals and set(rivals) <= set(unwanted):
            continue
        theirs = " ".join(rivals)
        advice = f"take {theirs} out there, or name it in epyc_kernel_args_absent"
        if rivals and set(rivals) <= set(tuneds):
            advice = "tuned's profile sets it: choose another, or first run the role memory with epyc_tuned: takeover"
        after = f", and the kernel would not obey both; {advice}"
        yield _Fault(f"{' '.join(ours)} conflicts with {theirs} in", after), rivals
    if lost and not is_blocked:
        yield _Fault(f"{' '.join(lost)} does not reach the line; see"), found.args[-1:]
