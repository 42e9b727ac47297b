# SPDX-License-Identifier: GPL-3.0-or-later
"""The best -march that the installed GCC accepts."""

from __future__ import annotations

from ..planning.planner import Planner
from .fragments import Fragments, environment

# By Zen generation, for a GCC that cannot be asked. Distributions backport, so its own answer comes first.
_LEAST_GCC = {1: [6, 0], 2: [9, 0], 3: [10, 3], 4: [12, 3], 5: [14, 1], 6: [16, 0]}


def fragments(planner: Planner) -> Fragments:
    march, reason = _choose(planner)
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS"), f"-O2 -march={march}")
    return {"compiler.env": environment([reason], {"EPYC_MARCH": march, **flags})}


def _choose(planner: Planner) -> tuple[str, str]:
    own, software = planner.facts["cpu"]["march"], planner.facts["state"]["software"]
    if own is None:
        return "native", "This is no known Zen processor, so compile on the host itself."
    if planner.facts["virtual"]:
        return "native", f"A guest may lack some instructions of {own}, so compile on the host itself."
    zen, gcc = int(own.removeprefix("znver")), software["gcc"]
    least = f"{own} needs GCC {'.'.join(map(str, _LEAST_GCC[zen]))}"
    if gcc is None:
        return own, f"No GCC was found here; {least}."
    accepted = software["gcc_marches"] or [f"znver{number}" for number, first in _LEAST_GCC.items() if gcc >= first]
    best = next((march for number in range(zen, 0, -1) if (march := f"znver{number}") in accepted), "native")
    installed = f"GCC {gcc[0]}"
    return best, f"{installed} knows this processor." if best == own else f"The best that {installed} has; {least}."
