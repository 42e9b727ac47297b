# SPDX-License-Identifier: GPL-3.0-or-later
"""The operating system, as far as file names and mechanisms depend on it."""

from __future__ import annotations

import re

from .. import mounts
from ..host import Host
from ..record.store import FOLDER
from .model import System
from .power import CPU

DRACUT_MODULES = "/usr/lib/dracut/modules.d"
_BUILD_OPTIONS = {"nohz_full": "NO_HZ_FULL", "rcu_nocbs": "RCU_NOCB_CPU", "amd_pstate": "X86_AMD_PSTATE"}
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
        kernel_lacks=_kernel_lacks(host),
        bin_dir=_bin_dir(host),
        dracut=mounts.is_own(host, DRACUT_MODULES),
        thp_sizes=_thp_sizes(host),
        record_is_remote=mounts.is_remote(host, FOLDER),
    )


def _kernel_lacks(host: Host) -> list[str]:
    """Distributions backport, so the kernel's configuration is asked and not its version."""
    release = host.value("/proc/sys/kernel/osrelease")
    if config := host.value(f"/boot/config-{release}") or host.value(f"/lib/modules/{release}/config"):
        return [name for name, option in _BUILD_OPTIONS.items() if f"\nCONFIG_{option}=" not in f"\n{config}"]
    # A capture may lack both files.
    return ["nohz_full"] if host.exists(f"{CPU}/isolated") and not host.exists(f"{CPU}/nohz_full") else []


def _thp_sizes(host: Host) -> list[str]:
    paths = host.glob("/sys/kernel/mm/transparent_hugepage/hugepages-*/enabled")
    own = (path for path in paths if re.search(r"\[(always|madvise)\]", host.value(path) or ""))
    return [path.split("/")[-2].removeprefix("hugepages-") for path in own]


def _bin_dir(host: Host) -> str | None:
    if not mounts.is_remote(host, "/usr/local/bin") and not host.exists("/usr/local"):
        # A capture, or a small image: the folder is made.
        return "/usr/local/bin"
    return next((folder for folder in ("/usr/local/bin", "/usr/bin") if mounts.is_own(host, folder)), None)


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
    if host.exists(path := "/sys/fs/cgroup/cgroup.controllers"):
        return 2 if "cpuset" in (host.value(path) or "cpuset").split() else 1
    return 1 if host.listdir("/sys/fs/cgroup") else None
