# SPDX-License-Identifier: GPL-3.0-or-later
"""Memory sizes. They are binary: `1G` is 1 GiB."""

from __future__ import annotations

KB_PER = {"K": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}


def show(kb: int) -> str:
    """The largest unit that is exact, as the kernel's command line takes it: `2M`, `1G`."""
    unit = next(unit for unit in "TGMK" if kb % KB_PER[unit] == 0) if kb else "M"
    return f"{kb // KB_PER[unit]}{unit}"


def about(kb: int) -> str:
    """Rounded down to a figure that people read and could type."""
    step = KB_PER["G"] if kb >= 16 * KB_PER["G"] else KB_PER["M"]
    return show(kb // step * step)
