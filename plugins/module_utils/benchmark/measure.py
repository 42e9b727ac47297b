# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the measuring programs in a scratch directory, and runs a job's cases in rounds."""

from __future__ import annotations

import math
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .. import cpuset
from ..errors import EpycError, explain
from ..host import Host
from .drives import find_drive
from .launch import Ended, Launcher
from .model import SCRATCH, Case, Figure, Job, Measured

COMPILE = ("-O3", "-march=native", "-fopenmp")
_COMPILE_SECONDS = 300
_OUT_OF_MEMORY = (-9, 137)


def serve(host: Host, params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """What the module `ccx.epyc.measure` does, apart from Ansible."""
    result: dict[str, Any] = {"drives": [find_drive(host, name) for name in params.get("drives", [])]}
    if params.get("job") and not host.is_capture and not check_mode:
        result["measured"] = measure(host, params["job"])
    return result


def measure(host: Host, job: Job) -> Measured:
    deadline = time.monotonic() + job["time_limit"]
    result = Measured(samples={}, skipped={}, failed={}, timed_out=False)
    with _scratch() as scratch:
        launcher = Launcher(host, scratch, job["memory_mb"])
        _check_cpus(launcher, job["cases"])
        unbuilt = build(host, job["files"], scratch)
        cases = []
        for case in job["cases"]:
            if reason := _lacking(host, case, unbuilt):
                result["skipped"][case["name"]] = reason
            else:
                cases.append(case)
        # In rounds, so that a disturbance or the time limit costs every case a run, rather than one case all of them.
        for case in cases * job["repeats"]:
            if case["name"] in result["failed"]:
                continue
            try:
                figures = _run(launcher, case, scratch, deadline - time.monotonic())
            except EpycError as error:
                result["failed"][case["name"]] = str(error)
                continue
            if figures is None:
                result["timed_out"] = True
                break
            for name, value in figures.items():
                result["samples"].setdefault(name, []).append(value)
    return result


def build(host: Host, files: Mapping[str, str], folder: str) -> dict[str, str]:
    """Write the files and compile the C among them. Gives the reason for each program that could not be built."""
    for name, text in files.items():
        with open(f"{folder}/{name}", "w", encoding="utf-8") as file:
            file.write(text.replace(SCRATCH, folder))
            os.fchmod(file.fileno(), 0o644)
    unbuilt = {}
    for program in (name.removesuffix(".c") for name in files if name.endswith(".c")):
        done = host.query(["gcc", *COMPILE, f"{folder}/{program}.c", "-o", f"{folder}/{program}"], _COMPILE_SECONDS)
        if done is None or done.rc:
            unbuilt[program] = f"gcc could not build it: {done.err.strip()[-300:]}" if done else "gcc is not installed"
    return unbuilt


def read_figure(figure: Figure, ended: Ended) -> float:
    if figure["pattern"] is None:
        return ended.seconds
    matches = re.findall(figure["pattern"], ended.output, re.MULTILINE)
    if not matches:
        raise EpycError(f"nothing matches {figure['pattern']!r} in its output, which ends: {_tail(ended)}")
    # Thousands separators, and Fortran's exponent.
    text = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", matches[-1]).upper().replace("D", "E")
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise EpycError(f"{figure['pattern']!r} matches {matches[-1][:40]!r}, which is not a number")


def _run(launcher: Launcher, case: Case, scratch: str, limit: float) -> dict[str, float] | None:
    """None once the time is up."""
    if limit <= 0:
        return None
    argv = [word.replace(SCRATCH, scratch) for word in case["argv"]]
    env = {name: value.replace(SCRATCH, scratch) for name, value in case["env"].items()}
    with tempfile.TemporaryDirectory(dir=scratch) as own:
        try:
            if case["user"]:
                shutil.chown(own, case["user"])
                argv = ["runuser", "-u", case["user"], "--", *argv]
            ended = launcher.run(argv, case["cpus"], {**env, "TMPDIR": own}, case["directory"] or own, limit)
        except (OSError, LookupError) as error:
            raise EpycError(explain(error)) from None
    if ended.status is None:
        return None
    if ended.status:
        hint = " (killed, perhaps at epyc_benchmark_memory)" if ended.status in _OUT_OF_MEMORY else ""
        raise EpycError(f"it ended with status {ended.status}{hint}: {_tail(ended)}")
    return {figure["name"]: read_figure(figure, ended) for figure in case["figures"]}


def _lacking(host: Host, case: Case, unbuilt: Mapping[str, str]) -> str | None:
    folder, _, program = case["argv"][0].rpartition("/")
    if folder:
        return unbuilt.get(program)
    return None if host.which(program) else f"{program} is not installed"


def _check_cpus(launcher: Launcher, cases: list[Case]) -> None:
    """The kernel silently narrows an affinity to the cpuset, and the figures would then be those of other CPUs."""
    wanted = cpuset.parse([case["cpus"] for case in cases])
    ended = launcher.run(["grep", "Cpus_allowed_list", "/proc/self/status"], cpuset.to_list(wanted), {}, "/", 60)
    found = re.search(r"^Cpus_allowed_list:\s*(\S+)", ended.output, re.MULTILINE)
    if not found or cpuset.parse(found[1]) != wanted:
        raise EpycError(
            f"the benchmark cannot run on CPUs {cpuset.to_list(wanted)} ({_tail(ended)}); "
            "a confined login can leave its cpuset only as root (become: true)"
        )


@contextmanager
def _scratch() -> Iterator[str]:
    usable = (
        folder
        for folder in (tempfile.gettempdir(), "/var/tmp", "/var/lib", os.path.expanduser("~"))
        if os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_NOEXEC
    )
    if (parent := next(usable, None)) is None:
        raise EpycError("every temporary directory is read-only or noexec; set TMPDIR to one that is neither")
    # No dash, which Open MPI 5.0 rejects in the path of a rankfile.
    folder = tempfile.mkdtemp(prefix="epyc_benchmark_", dir=parent)
    try:
        # Commands that run as another user read their scripts and rankfiles here.
        os.chmod(folder, 0o711)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _tail(ended: Ended) -> str:
    return " ".join(ended.output[-400:].split()) or "no output"
