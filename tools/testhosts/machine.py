# SPDX-License-Identifier: GPL-3.0-or-later
"""The hardware that QEMU shows a guest."""

from __future__ import annotations

from dataclasses import dataclass

# Emulated vector and string instructions are slower than the plain ones that glibc and the kernel fall back on.
_SLOW = "-avx,-avx2,-fma,-erms"


@dataclass(frozen=True)
class Machine:
    """One NUMA node per socket and one L3 per die. The last node has a NIC (fast0) and an NVMe drive."""

    cpu: str = f"EPYC-Rome,{_SLOW}"
    sockets: int = 2
    dies: int = 1
    cores: int = 2
    threads: int = 1
    node_mb: int = 1024
    watchdog: bool = False

    def arguments(self) -> list[str]:
        """QEMU's arguments for the CPUs, the memory and the devices that belong to a node."""
        words = [
            f"-cpu {self.cpu}",
            f"-smp sockets={self.sockets},dies={self.dies},cores={self.cores},threads={self.threads}",
            f"-m {self.sockets * self.node_mb}M",
        ]
        for node in range(self.sockets):
            words += [
                f"-object memory-backend-ram,id=ram{node},size={self.node_mb}M",
                f"-numa node,nodeid={node},memdev=ram{node} -numa cpu,node-id={node},socket-id={node}",
            ]
        words += [f"-numa dist,src={near},dst={far},val=32" for far in range(self.sockets) for near in range(far)]
        words += [
            f"-device pxb-pcie,id=far,bus=pcie.0,bus_nr=128,numa_node={self.sockets - 1}",
            "-device pcie-root-port,id=port0,bus=far,chassis=1 -device pcie-root-port,id=port1,bus=far,chassis=2",
            "-netdev user,id=fast,restrict=on,net=10.0.3.0/24 -device e1000e,bus=port0,netdev=fast,romfile=",
            "-blockdev null-co,node-name=nvme,size=1073741824,read-zeroes=on",
            "-device nvme,bus=port1,drive=nvme,serial=test",
        ]
        words += ["-device i6300esb,bus=pcie.0"] if self.watchdog else []
        return " ".join(words).split()


SMALL = Machine(sockets=1, node_mb=1536)
TWO_NODES = Machine()
# Under emulation an EPYC model has no SMT and one L3 per socket; an Intel model has both.
SMT = Machine(cpu=f"Skylake-Server,{_SLOW}", dies=2, cores=1, threads=2)
# Xen or dom0 crashes with either of these features.
XEN = Machine(cpu=f"EPYC-Rome,{_SLOW},-monitor,-smap")
MACHINES = {"small": SMALL, "two-nodes": TWO_NODES, "smt": SMT, "xen": XEN}
