# SPDX-License-Identifier: GPL-3.0-or-later
"""A running QEMU process as a guest, whoever started it."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any

from .. import cgroups, cpuset
from ..host import Host
from .model import RunningGuest

_PROGRAM = re.compile(r"qemu-system-.+|qemu-kvm|kvm")
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)([BKMGT]?)", re.IGNORECASE)
_DEFAULT_MEMORY = "128M"

Options = dict[str, Any]


def read_guest(host: Host, pid: str, argv: list[str]) -> RunningGuest | None:
    """None for another program, for libvirt's probes, and for the device model of a Xen domain."""
    if not argv or not _PROGRAM.fullmatch(posixpath.basename(argv[0])) or "-xen-domid" in argv:
        return None
    if _merged(argv, "type", "-machine", "-M").get("type") == "none":
        return None
    objects = _each(argv, "qom-type", "-object")
    backends = [one for one in objects if str(one.get("qom-type")).startswith("memory-backend-")]
    backends += [{"mem-path": path} for path in _values(argv, "-mem-path")]
    # Memory that was plugged in is in the backends only.
    size_kb = max(
        _kb(_merged(argv, "size", "-m").get("size", _DEFAULT_MEMORY), "M"),
        sum(_kb(backend.get("size"), "B") for backend in backends),
    )
    guest = RunningGuest(
        name=str(_merged(argv, "guest", "-name").get("guest") or f"pid {pid}"),
        memory_mb=size_kb >> 10,
        hugepage_kb=max((_hugepage_kb(host, backend) for backend in backends), default=0) or None,
        pinned=_is_pinned(host, pid, str(_merged(argv, "cpus", "-smp").get("cpus", ""))),
    )
    for vmid in filter(str.isdecimal, _values(argv, "-id")):
        guest["vmid"] = int(vmid)
    return guest


def _values(argv: list[str], *flags: str) -> list[str]:
    return [argv[at + 1] for at, word in enumerate(argv[:-1]) if word.replace("--", "-", 1) in flags]


def _each(argv: list[str], implied: str, *flags: str) -> list[Options]:
    return [_options(value, implied) for value in _values(argv, *flags)]


def _merged(argv: list[str], implied: str, *flags: str) -> Options:
    return {name: value for options in _each(argv, implied, *flags) for name, value in options.items()}


def _options(text: str, implied: str) -> Options:
    """JSON, or `VALUE,key=value`, where the first key may be implied and a doubled comma is a comma."""
    if text.startswith("{"):
        try:
            return dict(json.loads(text))
        except (ValueError, RecursionError):
            return {}
    parts = [part.replace("\0", ",") for part in text.replace(",,", "\0").split(",")]
    if "=" not in parts[0]:
        parts[0] = f"{implied}={parts[0]}"
    return dict(part.split("=", 1) for part in parts if "=" in part)


def _kb(size: object, default_unit: str) -> int:
    match = _SIZE.match(str(size))
    return int(float(match[1]) * (1 << 10 * "BKMGT".index((match[2] or default_unit).upper()))) >> 10 if match else 0


def _hugepage_kb(host: Host, backend: Options) -> int:
    if backend.get("hugetlb") in (True, "on", "yes", "true"):
        return _kb(backend.get("hugetlbsize"), "B") or _default_hugepage_kb(host)
    if "mem-path" not in backend:
        return 0
    mounts = re.findall(r"^\S+ (\S+) hugetlbfs (\S+)", host.value("/proc/mounts") or "", re.MULTILINE)
    path = host.resolve(str(backend["mem-path"]))
    for point, options in sorted(mounts, reverse=True):
        if f"{path}/".startswith(f"{point}/"):
            return _kb(_options(options, "").get("pagesize"), "B") or _default_hugepage_kb(host)
    return 0


def _default_hugepage_kb(host: Host) -> int:
    match = re.search(r"^Hugepagesize:\s*(\d+)", host.value("/proc/meminfo") or "", re.MULTILINE)
    return int(match[1]) if match else 2048


def vcpu_affinity(host: Host, pid: str) -> tuple[int, cpuset.CpuSet]:
    """How many threads are named as vCPUs, and the CPUs that they may use; the process's CPUs if none is."""
    threads = (f"{pid}/task/{tid}" for tid in host.listdir(f"/proc/{pid}/task"))
    vcpus = [thread for thread in threads if (host.value(f"/proc/{thread}/comm") or "").startswith("CPU ")]
    return len(vcpus), frozenset(cpu for task in vcpus or [pid] for cpu in cgroups.affinity(host, task) or ())


def _is_pinned(host: Host, pid: str, smp: str) -> bool:
    """Whether the guest has at most a core for each vCPU: by libvirt's `vcpupin`, or by Proxmox's `affinity`."""
    vcpus, allowed = vcpu_affinity(host, pid)
    count = vcpus or (int(smp) if smp.isdecimal() else 1)
    online, isolated = (
        cpuset.parse(host.value(f"/sys/devices/system/cpu/{name}") or "") for name in ("online", "isolated")
    )
    return 0 < len(allowed) <= 2 * count and not allowed >= online - isolated
