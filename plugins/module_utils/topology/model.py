# SPDX-License-Identifier: GPL-3.0-or-later
"""The shape of a host's layout, as it travels in `ansible_facts.epyc`.

CPU sets are kernel list strings of online CPUs. None means that the host does not tell.
"""

from __future__ import annotations

from typing import Literal, TypedDict

DeviceKind = Literal["nic", "infiniband", "nvme", "gpu"]
CcdSource = Literal["kernel", "inferred"]


class CpuInfo(TypedDict):
    vendor: str | None
    model_name: str | None
    family: int | None
    model: int | None
    stepping: int | None
    is_epyc: bool | None
    codename: str | None
    zen: str | None  # "1" to "6"; "4c" and "5c" for dense cores
    march: str | None
    page_1g: bool | None


class Socket(TypedDict):
    id: int
    cpus: str


class HugePages(TypedDict):
    size_kb: int
    total: int
    free: int


class Node(TypedDict):
    id: int  # the kernel's, so there may be gaps
    cpus: str  # empty on a node that has only memory
    socket: int | None  # None without CPUs, or with CPUs of several sockets
    memory_mb: int | None  # 0 on a node that has only CPUs
    free_mb: int | None
    reclaimable_mb: int | None  # clean page cache and reclaimable slab
    distances: list[int] | None  # in the order of Topology["nodes"]
    hugepages: list[HugePages]  # smallest size first


class Ccx(TypedDict):
    """Whole cores that share an L3, a node and a socket."""

    id: int  # dense, by lowest CPU: the index into Topology["ccxs"]
    cpus: str
    node: int | None  # None where no online node lists its CPUs
    socket: int
    ccd: int | None  # dense over the host, by lowest CPU
    l3_kb: int | None


class Core(TypedDict):
    cpus: str
    ccx: int


class PciFunction(TypedDict):
    address: str
    names: list[str]
    driver: str | None
    node: int | None
    irqs: list[int]


class Device(PciFunction):
    kind: DeviceKind
    vendor: str | None  # its PCI id, as in 0x1002
    bridges: list[str]  # from the top: its root bus, as in 0000:20, then the address of each bridge above it
    local_cpus: str | None  # those that the firmware puts beside it, which it may do without naming a node
    iommu_group: int | None
    iommu_mode: str | None  # identity, DMA or DMA-FQ, from Linux 5.11
    rdma: list[str]  # its ports, as in mlx5_0:1
    is_vf: bool  # an SR-IOV function
    file: str | None  # a GPU's, under /dev


class Topology(TypedDict):
    cpu: CpuInfo
    kernel: str | None
    cpus: str
    offline_cpus: str
    threads_per_core: int
    virtual: bool | None
    nps: int | None
    l3_as_numa: bool | None
    ccd_source: CcdSource | None
    sockets: list[Socket]  # by id
    nodes: list[Node]  # by id
    ccxs: list[Ccx]
    cores: list[Core]  # by lowest CPU
    devices: list[Device]  # by address
    notes: list[str]
