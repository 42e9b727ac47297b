# SPDX-License-Identifier: GPL-3.0-or-later
"""The entry point of the zipapp that our units run."""

from __future__ import annotations

import sys

from . import mounts
from .change import engine
from .errors import EpycError, explain
from .outcome import OK
from .state.work import read_work, running_work
from .sysroot import open_host

_USAGE = "usage: epyc.pyz restore ROLE[,ROLE...] [SYSROOT] | has-work [SYSROOT]"


def main(argv: list[str]) -> int:
    if argv[:1] == ["has-work"]:
        return _has_work(argv[1] if argv[1:] else None)
    if len(argv) not in (2, 3) or argv[0] != "restore":
        print(_USAGE, file=sys.stderr)
        return 2
    return max(_restore(role, argv[2] if argv[2:] else None) for role in argv[1].split(","))


def _has_work(sysroot: str | None) -> int:
    """For the trial's timer, which reboots on any status but 0."""
    running = running_work(read_work(open_host(sysroot)))
    for noun, number in running.items():
        print(f"the fallback waits for running work: {noun}s: {number}")
    return 0 if running else 1


def _restore(role: str, sysroot: str | None) -> int:
    try:
        host = open_host(sysroot)
        # Programs and units are looked for there, and early in a boot the automounter would wait for the network.
        if mounts.mount_of(host, "/usr/local").type == mounts.AUTOMOUNT:
            host.avoided = ("/usr/local/",)
        report = engine.restore(host, role)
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
