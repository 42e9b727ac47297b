# SPDX-License-Identifier: GPL-3.0-or-later
"""What Proxmox cannot do. It is known before the pools are sized, so that none is made for a VM that cannot use it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...module_utils import sizes
from ...module_utils.errors import EpycError
from ...module_utils.virt.model import Vm
from ...module_utils.virt.pve_config import MAX_CELLS, properties
from ..planning.listed import domains, listed_guests, listed_names
from ..planning.planner import Planner, decision
from ..settings.generated.values import GuestSpec
from ..wording import some
from . import needs
from .model import Placement
from .sev import level_of

_LAST_NODE_WITH_PAGES = 9
_SEV_TYPES = {"sev": "std", "sev-es": "es", "sev-snp": "snp"}


@decision
def vms(planner: Planner) -> dict[int, Vm]:
    proxmox = planner.facts["state"]["virt"].get("proxmox")
    return {vm["vmid"]: vm for vm in proxmox["vms"]} if proxmox else {}


def vmid_of(planner: Planner, spec: GuestSpec) -> int | None:
    domain = domains(planner).of(spec)
    return spec.get("vmid") or (domain.get("vmid") if domain else None)


def is_vm(planner: Planner, spec: GuestSpec) -> bool:
    """Whether Proxmox runs this guest. Beside libvirt, it runs only those that have an id."""
    virt = planner.facts["state"]["virt"]
    return bool(virt.get("proxmox")) and (not virt["libvirt"] or vmid_of(planner, spec) is not None)


def cell_obstacle(placement: Placement) -> str:
    fits = len(placement.cells) <= MAX_CELLS and all(cell.vcpus for cell in placement.cells)
    return "" if fits else f"Proxmox takes at most {MAX_CELLS} cells, each with vCPUs"


def node_obstacle(placement: Placement) -> str:
    node = placement.memory_nodes[-1]
    is_past = node > _LAST_NODE_WITH_PAGES
    return f"with huge pages Proxmox accepts only a one-digit hostnodes, and it is on node {node}" if is_past else ""


def within_limits(planner: Planner, placements: Sequence[Placement]) -> list[Placement]:
    """Refuses VMs that cannot be tuned, and takes the pages from those that cannot have them."""
    return [
        _within_limits(planner, spec, placement) if is_vm(planner, spec) else placement
        for spec, placement in zip(listed_guests(planner), placements, strict=True)
    ]


def note_who_frees(planner: Planner, pool_sizes: Collection[int]) -> None:
    """At such a VM's start, Proxmox sets the pool to the count on the command line, and reads counts by node as 0."""
    for size in pool_sizes if vms(planner) else ():
        listed = listed_names(planner)
        freeing = [
            domain["vmid"]
            for domain in planner.facts["state"]["virt"]["defined"]
            if domain.get("vmid") in vms(planner) and domain["name"] not in listed
            if any(part["page_kb"] == size for part in domain["memory"])
            if vms(planner)[domain["vmid"]]["options"].get("keephugepages") != "1"
        ]
        if freeing:
            planner.note(
                f"Proxmox frees every unused page of {sizes.show(size)} when it starts a VM that lacks keephugepages: "
                f"{some(freeing)}. List those in epyc_guests, or run `qm set {freeing[0]} --keephugepages 1` for each."
            )


def _within_limits(planner: Planner, spec: GuestSpec, placement: Placement) -> Placement:
    name, requirement, vm = spec["name"], placement.requirement, vms(planner).get(vmid_of(planner, spec) or 0)
    if obstacle := cell_obstacle(placement):
        raise EpycError(
            f"{name} needs {len(placement.cells)} nodes for its {requirement.vcpus} vCPUs and "
            f"{sizes.show(requirement.memory_kb)}, and {obstacle}"
        )
    if vm:
        _require(spec, vm)
    obstacle = node_obstacle(placement)
    if vm and _sev_type(vm) == "snp":
        obstacle = "SEV-SNP's private memory cannot come from huge pages"
    if not obstacle or not requirement.page_kb:
        return placement
    # It was placed within a pool that is set aside, so the ordinary memory there may be too little.
    if spec.get("hugepages", "auto") != "auto" or requirement.pool:
        raise EpycError(f"{name} cannot use huge pages: {obstacle}; give it `hugepages: none`")
    planner.note(f"{name} gets no huge pages: {obstacle}.")
    return replace(placement, requirement=replace(requirement, page_kb=None))


def _require(spec: GuestSpec, vm: Vm) -> None:
    name, vmid = spec["name"], vm["vmid"]
    if "fixed_memory" in vm["lacks"]:
        raise EpycError(
            f"{name}: Proxmox cannot bind the memory of a VM with memory hotplug; take `memory` out of the option "
            f"hotplug of VM {vmid}, and restart it if it runs"
        )
    resized = {"no_smp_argument": "changing its vCPUs"} if spec["vcpus"] != vm["vcpus"] else {}
    needs.require(name, needs.OF_EVERY_GUEST | resized, vm["lacks"], f"option args (VM {vmid})")
    if (level := level_of(spec)) and _sev_type(vm) != _SEV_TYPES[level]:
        raise EpycError(
            f"{name} asks for {level}, with which Proxmox changes its firmware; "
            f"run `qm set {vmid} --amd-sev type={_SEV_TYPES[level]}` yourself: "
            "its operating system may not boot afterwards"
        )


def _sev_type(vm: Vm) -> str | None:
    return properties(vm["options"].get("amd-sev"), "type").get("type")
