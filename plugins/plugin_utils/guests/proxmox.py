# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest as the options of a Proxmox VM, and the same as `qm set` lines."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from ...module_utils.cpuset import to_list
from ...module_utils.virt import pve_config, qm
from ...module_utils.virt.model import Vm
from ...module_utils.virt.pve_config import CELLS, Changes
from ..rendering import render
from .model import Placement
from .planned import PlannedGuest
from .proxmox_limits import cell_obstacle, node_obstacle
from .topology import GuestTopology


def topology_of(placement: Placement) -> GuestTopology:
    """Proxmox has neither threads nor dies, and its sockets are all of one size."""
    sockets = len(placement.cells) if len({len(cell.vcpus) for cell in placement.cells}) == 1 else 1
    return GuestTopology(sockets, 1, placement.requirement.vcpus // sockets, 1)


def options_of(guest: PlannedGuest, vm: Vm | None) -> Changes:
    """An option that is left out here stays its owner's."""
    placement, requirement, shown = guest.placement, guest.placement.requirement, topology_of(guest.placement)
    own = vm["options"] if vm else {}
    options: Changes = {
        "sockets": str(shown.sockets),
        "cores": str(shown.cores),
        # Deleting it would plug every vCPU into a running VM.
        "vcpus": str(requirement.vcpus) if "vcpus" in own else None,
    }
    if vm and "no_smp_argument" in vm["lacks"]:
        # QEMU merges the owner's -smp with Proxmox's, so these must stay what it was written for.
        options = {key: qm.read(own, key) for key in options}
    options |= {"memory": str(requirement.memory_kb >> 10), "affinity": to_list(placement.cpus), "numa": "1"}
    options |= dict.fromkeys(CELLS)
    for key, cell in zip(CELLS, placement.cells, strict=False):
        options[key] = (
            f"cpus={to_list(cell.vcpus)},hostnodes={cell.memory_node},memory={cell.memory_kb >> 10},policy=bind"
        )
    options |= {"cpu": "host"} if guest.cpu else {}
    options |= {"balloon": "0"} if guest.is_pinned else {}
    if requirement.page_kb is None or node_obstacle(placement):
        return options | {"hugepages": None}
    # Otherwise each start hands the pool's unused pages back to the kernel.
    return options | {"hugepages": str(requirement.page_kb >> 10), "keephugepages": "1"}


def script(guests: Sequence[PlannedGuest], vms: Mapping[int, Vm]) -> str:
    lines = [_line(guest, vms.get(guest.vmid or 0)) for guest in guests]
    return render("guests/proxmox.sh.j2", lines=lines, by_name=any(not guest.vmid for guest in guests))


def _line(guest: PlannedGuest, vm: Vm | None) -> str:
    if obstacle := cell_obstacle(guest.placement):
        return f"# {guest.name} is left out: {obstacle}."
    own = vm["options"] if vm else {}
    options = {key: value for key, value in options_of(guest, vm).items() if value or key in own}
    if "cpu" in options:
        options["cpu"] = pve_config.with_property(own.get("cpu"), "cputype", options["cpu"])
    words, obstacle = shlex.join(qm.arguments(options)), node_obstacle(guest.placement)
    comment = f"# {guest.name} gets no huge pages: {obstacle}.\n" if obstacle else ""
    if guest.vmid:
        return f"{comment}qm set {guest.vmid} {words} # {guest.name}"
    return f'{comment}id=$(vmid {shlex.quote(guest.name)})\nqm set "$id" {words}'
