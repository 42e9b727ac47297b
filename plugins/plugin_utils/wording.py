# SPDX-License-Identifier: GPL-3.0-or-later
"""Numbers, lists and failures as plans, refusals and the report word them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime, timezone


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[object], most: int = 4) -> str:
    words = list(map(str, names))
    return ", ".join(words) if len(words) <= most else f"{', '.join(words[:most])} and {len(words) - most} more"


def memory(mb: int) -> str:
    gb = mb / 1024
    return f"{mb} MiB" if gb < 1 else f"{gb:.2g} GiB" if gb < 10 else f"{gb:,.0f} GiB"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def why_failed(result: Mapping[str, object]) -> str:
    """A module that could not start, as under a refusing sudo, leaves the cause in its output."""
    said = (str(result.get(name) or "").strip() for name in ("msg", "module_stderr", "module_stdout"))
    return " ".join(filter(None, said))[:1000] or "the host could not be read"


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
