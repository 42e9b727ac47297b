# SPDX-License-Identifier: GPL-3.0-or-later
"""One reboot at a time, under any strategy, among the workers of one ansible-playbook run."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...module_utils.errors import EpycError


@contextmanager
def turn(folder: str, host: str) -> Iterator[None]:
    """A host's name stays in the file unless its turn ends well, so a worker that dies stops the rest too."""
    with Path(folder, "ccx.epyc.reboot").open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            file.seek(0)
            if failed := file.read():
                raise EpycError(f"not rebooted, because {failed} failed before it")
            file.write(host)
            file.flush()
            yield
            file.truncate(0)
        finally:
            # Closing is not enough: a child of this worker may have inherited the descriptor.
            fcntl.flock(file, fcntl.LOCK_UN)
