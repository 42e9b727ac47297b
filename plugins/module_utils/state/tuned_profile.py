# SPDX-License-Identifier: GPL-3.0-or-later
"""What tuned's chosen profiles set, with those that they include."""

from __future__ import annotations

import re

from ..host import Host
from .neighbours import TUNED_DIR

_FOLDERS = (f"{TUNED_DIR}/profiles", TUNED_DIR, "/usr/lib/tuned/profiles", "/usr/lib/tuned")
# By section and key: the value, and the file that gives it.
Values = dict[tuple[str, str], tuple[str, str]]


def read(host: Host) -> Values:
    return _merged(host, (host.value(f"{TUNED_DIR}/active_profile") or "").split(), set())


def _merged(host: Host, names: list[str], seen: set[str]) -> Values:
    """A later profile overrides an earlier one. One that includes its own name gets the next folder's."""
    values: Values = {}
    for name in names:
        paths = (f"{folder}/{name}/tuned.conf" for folder in _FOLDERS)
        if path := next((path for path in paths if path not in seen and host.exists(path)), None):
            seen.add(path)
            own = _parse(path, host.value(path) or "")
            included = re.findall(r"[^\s,;]+", own.get(("main", "include"), ("", ""))[0])
            values |= {**_merged(host, [name.lstrip("-") for name in included], seen), **own}
    return values


def _parse(path: str, text: str) -> Values:
    values: Values = {}
    section = ""
    for line in (line.partition("#")[0].strip() for line in text.splitlines()):
        key, equals, value = line.partition("=")
        if line.startswith("["):
            section = line.strip("[]")
        elif equals:
            values[section, key.strip()] = (value.strip(), path)
    return values
