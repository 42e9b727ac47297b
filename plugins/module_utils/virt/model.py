# SPDX-License-Identifier: GPL-3.0-or-later
"""The shape of `ansible_facts.epyc.state.virt`."""

from __future__ import annotations

from typing import TypedDict


class Memory(TypedDict):
    kb: int
    nodes: str  # the host nodes that it is bound to; empty for any
    page_kb: int | None  # None on ordinary memory


class _OnProxmox(TypedDict, total=False):
    vmid: int  # only of a VM
    container: bool  # it takes CPUs and memory, but is no guest to tune


class Size(TypedDict):
    vcpus: int
    kb: int


class _OnLibvirt(TypedDict, total=False):
    starts_with: Size  # only where that is less than its size: some vCPUs are unplugged, or a balloon holds memory


class _Chosen(TypedDict, total=False):
    cpu_model: str  # where its owner has named one
    devices: list[str]  # the host's PCI addresses of those that are passed through


class Domain(_OnProxmox, _OnLibvirt, _Chosen):
    """What a guest of libvirt, Proxmox or Xen takes of the host."""

    name: str
    vcpus: int
    cpus: str  # where its vCPUs may run; empty for anywhere
    helper_cpus: str  # the same for its emulator and I/O threads
    memory: list[Memory]
    lacks: list[str]  # what tuning may need of it, such as q35, and only its owner can give it


class Vm(TypedDict):
    """A VM of Proxmox, as it is at its next start."""

    vmid: int
    name: str  # which other VMs may have too
    node: str | None  # the cluster's node that has it, unless that is this host
    template: bool
    vcpus: int
    memory_kb: int
    options: dict[str, str]  # those that bear on tuning
    lacks: list[str]


class Proxmox(TypedDict):
    mounted: bool  # whether /etc/pve is
    vms: list[Vm]  # of the whole cluster
    containers: list[int]


class Capabilities(TypedDict):
    """From libvirt's domain capabilities, for KVM and q35."""

    max_vcpus: int | None
    cpu_models: list[str]  # the EPYC models that are usable
    sev: bool
    cbitpos: int | None
    reduced_phys_bits: int | None
    max_sev_guests: int | None
    max_es_guests: int | None
    launch_security: list[str] | None  # None before libvirt 10.5


class Virt(TypedDict):
    libvirt: bool  # its QEMU driver is installed
    proxmox: Proxmox | None
    defined: list[Domain]
    running: list[Domain]  # and those that libvirt has saved, as they will resume
    unreadable: list[str]  # why some domains may be missing from those
    capabilities: Capabilities | None
    # By sev, sev_es and sev_snp: whether KVM has it in force. A key is missing where kvm_amd does not know it.
    sev: dict[str, bool]
    xen: bool  # this is dom0
    xen_answers: bool  # and the layout is the machine's, from Xen
    xen_types: dict[str, str]  # pv, pvh or hvm, by the names of the guests that /etc/xen has files for
