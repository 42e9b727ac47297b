# SPDX-License-Identifier: GPL-3.0-or-later
"""What the controller asks a host to measure, and what comes back."""

from __future__ import annotations

from typing import TypedDict

# Stands for the scratch directory in a case's `argv` and `env`, and in the job's files.
SCRATCH = "@SCRATCH@"


class Figure(TypedDict):
    name: str
    unit: str
    higher_is_better: bool
    # Its one group is the figure, and the last match counts. Without a pattern, the figure is the run's seconds.
    pattern: str | None


class Case(TypedDict):
    """One program under one placement."""

    name: str
    argv: list[str]
    env: dict[str, str]
    cpus: str
    # None for a fresh one, which is removed after the run.
    directory: str | None
    user: str | None
    figures: list[Figure]
    # What must be equal for two measurements to be alike, in words.
    setup: str


class Job(TypedDict):
    cases: list[Case]
    # Written to the scratch directory, by name. Each NAME.c is compiled to NAME.
    files: dict[str, str]
    repeats: int
    time_limit: int
    memory_mb: int | None


class Measured(TypedDict):
    # By figure.
    samples: dict[str, list[float]]
    # Why, by case.
    skipped: dict[str, str]
    failed: dict[str, str]
    timed_out: bool


class Drive(TypedDict):
    name: str
    path: str
    node: int | None
