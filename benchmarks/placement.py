# SPDX-License-Identifier: GPL-3.0-or-later
"""Places 300 guests on 640 CPUs, and refuses others: `PYTHONPATH=.cache python -m benchmarks.placement`.

It fails if the median of any case reaches a second. It counts CPU time, which other work on the machine disturbs least.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.model import (
    ExistingPlacement,
    HostCapacity,
    Requirement,
)
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.placement import place
from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.host_map import GENERAL
from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.layout import Layout
from tools.simulator import Machine
from tools.simulator.layout import lay_out

GOAL_SECONDS = 1.0
GIB = 1 << 20
# 320 cores, all of which these need.
SIZES = [2] * 200 + [1] * 90 + [4] * 5 + [8] * 5


def cases(l3_as_numa: bool) -> dict[str, Callable[[], object]]:
    machine = Machine(generation="turin_dense", sockets=2, ccxs=10, cores_per_ccx=16, l3_as_numa=l3_as_numa)
    layout = Layout(lay_out(machine))
    capacity = HostCapacity(
        layout, layout.cpus, {(GENERAL, node): 2000 * GIB // len(layout.nodes) for node in layout.nodes}
    )
    requirements = [Requirement(f"guest-{number}", vcpus, vcpus * 2 * GIB, GIB) for number, vcpus in enumerate(SIZES)]
    earlier = {
        one.requirement.name: [ExistingPlacement(one.cpus, {cell.node: cell.memory_kb for cell in one.cells})]
        for one in place(capacity, requirements)
    }

    one_pool = replace(capacity, room={(GIB, 0): 16 * GIB})
    # By their totals these would fit, but no CCX holds two of them.
    unlike = [Requirement(f"guest-{number}", 18 + number % 4 * 2, GIB, GIB) for number in range(len(layout.ccxs) + 1)]
    return {
        "empty host": lambda: place(capacity, requirements),
        "from the record": lambda: place(capacity, requirements, earlier),
        "refusing one more": lambda: refuse(capacity, [*requirements, Requirement("one-too-many", 2, GIB, GIB)]),
        "refusing 20G of a pool of 16G": lambda: refuse(one_pool, [Requirement("large", 8, 20 * GIB, GIB, GIB)]),
        "refusing after a whole search": lambda: refuse(capacity, unlike),
    }


def refuse(capacity: HostCapacity, requirements: list[Requirement]) -> str:
    try:
        place(capacity, requirements)
    except EpycError as error:
        return str(error)
    raise AssertionError("guests were placed that cannot fit")


def seconds(case: Callable[[], object]) -> float:
    start = time.process_time()
    case()
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds, worst = parser.parse_args().rounds, 0.0
    for nodes, l3_as_numa in ((2, False), (20, True)):
        for name, case in cases(l3_as_numa).items():
            taken = median(seconds(case) for _ in range(rounds))
            print(f"640 CPUs, {nodes:2} nodes, {name:29} {taken * 1000:6.0f} ms")
            worst = max(worst, taken)
    return int(worst >= GOAL_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
