# SPDX-License-Identifier: GPL-3.0-or-later
"""Each GPU with its cores and its NICs, and the ACS redirects between those."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...module_utils.errors import EpycError
from ...module_utils.resources.acs import AcsItem
from ...module_utils.topology import acs
from ...module_utils.topology.model import Device
from ..allocation import host_map
from ..planning import items
from ..planning.devices import node_of
from ..planning.pairs import AMD, INTEL, NVIDIA, driven_gpus, job_gpus, nearest_nics, passed_through, shares
from ..planning.places import Place, cpu_list, workload_cores
from ..planning.planner import Planner, Subject, decision
from ..wording import count, some

# The variable that each vendor's runtime goes by.
SELECTORS = {AMD: "ROCR_VISIBLE_DEVICES", NVIDIA: "CUDA_VISIBLE_DEVICES", INTEL: "ZE_AFFINITY_MASK"}


class Pair(NamedTuple):
    gpu: Device
    cores: Place
    nics: list[Device]


@decision
def pairs(planner: Planner) -> list[Pair]:
    """In the runtime's order. The cores are those that no guest or device has for itself."""
    if not (gpus := job_gpus(planner)):
        return []
    taken = host_map(planner).of("guest", "domain", "device").where(lambda one: not one.shared)
    cores = shares(planner, gpus, taken.free(workload_cores(planner)))
    without = [address for address, own in cores.items() if not own]
    if without and "launcher" in (planner.settings.get("workloads") or []):
        raise EpycError(
            f"epyc_workloads: the launcher needs a core for each GPU, and the node of {some(without)} has more GPUs "
            "than free workload cores; reserve fewer, or place fewer guests there"
        )
    if lent := [gpu["address"] for gpu in driven_gpus(planner) if gpu not in gpus]:
        planner.note(
            f"Warning: the host's driver has {some(lent)} while its guest is off, so the other GPUs' numbers shift "
            "when that starts. Only epyc-launch follows that; bind a guest's GPU to vfio-pci at boot."
        )
    return [Pair(gpu, cores[gpu["address"]], nearest_nics(planner, gpu)) for gpu in gpus]


def rdma_ports(planner: Planner, gpu: Device) -> list[str]:
    nics = (nic for nic in nearest_nics(planner, gpu) if nic["address"] not in passed_through(planner))
    return [port for nic in nics for port in nic["rdma"]]


def gpus_data(planner: Planner) -> list[dict[str, Any]]:
    """The plan's `gpus`. One that is not for jobs has no index and no CPUs."""
    for_jobs = {pair.gpu["address"]: (driven_gpus(planner).index(pair.gpu), pair.cores) for pair in pairs(planner)}
    return [
        {
            "address": gpu["address"],
            "index": index,
            "node": node_of(planner, gpu),
            "cpus": cpu_list(cores),
            "nics": [nic["address"] for nic in nearest_nics(planner, gpu)],
        }
        for gpu in planner.facts["devices"]
        if gpu["kind"] == "gpu"
        for index, cores in [for_jobs.get(gpu["address"], (None, []))]
    ]


def bridged_pairs(planner: Planner) -> list[tuple[Device, Device]]:
    """Each GPU for jobs with each NIC that lies under one root bus with it."""
    near = ((gpu, nic) for gpu in job_gpus(planner) for nic in nearest_nics(planner, gpu))
    return [(gpu, nic) for gpu, nic in near if set(gpu["bridges"]) & set(nic["bridges"])]


def redirects(planner: Planner, are_on: bool) -> Subject:
    both = bridged_pairs(planner)
    if not both:
        return Subject([items.inapplicable("acs_redirect", "no GPU shares a bridge with a NIC")])
    if not are_on:
        _refuse_unsafe(planner, both)
        planner.note(
            f"Without ACS redirects, the cards of {count(len(both), 'pair')} can write to each other unchecked."
        )
    addresses = [[gpu["address"], nic["address"]] for gpu, nic in both]
    item = AcsItem(kind="acs", name="redirects", pairs=addresses, redirect=are_on)
    return Subject([item, *items.boot_unit(planner, "workloads", "sysinit.target")])


def _refuse_unsafe(planner: Planner, both: list[tuple[Device, Device]]) -> None:
    bridges = {bridge for gpu, nic in both for bridge in acs.between(gpu["bridges"], nic["bridges"])}
    lent = passed_through(planner).union(planner.settings.get("vfio") or [])
    for device in planner.facts["devices"]:
        if device["address"] in lent and bridges.intersection(device["bridges"]):
            raise EpycError(
                f"epyc_acs_redirect: {device['address']} is a guest's, and only the redirects keep that guest from "
                "the cards beside it; set this to true and run site, before that guest starts"
            )
    translates = any((device["iommu_mode"] or "").startswith("DMA") for pair in both for device in pair)
    if translates and planner.settings.get("iommu") != "passthrough":
        raise EpycError(
            "epyc_acs_redirect: the IOMMU translates for these cards, and without redirects a switch would take their "
            "addresses for real ones; set epyc_iommu: passthrough too"
        )
