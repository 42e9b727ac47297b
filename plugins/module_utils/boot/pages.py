# SPDX-License-Identifier: GPL-3.0-or-later
"""What the kernel makes of a line's huge page arguments (mm/hugetlb.c)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..sizes import KB_PER
from . import line

DEFAULT_KB = 2048
_SIZES_KB = (DEFAULT_KB, 1 << 20)


class Pages(NamedTuple):
    default_kb: int | None
    # By size in kB: `512`, or `0:4,1:4`.
    counts: dict[int, str]


def parse(args: Sequence[str]) -> Pages:
    default: int | None = None
    early: str | None = None
    counts: dict[int, str] = {}
    named: list[int] = []
    # The size that a count would now belong to; None after an argument that the kernel rejects.
    current: int | None = None
    seen_size = False
    for arg in line.labelled(args, line.HUGEPAGES):
        name, given = line.key(arg), line.value(arg)
        if name == "hugepages":
            if not seen_size and early is None:
                early = given
            elif current is not None:
                counts.setdefault(current, given)
            current = None
            continue
        seen_size, size = True, _size_kb(given)
        if size is None or (default is not None if name == "default_hugepagesz" else size in named):
            current = None
        elif name == "default_hugepagesz":
            default = current = size
        else:
            named.append(size)
            current = size
    if early is not None:
        # A count before any size is for the default size, and stands over a later count for that size.
        counts[default or DEFAULT_KB] = early
    return Pages(default, counts)


def per_node(count: str) -> dict[int | None, int]:
    """`0:4,1:4` by node, and a plain count under None. Empty if the kernel would reject it."""
    if re.fullmatch("[0-9]{1,18}", count):
        return {None: int(count)}
    if not re.fullmatch("[0-9]{1,4}:[0-9]{1,18}(,[0-9]{1,4}:[0-9]{1,18})*", count):
        return {}
    return {int(node): int(pages) for node, pages in (part.split(":") for part in count.split(","))}


def _size_kb(text: str) -> int | None:
    match = re.match(r"([0-9]{1,18})([KMG]?)", text.upper())
    if match is None:
        return None
    size = int(match[1]) * KB_PER[match[2]] if match[2] else int(match[1]) // 1024
    return size if size in _SIZES_KB else None
