# SPDX-License-Identifier: GPL-3.0-or-later
"""The plan as `qm set` lines. Proxmox confines a guest's whole process, and shows it neither threads nor dies."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...module_utils.cpuset import to_list
from ..rendering import render
from .planned import PlannedGuest

_MAX_CELLS = 8


def script(guests: Sequence[PlannedGuest]) -> str:
    return render("guests/proxmox.sh.j2", lines=list(map(_line, guests)), by_name=any(not g.vmid for g in guests))


def _line(guest: PlannedGuest) -> str:
    placement, requirement = guest.placement, guest.placement.requirement
    per_cell = {len(cell.vcpus) for cell in placement.cells}
    if len(placement.cells) > _MAX_CELLS or 0 in per_cell:
        return f"# {guest.name} is left out: Proxmox takes at most {_MAX_CELLS} cells, each with vCPUs."
    sockets = len(placement.cells) if len(per_cell) == 1 else 1
    options: dict[str, object] = {
        "sockets": sockets,
        "cores": requirement.vcpus // sockets,
        "memory": requirement.memory_kb >> 10,
        "affinity": to_list(placement.cpus),
        "numa": 1,
    }
    for index, cell in enumerate(placement.cells):
        options[f"numa{index}"] = (
            f"cpus={to_list(cell.vcpus)},hostnodes={cell.memory_node},memory={cell.memory_kb >> 10},policy=bind"
        )
    options |= {"cpu": "host"} if guest.cpu else {}
    options |= {"balloon": 0} if guest.is_pinned else {}
    # Proxmox would otherwise give the pool's pages back to the kernel whenever the guest stops.
    options |= {"hugepages": requirement.page_kb >> 10, "keephugepages": 1} if requirement.page_kb else {}
    words = " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in options.items())
    if guest.vmid:
        return f"qm set {guest.vmid} {words} # {guest.name}"
    return f'id=$(vmid {shlex.quote(guest.name)})\nqm set "$id" {words}'
