# SPDX-License-Identifier: GPL-3.0-or-later
"""A file for other software, before it is rendered."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

FOLDER = "/etc/epyc"


class Fragment(NamedTuple):
    template: str
    values: dict[str, Any]
    mode: int = 0o644


# By file name.
Fragments = dict[str, Fragment]


def environment(comments: list[str], variables: Mapping[str, object]) -> Fragment:
    """Assignments that a shell and systemd's EnvironmentFile= read alike. With no variables, only the comments."""
    words = {name: _quoted(str(value)) for name, value in variables.items()}
    return Fragment("workloads/env.j2", {"comments": comments, "variables": words})


def remark(text: str) -> Fragment:
    """In place of a file that cannot be made for this host."""
    return environment([text], {})


def _quoted(value: str) -> str:
    # Container engines take quotes literally, and an assignment undergoes no brace expansion.
    return value if re.fullmatch(r"[0-9:,{}]+", value) else shlex.quote(value)
