# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs one program on given CPUs, within limits, and leaves none of its processes behind."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from ..host import COMMAND_PATH, Host

_KEPT_BYTES = 1 << 20
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2
# These would place the threads of a run that is meant to be unpinned.
_PLACING = ("OMP_", "GOMP_", "KMP_")
# When memory runs out, the kernel is to kill this rather than the host's real work. It is kept in a file, since
# newer versions of systemd-run replace $NAME in their arguments.
_ENTER = 'echo 1000 >/proc/self/oom_score_adj; exec taskset --cpu-list "$@"'


class Ended(NamedTuple):
    # None if the time ran out.
    status: int | None
    # The end of standard output and standard error.
    output: str
    seconds: float


class Launcher:
    def __init__(self, host: Host, scratch: str, memory_mb: int | None) -> None:
        self._host, self._memory_mb, self._runs = host, memory_mb, 0
        self._scoped = host.has_systemd() and os.geteuid() == 0
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(_PLACING)}
        self._environment.update(PATH=":".join([*os.get_exec_path(), *COMMAND_PATH]), LC_NUMERIC="C")
        self._script = f"{scratch}/enter"
        with open(self._script, "w", encoding="utf-8") as script:
            script.write(_ENTER)

    def run(self, argv: Sequence[str], cpus: str, env: Mapping[str, str], directory: str, limit: float) -> Ended:
        self._runs += 1
        scope = f"epyc-benchmark-{os.getpid()}-{self._runs}.scope"
        start = time.monotonic()
        with subprocess.Popen(
            [*self._confines(scope), *_last_resort(limit), "/bin/sh", self._script, cpus, *argv],
            cwd=directory,
            env={**self._environment, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                output = _read_until_exit(process, start + limit)
                return Ended(process.poll(), output, time.monotonic() - start)
            finally:
                self._end(process, scope)

    def _confines(self, scope: str) -> list[str]:
        if not self._scoped:
            # Each process's own limit is the best there is without a cgroup.
            return ["prlimit", f"--data={self._memory_mb << 20}", "--"] if self._memory_mb else []
        # The root slice is outside the confinement of logins and services.
        words = ["systemd-run", "--scope", "--quiet", "--collect", "--slice=-.slice", f"--unit={scope}"]
        limits = [f"MemoryMax={self._memory_mb}M", "MemorySwapMax=0"] if self._memory_mb else []
        return [*words, *(f"--property={limit}" for limit in limits), "--"]

    def _end(self, process: subprocess.Popen[bytes], scope: str) -> None:
        if process.poll() is None:
            # mpirun needs the chance to end its ranks, which have process groups of their own.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if self._scoped and self._has_processes(scope):
            self._host.query(["systemctl", "kill", "--signal=KILL", scope])

    def _has_processes(self, scope: str) -> bool:
        return any(self._host.value(f"/sys/fs/cgroup/{tree}{scope}/cgroup.procs") for tree in ("", "systemd/"))


def _last_resort(seconds: float) -> list[str]:
    """Ends the run should we be killed ourselves."""
    return ["timeout", f"--kill-after={_GRACE_SECONDS}", str(int(seconds) + 2 * _GRACE_SECONDS)]


def _read_until_exit(process: subprocess.Popen[bytes], deadline: float) -> str:
    """Not until the pipe closes: a child left in the background would hold it open."""
    kept = bytearray()
    pipe: IO[bytes] = process.stdout  # type: ignore[assignment]
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0:
            exited = process.poll() is not None
            chunk = os.read(pipe.fileno(), _KEPT_BYTES) if selector.select(0 if exited else _POLL_SECONDS) else None
            kept += chunk or b""
            del kept[:-_KEPT_BYTES]
            if chunk == b"":
                with suppress(subprocess.TimeoutExpired):
                    process.wait(left)
            if exited or chunk == b"":
                break
    return kept.decode("utf-8", "replace")
