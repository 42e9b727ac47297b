# SPDX-License-Identifier: GPL-3.0-or-later
"""What launch settings depend on besides the layout. A program is asked only where it is installed."""

from __future__ import annotations

import re
from contextlib import suppress

from ..host import Host
from .model import Software
from .slurm import read_slurm


def read_software(host: Host) -> Software:
    name = host.value("/proc/sys/kernel/hostname") or host.value("/etc/hostname") or ""
    short = re.match(r"[A-Za-z0-9][A-Za-z0-9_-]*", name)
    gcc = _version(_ask(host, "gcc", "-dumpfullversion", "-dumpversion")) or _gcc_from_files(host)
    bundled = _ask(host, "k3s", "--version") or _ask(host, "rke2", "--version")
    return Software(
        hostname=short[0] if short else None,
        slurm=read_slurm(host, short[0] if short else None),
        gcc=gcc,
        gcc_marches=re.findall(r"znver[0-9]+", _ask(host, "gcc", "--completion=-march=znver")),
        kubelet=_version(_ask(host, "kubelet", "--version") or bundled.partition("version")[2]),
    )


def _ask(host: Host, *argv: str) -> str:
    with suppress(OSError):
        done = host.query(argv)
        if done and not done.rc:
            return done.out
    return ""


def _version(text: str) -> list[int] | None:
    match = re.search(r"([0-9]{1,4})(?:\.([0-9]{1,4}))?", text)
    return [int(match[1]), int(match[2] or 0)] if match else None


def _gcc_from_files(host: Host) -> list[int] | None:
    """For a sysroot. Of several compilers the oldest counts, since any of them may be `gcc`."""
    if not host.which("gcc"):
        return None
    return min(filter(None, (_version(path.split("/")[5]) for path in host.glob("/usr/lib*/gcc/*/*"))), default=None)
