# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a line cannot be booted as it is wanted."""

from __future__ import annotations

from ..errors import EpycError
from . import line, precedence
from .line import Edit
from .loader import Line


def require_safe(edit: Edit) -> None:
    """The planner checks this too, but a request or a record can come from elsewhere."""
    for arg in edit.add + edit.remove:
        if not line.SAFE.fullmatch(arg):
            raise EpycError(f"{arg[:80]!r} is not a kernel argument that can be written to a boot loader's files")


def fault(found: Line, edit: Edit, last: int | None) -> str | None:
    """What keeps this line from doing what `edit` asks."""
    # GRUB puts quotes around an argument with a space, and drops whatever does not fit.
    size = found.overhead + len(" ".join(found.args).encode("utf-8", "surrogateescape"))
    if edit.add and size > line.MAX_BYTES:
        return (
            f"the line in {found.path} would take {size} bytes, and the kernel's holds {line.MAX_BYTES}; "
            "shorten epyc_kernel_args, or use fewer of epyc_isolation's CPU lists"
        )
    for name in precedence.unmet(found.args, edit, last) + precedence.clashes(found.args, edit, last):
        return explain(found, edit.about(name), last)
    return None


def explain(found: Line, edit: Edit, last: int | None) -> str:
    """Why the line does not meet an edit that has one label."""
    if left := precedence.unremoved(found.args, edit, last):
        return f"{left[0]} is still on the line, from {found.origins.get(left[0], found.path)}"
    ours = " ".join(edit.add)
    rivals = precedence.rivals(found.args, edit.add, last)
    if not set(precedence.forms(edit.add, last)) <= set(precedence.forms(line.for_kernel(found.args), last)):
        end = found.origins.get(found.args[-1], found.path) if found.args else found.path
        return f"{ours} does not reach the line; see {end}"
    theirs, path = " ".join(rivals), found.origins.get(rivals[0], found.path) if rivals else found.path
    return (
        f"{ours} conflicts with {theirs} in {path}, and the kernel would not obey both; "
        f"take {theirs} out there, or name it in epyc_kernel_args_absent"
    )
