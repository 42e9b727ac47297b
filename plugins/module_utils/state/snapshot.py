# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that is read from a host before planning, in one trip."""

from __future__ import annotations

from typing import cast

from ..host import Host
from ..irq.irqbalance import is_oneshot
from ..topology.facts import read_topology
from .affinity import read_affinity
from .applied import read_summary
from .earlier import read_earlier
from .model import Facts, State
from .neighbours import read_neighbours
from .power import read_power
from .software import read_software
from .system import read_system
from .virt import read_virt
from .work import read_work


def read_facts(host: Host) -> Facts:
    return cast(Facts, {**read_topology(host), "state": read_state(host)})


def read_state(host: Host) -> State:
    summary, work = read_summary(host), read_work(host)
    return State(
        applied=summary["applied"],
        pending=summary["pending"],
        restarts=summary["restarts"],
        trial=summary["trial"],
        boot_id=host.boot_id(),
        system=read_system(host),
        power=read_power(host),
        software=read_software(host),
        work=work,
        virt=read_virt(host),
        affinity=read_affinity(host, work),
        neighbours=read_neighbours(host),
        earlier=read_earlier(host),
        irqbalance_oneshot=is_oneshot(host),
    )
