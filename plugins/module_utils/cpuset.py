# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU sets in the kernel's two notations: lists (`0-3,128`) and hex masks (`1,0000000f`)."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .errors import EpycError

CpuSet = frozenset[int]

# The largest NR_CPUS that an x86 kernel can be built with.
MAX_CPUS = 8192

_RANGE = re.compile(r"([0-9]{1,20}|N)(?:-([0-9]{1,20}|N))?")
_DASH = re.compile("[-\u2010-\u2015\u2212]")
_MASK_GROUP = re.compile(r"[0-9a-f]+")


def parse(value: object, last: int | None = None) -> CpuSet:
    """Read a CPU set as the kernel prints it or as people type it: `0-3, 8`, `[0, "2-3"]`, `4-N`.

    `last` is the CPU that `N` stands for.
    """
    if isinstance(value, (list, tuple, set, frozenset, range)):
        if len(value) > MAX_CPUS:
            raise EpycError(f"a CPU set of {len(value)} entries is past the limit of {MAX_CPUS} CPUs")
        return frozenset().union(*(parse(part, last) for part in value))
    if isinstance(value, bool) or not isinstance(value, (int, str)):
        raise EpycError(f"{value!r} is not a CPU set; write a list such as 0-3,128-131")
    text = "-".join(part.strip() for part in _DASH.split(str(value).upper()))
    words = text.replace(",", " ").replace("\0", " ").split()
    if len(words) > MAX_CPUS:
        raise EpycError(f"a CPU set of {len(words)} entries is past the limit of {MAX_CPUS} CPUs")
    cpus: set[int] = set()
    for word in dict.fromkeys(words):
        cpus.update(_range(word, last))
    return frozenset(cpus)


def _range(word: str, last: int | None) -> range:
    match = _RANGE.fullmatch(word)
    if not match:
        raise EpycError(f"{word[:40]!r} is not a CPU or a range; write a list such as 0-3,128-131")
    if "N" in word and last is None:
        raise EpycError(f"{word!r} uses N, but the last CPU is not known here; write its number")
    low, high = (int(end.replace("N", str(last))) for end in (match[1], match[2] or match[1]))
    if max(low, high) >= MAX_CPUS:
        raise EpycError(f"{word!r} is past the limit: the highest CPU number is {MAX_CPUS - 1}")
    if low > high:
        raise EpycError(f"the range {word!r} runs backwards; write {high}-{low}")
    return range(low, high + 1)


def runs(cpus: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last number of each consecutive run, in order."""
    found: list[tuple[int, int]] = []
    for cpu in sorted(set(cpus)):
        if found and found[-1][1] == cpu - 1:
            found[-1] = (found[-1][0], cpu)
        else:
            found.append((cpu, cpu))
    return found


def to_list(cpus: Iterable[int]) -> str:
    """The kernel's list notation."""
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in runs(cpus))


def to_mask(cpus: Iterable[int]) -> str:
    """The kernel's mask notation: 32-bit groups, highest first."""
    digits = f"{sum(1 << cpu for cpu in set(cpus)):x}"
    return ",".join(reversed([digits[max(end - 8, 0) : end] for end in range(len(digits), 0, -8)]))


def from_mask(mask: str) -> CpuSet:
    """Read a hex mask, with or without groups and `0x`."""
    groups = mask.strip().strip("\0").strip().lower().removeprefix("0x").split(",")
    if not all(_MASK_GROUP.fullmatch(group) for group in groups):
        raise EpycError(f"{mask[:40]!r} is not a CPU mask; write hex digits such as 1,0000000f")
    bits = int("".join(group.zfill(8) for group in groups), 16)
    if bits.bit_length() > MAX_CPUS:
        raise EpycError(f"the mask is past the limit: the highest CPU number is {MAX_CPUS - 1}")
    return frozenset(cpu for cpu, bit in enumerate(reversed(f"{bits:b}")) if bit == "1")
