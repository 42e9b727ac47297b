# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether two sets of runs differ by more than chance."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb

# Strict, since a table has dozens of rows. Five runs a side are the fewest that can reach it.
SIGNIFICANCE = 0.01


def p_value(one: Sequence[float], other: Sequence[float]) -> float:
    """The exact two-sided Mann-Whitney test, which assumes no distribution. A tie counts against a difference."""
    crossings = min(sum(a <= b for a in one for b in other), sum(a >= b for a in one for b in other))
    # The orderings with each number of crossings are the coefficients of a Gaussian binomial, built factor by factor.
    ways = [1] + [0] * crossings
    for step in range(1, len(one) + 1):
        for count in range(crossings, len(other) + step - 1, -1):
            ways[count] -= ways[count - len(other) - step]
        for count in range(step, crossings + 1):
            ways[count] += ways[count - step]
    return min(2 * sum(ways) / comb(len(one) + len(other), len(one)), 1.0)


def can_tell(runs: int, other_runs: int) -> bool:
    """Whether even runs that do not overlap at all would be significant."""
    return 2 / comb(runs + other_runs, runs) < SIGNIFICANCE
