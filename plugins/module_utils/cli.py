# SPDX-License-Identifier: GPL-3.0-or-later
"""The entry point of the zipapp that our units run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from . import mounts
from .boot import stored
from .change import engine
from .errors import EpycError, explain
from .outcome import OK
from .resources.vcpu_pins import VcpuPins, await_vcpus
from .state.work import read_work, running_work
from .sysroot import open_host
from .trial.machine import Step

_USAGE = "usage: epyc.pyz (restore ROLE[,ROLE...] | pin VMID | has-work | follow-kernel) [SYSROOT]"


def main(argv: list[str]) -> int:
    if argv[:1] == ["has-work"]:
        return _has_work(argv[1] if argv[1:] else None)
    if argv[:1] == ["follow-kernel"]:
        return _report(partial(_follow_kernel, argv[1] if argv[1:] else None))
    if len(argv) in (2, 3) and argv[0] == "pin" and argv[1].isdecimal():
        return _report(partial(_pin, int(argv[1]), argv[2] if argv[2:] else None))
    if len(argv) not in (2, 3) or argv[0] != "restore":
        print(_USAGE, file=sys.stderr)
        return 2
    return max(_report(partial(_restore, role, argv[2] if argv[2:] else None)) for role in argv[1].split(","))


def _has_work(sysroot: str | None) -> int:
    """For the trial's timer, which reboots on any status but 0."""
    running = running_work(read_work(open_host(sysroot)))
    for noun, number in running.items():
        print(f"the fallback waits for running work: {noun}s: {number}")
    return 0 if running else 1


def _follow_kernel(sysroot: str | None) -> engine.Report:
    return engine.notify(open_host(sysroot), stored.key(stored.LINUX), Step(step="follow_kernel"))


def _pin(vmid: int, sysroot: str | None) -> engine.Report:
    """For the unit that a Proxmox VM's scope starts. The wait holds no lock."""
    host = open_host(sysroot)
    await_vcpus(host, vmid)
    return engine.restore(host, "guests", only=f"{VcpuPins.kind}:{vmid}")


def _restore(role: str, sysroot: str | None) -> engine.Report:
    host = open_host(sysroot)
    # Programs and units are looked for there, and early in a boot the automounter would wait for the network.
    if mounts.mount_of(host, "/usr/local").type == mounts.AUTOMOUNT:
        host.avoided = ("/usr/local/",)
    return engine.restore(host, role)


def _report(act: Callable[[], engine.Report]) -> int:
    try:
        report = act()
    except (EpycError, OSError) as error:
        print(explain(error), file=sys.stderr)
        return 1
    for row in report.rows:
        outcome = row.outcome
        if outcome.status != OK:
            print(f"{row.key}: {outcome.status}: {outcome.wanted if outcome.changed else outcome.detail}")
    for warning in report.warnings + report.left:
        print(warning, file=sys.stderr)
    return 1 if report.failures else 0
