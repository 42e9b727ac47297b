# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line tool of whatever places work on a host, and how far a step with it has come."""

from __future__ import annotations

import os
import shlex
from typing import TypedDict

from ..errors import EpycError
from ..host import COMMAND_PATH, Host


class Progress(TypedDict):
    """Every step can be repeated, and is until nothing is awaited."""

    changed: bool
    awaited: str | None  # what has not happened yet, worded to follow "after 600 s,"
    notices: list[str]


class Tool:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.changed = False

    def ask(self, *argv: str, timeout: float = 300) -> str:
        """Slurm, kubectl and kubectl's credential plugins are often on the operator's PATH alone."""
        path = ":".join(filter(None, [os.environ.get("PATH"), *COMMAND_PATH]))
        done = self.host.query(["env", f"PATH={path}", *argv], timeout)
        if done is None:
            raise EpycError(f"`{shlex.join(argv)}` cannot be run here, as on any sysroot")
        if done.rc:
            said = (done.err or done.out).strip()[-2000:]
            raise EpycError(f"`{shlex.join(argv)}` failed with status {done.rc}: {said}")
        return done.out

    def change(self, *argv: str) -> None:
        self.ask(*argv)
        self.changed = True

    def progress(self, awaited: str | None = None, notices: list[str] | None = None) -> Progress:
        return Progress(changed=self.changed, awaited=awaited, notices=notices or [])
