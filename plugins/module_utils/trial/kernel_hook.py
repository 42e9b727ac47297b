# SPDX-License-Identifier: GPL-3.0-or-later
"""While there is an entry with the last good line, removing its kernel moves it to the default one."""

from __future__ import annotations

import posixpath
import shlex

from ..record.store import FOLDER
from ..resources import program
from ..resources.run import Run

# For Debian's packages and for kernel-install, each named to run after the boot loader's own.
_HOOKS = ("/etc/kernel/postrm.d/zz-zz-epyc", "/etc/kernel/install.d/99-zz-epyc.install")
# A copy of its own, since a host may have no other use for the boot program.
_PROGRAM = f"{FOLDER}/menu.pyz"


def install(run: Run) -> None:
    """The hook never fails, since that would fail the package's removal."""
    host = run.host
    hooks = [path for path in _HOOKS if host.is_dir(posixpath.dirname(path)) and not host.is_read_only(path)]
    command = f"{shlex.quote(host.python())} -I -S {_PROGRAM} follow-kernel >&2"
    for path in hooks:
        run.write_file(path, f"#!/bin/sh\n# Written by ccx.epyc for its last good entry.\n{command}\nexit 0\n", 0o755)
    if hooks:
        run.write_file(_PROGRAM, program.build(), 0o644)


def remove(run: Run) -> None:
    for path in (*_HOOKS, _PROGRAM):
        run.host.remove(path)
