# SPDX-License-Identifier: GPL-3.0-or-later
"""The plan as Nova's CPU sets. Nova places its instances itself, and leaves the CPUs of neither set to the host."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.cpuset import CpuSet, to_list
from ..rendering import render
from .planned import PlannedGuest


def config(workload: CpuSet, guests: Sequence[PlannedGuest], is_shared: bool) -> str:
    """The pinned guests' cores are dedicated and the rest shared. With no guests, the mode decides for all."""
    dedicated = frozenset().union(*(guest.placement.cpus for guest in guests)) or workload
    dedicated = frozenset() if is_shared else dedicated
    return render("guests/nova.conf.j2", dedicated=to_list(dedicated), shared=to_list(workload - dedicated))
