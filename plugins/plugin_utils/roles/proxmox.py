# SPDX-License-Identifier: GPL-3.0-or-later
"""The items of a guest that Proxmox runs: its options, and the pins of its threads.

The pins come from a unit that the VM's scope starts. A hookscript would take the place of the owner's own, and would
keep the VM from starting on any node that lacks the script.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.cpuset import to_list
from ...module_utils.record.model import Item
from ...module_utils.resources.vcpu_pins import VcpuPinsItem
from ...module_utils.resources.vm import VmItem
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR
from ..guests.planned import PlannedGuest
from ..guests.proxmox import options_of
from ..guests.proxmox_limits import vms
from ..planning import items
from ..planning.planner import Planner
from ..wording import some


def items_for_proxmox(planner: Planner, guests: Sequence[PlannedGuest]) -> dict[str, list[Item]]:
    """By the guests' names."""
    known = {guest.name: vms(planner).get(guest.vmid or 0) for guest in guests}
    if missing := [name for name, vm in known.items() if vm is None]:
        planner.note(f"Proxmox has no VM for {some(missing)}: create it and run again, or give its vmid.")
    if hooked := [g.name for g in guests if g.vcpu_cpus and (vm := known[g.name]) and "hookscript" in vm["options"]]:
        planner.note(f"These VMs keep their hookscripts, which must not pin threads too: {some(hooked)}.")
    if any(guest.is_pinned for guest in guests):
        planner.note("Proxmox shows a VM neither which of its vCPUs are siblings, nor which share an L3.")
    return {guest.name: _items(planner, guest) for guest in guests}


def _items(planner: Planner, guest: PlannedGuest) -> list[Item]:
    if guest.vmid is None:
        return [items.inapplicable(guest.name, "Proxmox has no VM of this name; its place is kept for it")]
    options = options_of(guest, vms(planner).get(guest.vmid))
    vm = VmItem(kind="vm", name=str(guest.vmid), guest=guest.name, options=options)
    affinity = to_list(guest.placement.cpus)
    if not guest.vcpu_cpus and guest.helper_cpus == guest.placement.cpus:
        return [vm]
    pins = VcpuPinsItem(
        kind="vcpu_pins",
        name=str(guest.vmid),
        guest=guest.name,
        affinity=affinity,
        vcpus=guest.vcpu_cpus or [affinity] * guest.placement.requirement.vcpus,
        helpers=to_list(guest.helper_cpus),
    )
    command, service = items.program_command(planner), f"epyc-pin@{guest.vmid}.service"
    return [
        items.program(),
        items.file(f"{UNIT_DIR}/epyc-pin@.service", "guests/epyc-pin@.service.j2", [DAEMON_RELOAD], command=command),
        items.file(
            f"{UNIT_DIR}/{guest.vmid}.scope.d/50-epyc.conf", "guests/vm-scope.conf.j2", [DAEMON_RELOAD], service=service
        ),
        vm,
        pins,
    ]
