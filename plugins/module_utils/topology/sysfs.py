# SPDX-License-Identifier: GPL-3.0-or-later
"""Typed reads of kernel attributes, any of which a capture or an old kernel may lack."""

from __future__ import annotations

import re

from .. import cpuset
from ..cpuset import CpuSet
from ..errors import EpycError
from ..host import Host

CPU_DIR = "/sys/devices/system/cpu"
NODE_DIR = "/sys/devices/system/node"

_NATURAL = re.compile("[0-9]{1,18}")


def natural(text: str | None) -> int | None:
    """A count or an id. The kernel's -1 for "unknown" is None, like anything else that is not one."""
    return int(text) if text and _NATURAL.fullmatch(text) else None


def numbered(host: Host, folder: str, prefix: str = "", suffix: str = "") -> list[int]:
    """Each N of the entries named prefix, N, suffix, in order."""
    pattern = re.compile(f"{prefix}([0-9]+){suffix}")
    return sorted(int(match[1]) for match in map(pattern.fullmatch, host.listdir(folder)) if match)


def read_cpus(host: Host, as_list: str, as_mask: str | None = None) -> CpuSet | None:
    """A CPU set from its list file, or else from its mask file."""
    for path, parse in ((as_list, cpuset.parse), (as_mask, cpuset.from_mask)):
        if path and (text := host.value(path)) is not None:
            try:
                return parse(text)
            except EpycError as error:
                raise EpycError(f"{path} cannot be read as CPUs: {error}") from error
    return None
