# SPDX-License-Identifier: GPL-3.0-or-later
"""OpenMP places and thread counts."""

from __future__ import annotations

from ...module_utils.cpuset import runs
from ..planning.layout import cpus_of
from ..planning.places import Place, places
from ..planning.planner import Planner
from .fragments import Fragments, environment


def fragments(planner: Planner) -> Fragments:
    per_l3 = places(planner, "l3")
    presets = {
        "bandwidth": environment(["For memory bandwidth: one thread for each L3."], variables(per_l3, len(per_l3))),
        "compute": environment(["For computing: one thread for each core."], per_core(planner)),
    }
    chosen = presets[planner.settings["openmp"].get("preset", "bandwidth")]
    return {"openmp.env": chosen, **{f"openmp-{name}.env": preset for name, preset in presets.items()}}


def per_core(planner: Planner) -> dict[str, str]:
    per_l3, cores = places(planner, "l3"), places(planner, "core")
    # OpenMP gives every place the same number of threads, which would crowd an L3 with fewer cores than the rest.
    return variables(per_l3 if len(set(map(len, per_l3))) == 1 else cores, len(cores))


def variables(chosen: list[Place], threads: int) -> dict[str, str]:
    return {"OMP_PLACES": ",".join(map(_place, chosen)), "OMP_PROC_BIND": "spread", "OMP_NUM_THREADS": str(threads)}


def _place(place: Place) -> str:
    """As start:length. libgomp answers a range such as 0-7 with a warning, and then binds nothing."""
    intervals = (str(low) if low == high else f"{low}:{high - low + 1}" for low, high in runs(cpus_of(place)))
    return f"{{{','.join(intervals)}}}"
