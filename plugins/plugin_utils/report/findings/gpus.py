# SPDX-License-Identifier: GPL-3.0-or-later
"""What lies between a GPU and its NIC. Guests' GPUs need the IOMMU and its redirects, so they are left out."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.topology import acs
from ...planning.pairs import job_gpus, nearest_nics
from ...wording import some
from ...workloads.gpus import bridged_pairs
from .model import AuditedHost, Finding


def translating_iommu(host: AuditedHost) -> Iterator[Finding]:
    gpus = [gpu["address"] for gpu in job_gpus(host.planner) if (gpu["iommu_mode"] or "").startswith("DMA")]
    is_chosen = host.planner.settings.get("iommu") or host.facts["state"]["virt"]["sev"].get("sev_snp")
    if gpus and not is_chosen and "iommu=pt" not in host.plan["kernel_args"]:
        yield Finding(
            "translating_iommu",
            "medium",
            "The IOMMU translates for GPUs",
            f"it does so for {some(gpus)}",
            "Transfers between cards are slower, and AMD's RCCL warns that jobs may hang.",
            "`epyc_iommu: passthrough` ends it, but then any card or its firmware can write to all memory, and SEV-SNP "
            "is off. `epyc_iommu: translated` declares that you want the protection.",
        )


def acs_redirects(host: AuditedHost) -> Iterator[Finding]:
    on = set(host.readings["redirecting"])
    slowed = [
        f"{gpu['address']} and {nic['address']}"
        for gpu, nic in bridged_pairs(host.planner)
        if on.intersection(acs.between(gpu["bridges"], nic["bridges"]))
    ]
    if slowed and host.planner.settings.get("acs_redirect") is None:
        yield Finding(
            "acs_redirects",
            "medium",
            "ACS redirects between GPUs and their NICs",
            f"between {some(slowed)}",
            "Their traffic goes up to the processor and back, which can slow or hang GPUDirect RDMA.",
            "`epyc_acs_redirect: false` ends it, but then the two cards can write to each other unchecked, and "
            "neither may go to a guest. `epyc_acs_redirect: true` declares that you want the protection.",
        )


def without_nic(host: AuditedHost) -> Iterator[Finding]:
    has_nics = any(device["kind"] in ("nic", "infiniband") for device in host.facts["devices"])
    alone = [gpu["address"] for gpu in job_gpus(host.planner) if not nearest_nics(host.planner, gpu)]
    if alone and has_nics:
        yield Finding(
            "gpu_without_nic",
            "low",
            "GPUs with no near NIC",
            f"no adapter shares a bridge or a node with {some(alone)}",
            "Jobs across hosts send that GPU's traffic through another node. On Naples, Dell measured 6.8 GB/s over "
            "InfiniBand from the far socket, and 12.3 from the adapter's.",
            "No setting helps: fit an adapter beside it, or keep it for jobs on one host.",
        )
