# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `guests`: a subject for each guest, and the files that say the same for other tools."""

from __future__ import annotations

from typing import Any

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item
from ...module_utils.resources.dom0 import Dom0Item
from ...module_utils.resources.domain import DomainItem
from ...module_utils.resources.file import FileItem
from ...module_utils.virt import document, libvirt
from ..guests import base, needs, nova, proxmox, sev, xen
from ..guests.domain import tuning_of
from ..guests.holdings import memo_of, original_of
from ..guests.planned import PlannedGuest
from ..guests.proxmox_limits import vms
from ..planning import items, memos
from ..planning.listed import recorded_names
from ..planning.planner import Planner, RolePlan, Subject, decision
from ..planning.reserved import reservation
from ..settings.setting import Keyword
from ..wording import some
from .guest_details import planned_guests
from .proxmox import items_for_proxmox

_XEN_FOLDER = "/etc/xen/epyc"


@decision
def plan_guests(planner: Planner) -> RolePlan:
    asked, guests = planner.settings["guests"], planned_guests(planner)
    plan: RolePlan = {"dom0": _dom0(planner)}
    if asked is not None:
        plan |= dict.fromkeys(planner.renamed, asked if isinstance(asked, Keyword) else Keyword.ABSENT)
    if isinstance(asked, Keyword):
        planner.decide("guests", asked.value, planner.settings.source("guests"))
        return plan | {memos.guest(name).subject: asked for name in recorded_names(planner)}
    others = [guest for guest in guests if not guest.is_vm]
    try:
        each = _for_xen(planner, others) if planner.is_xen_host else _for_libvirt(planner, others)
    except EpycError as error:
        raise EpycError(f"epyc_guests: {error}") from None
    planned = {guest.name: [item] for guest, item in zip(others, each, strict=True)}
    planned |= items_for_proxmox(planner, [guest for guest in guests if guest.is_vm])
    for guest in guests:
        slot = memos.guest(guest.name)
        memo = memo_of(planner.layout, guest.placement, guest.cpu.model if guest.cpu else None)
        if guest.is_vm and guest.vmid:
            memo["vmid"] = guest.vmid
        if original := original_of(planner, guest.name):
            memo["original"] = original
        plan[slot.subject] = Subject(planned[guest.name], per_layout=True, memo=slot.write(memo))
    return plan


def guests_data(planner: Planner) -> dict[str, Any]:
    """Our keys of the plan."""
    control = xen.dom0(planner)
    nova.warn(planner, reservation(planner).workload - planner.layout.without_node, planned_guests(planner))
    return {
        "guests": [guest.as_data() for guest in planned_guests(planner)],
        "xen": control and {"args": control.args, "dom0_cpus": to_list(control.cpus)},
    }


def guest_files(planner: Planner) -> dict[str, str]:
    guests = planned_guests(planner)
    if planner.is_xen_host:
        is_dom0 = planner.facts["state"]["virt"]["xen"]
        return {f"xen/{guest.name}.cfg": xen.xl_config(guest) for guest in guests if is_dom0}
    usable = reservation(planner).workload - planner.layout.without_node
    return {
        **{f"guests/{guest.name}.xml": base.tuned_xml(guest) for guest in guests},
        **({"proxmox.sh": proxmox.script(guests, vms(planner))} if guests else {}),
        "nova.conf": nova.config(usable, guests, planner.settings["guest_mode"] == "shared"),
    }


def _dom0(planner: Planner) -> Subject | Keyword | None:
    control = xen.dom0(planner)
    if control is None:
        return planner.settings.keyword("xen")
    if not planner.facts["state"]["virt"]["xen_answers"]:
        planner.note("Xen numbers CPUs its own way: run again in dom0 to pin it and to write the guests' settings.")
        return Keyword.UNMANAGED
    pins = Dom0Item(kind="dom0", name="vcpus", cpus=to_list(control.cpus))
    return Subject([pins, *items.boot_unit(planner, "guests")] if control.cpus else [], per_layout=True)


def _for_xen(planner: Planner, guests: list[PlannedGuest]) -> list[Item]:
    if not planner.facts["state"]["virt"]["xen"]:
        return [items.inapplicable(guest.name, "Xen is not running yet") for guest in guests]
    if guests and xen.dom0(planner) is None:
        planner.note("Set epyc_xen, or dom0 runs on the guests' cores and must balloon to give them memory.")
    return [
        FileItem(kind="file", name=f"{_XEN_FOLDER}/{guest.name}.cfg", content=xen.xl_config(guest), mode=0o644, then=[])
        for guest in guests
    ]


def _for_libvirt(planner: Planner, guests: list[PlannedGuest]) -> list[Item]:
    virt = planner.facts["state"]["virt"]
    bases = {guest.name: base.untuned(guest) for guest in guests if guest.base_xml}
    lacks = {name: libvirt.lacks(root) for name, root in bases.items()}
    lacks |= {domain["name"]: domain["lacks"] for domain in virt["defined"]}
    base.refuse_sharing(bases)
    if virt["libvirt"] and (missing := [guest.name for guest in guests if guest.name not in lacks]):
        planner.note(f"No domain is defined for {some(missing)}: define it and run again, or set epyc_guest_base_xml.")
    for guest in guests:
        needs.require(guest.name, needs.of_domain(guest), lacks.get(guest.name, []))
    return [
        DomainItem(
            kind="domain",
            name=guest.name,
            tuning=tuning_of(guest),
            base=document.show(bases[guest.name]) if guest.name in bases else None,
            waits=sev.reason_to_wait(planner, guest.encryption.level) if guest.encryption else "",
        )
        for guest in guests
    ]
