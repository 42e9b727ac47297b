# SPDX-License-Identifier: GPL-3.0-or-later
"""The operating system, as far as file names and mechanisms depend on it."""

from __future__ import annotations

import re

from ..host import Host
from .model import System

# Ubuntu is also like Debian, so it comes first.
_FAMILIES = {
    "ubuntu": {"ubuntu"},
    "debian": {"debian"},
    "redhat": {"rhel", "fedora", "centos"},
    "suse": {"suse", "sles", "opensuse"},
}


def read_system(host: Host) -> System:
    return System(
        family=_family(host),
        cgroup=_cgroup(host),
        python=host.python(),
        cmdline=host.value("/proc/cmdline") or "",
        smt_vulnerable=_smt_vulnerable(host),
    )


def _smt_vulnerable(host: Host) -> bool:
    """The kernel gives up SMT only for these faults; on AMD, that is Retbleed on a CPU without STIBP."""
    first_cpu = (host.value("/proc/cpuinfo") or "").partition("\n\n")[0]
    words = set(" ".join(re.findall(r"^(?:flags|bugs)\s*:(.*)", first_cpu, re.MULTILINE)).split())
    return bool(words & {"l1tf", "mds", "taa", "mmio_stale_data"}) or ("retbleed" in words and "stibp" not in words)


def _family(host: Host) -> str | None:
    release = host.value("/etc/os-release") or host.value("/usr/lib/os-release") or ""
    names = set(re.findall(r"[\w-]+", " ".join(re.findall(r"^ID(?:_LIKE)?=(.*)", release, re.MULTILINE))))
    return next((family for family, members in _FAMILIES.items() if members & names), None)


def _cgroup(host: Host) -> int | None:
    if host.exists("/sys/fs/cgroup/cgroup.controllers"):
        return 2
    return 1 if host.listdir("/sys/fs/cgroup") else None
