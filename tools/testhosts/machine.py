# SPDX-License-Identifier: GPL-3.0-or-later
"""The hardware that QEMU shows a guest."""

from __future__ import annotations

from dataclasses import dataclass

# Emulated vector and string instructions are slower than the plain ones that glibc and the kernel fall back on.
_SLOW = "-avx,-avx2,-fma,-erms"


@dataclass(frozen=True)
class Machine:
    """One NUMA node per socket, or per die, and one L3 per die. The last node has a NIC (fast0) and an NVMe drive."""

    cpu: str = f"EPYC-Rome,{_SLOW}"
    sockets: int = 2
    dies: int = 1
    cores: int = 2
    threads: int = 1
    node_mb: int = 1024
    watchdog: bool = False
    node_per_die: bool = False
    # Each of these has a NIC beside a display adapter of AMD's, which stands in for a GPU. They bring an IOMMU.
    gpu_nodes: tuple[int, ...] = ()
    # A NIC with SR-IOV on the last node, which needs QEMU 8.1 and brings an IOMMU.
    igb: bool = False

    def arguments(self) -> list[str]:
        """QEMU's arguments for the CPUs, the memory and the devices that belong to a node."""
        per_socket = self.dies if self.node_per_die else 1
        nodes = self.sockets * per_socket
        words = [
            f"-cpu {self.cpu}",
            f"-smp sockets={self.sockets},dies={self.dies},cores={self.cores},threads={self.threads}",
            f"-m {nodes * self.node_mb}M",
        ]
        words += ["-device intel-iommu,intremap=on"] if self.gpu_nodes or self.igb else []
        for node in range(nodes):
            socket, die = divmod(node, per_socket)
            words += [
                f"-object memory-backend-ram,id=ram{node},size={self.node_mb}M",
                f"-numa node,nodeid={node},memdev=ram{node}",
                f"-numa cpu,node-id={node},socket-id={socket}" + (f",die-id={die}" if self.node_per_die else ""),
            ]
        words += [
            f"-numa dist,src={near},dst={far},val={12 if near // per_socket == far // per_socket else 32}"
            for far in range(nodes)
            for near in range(far)
        ]
        for node in self.gpu_nodes:
            words += [f"-device pxb-pcie,id=gpus{node},bus=pcie.0,bus_nr={64 + 16 * node},numa_node={node}"]
            for slot, device in enumerate(("ati-vga,vgamem_mb=16", "e1000e")):
                port = f"port{node}-{slot}"
                words += [
                    f"-device pcie-root-port,id={port},bus=gpus{node},chassis={10 + node},slot={slot}",
                    f"-device {device},bus={port},romfile=",
                ]
        words += [
            f"-device pxb-pcie,id=far,bus=pcie.0,bus_nr=128,numa_node={nodes - 1}",
            "-device pcie-root-port,id=port0,bus=far,chassis=1 -device pcie-root-port,id=port1,bus=far,chassis=2",
            "-netdev user,id=fast,restrict=on,net=10.0.3.0/24 -device e1000e,bus=port0,netdev=fast,romfile=",
            "-blockdev null-co,node-name=nvme,size=1073741824,read-zeroes=on",
            "-device nvme,bus=port1,drive=nvme,serial=test",
        ]
        if self.igb:
            words += [
                "-device pcie-root-port,id=port2,bus=far,chassis=3 -netdev user,id=igb,restrict=on,net=10.0.4.0/24",
                "-device igb,bus=port2,netdev=igb,romfile=",
            ]
        words += ["-device i6300esb,bus=pcie.0"] if self.watchdog else []
        return " ".join(words).split()


SMALL = Machine(sockets=1, node_mb=1536)
TWO_NODES = Machine()
# Under emulation an EPYC model has no SMT and one L3 per socket; an Intel model has both.
SMT = Machine(cpu=f"Skylake-Server,{_SLOW}", dies=2, cores=1, threads=2)
# Xen or dom0 crashes with either of these features.
XEN = Machine(cpu=f"EPYC-Rome,{_SLOW},-monitor,-smap")
GPUS = Machine(cpu=SMT.cpu, dies=2, node_mb=640, node_per_die=True, gpu_nodes=(1, 2))
IGB = Machine(node_mb=2048, igb=True)
MACHINES = {"gpus": GPUS, "igb": IGB, "small": SMALL, "two-nodes": TWO_NODES, "smt": SMT, "xen": XEN}
