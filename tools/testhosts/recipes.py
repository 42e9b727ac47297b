# SPDX-License-Identifier: GPL-3.0-or-later
"""The systems that tests can ask for."""

from __future__ import annotations

from dataclasses import dataclass

_SERVER = (
    "dbus e2fsprogs ethtool grub-pc-bin grub2-common iproute2 irqbalance kmod libpam-systemd linux-image-amd64 "
    "openssh-server pciutils procps python3 python3-apt sudo systemd systemd-sysv udev"
)


@dataclass(frozen=True)
class Recipe:
    """A root file system: its parent's, plus packages, plus a script from scripts/ that runs inside it."""

    name: str
    parent: str | None
    packages: str = ""
    script: str = ""
    downloads: str = ""  # not installed, but left in the image's own apt repository
    uefi: bool = False
    release: str = ""  # Debian's codename, in a recipe without a parent

    @property
    def suite(self) -> str:
        return RECIPES[self.parent].suite if self.parent else self.release


def _debian(name: str, release: str, initramfs: str) -> tuple[Recipe, Recipe]:
    """The packages are a layer of their own, so that a change to the script needs no download."""
    plain = Recipe(release, None, f"{_SERVER} {initramfs}", downloads="linux-cpupower", release=release)
    return plain, Recipe(name, release, script="base.sh")


RECIPES = {
    recipe.name: recipe
    for recipe in (
        *_debian("debian13", "trixie", "initramfs-tools zstd"),
        Recipe("dracut", "debian13", "dracut", "dracut.sh"),
        Recipe("raid", "debian13", "fdisk mdadm"),
        Recipe("lvm", "debian13", "fdisk grub-efi-amd64-bin lvm2", "grub-efi.sh", uefi=True),
        *_debian("debian11", "bullseye", "tiny-initramfs"),
        *_debian("base", "bookworm", "tiny-initramfs"),
        Recipe("tuned", "base", "tuned", "tuned.sh"),
        Recipe("uefi", "base", "systemd-boot", "uefi.sh", uefi=True),
        Recipe("libvirt", "base", "libvirt-clients libvirt-daemon-system qemu-system-x86", "libvirt.sh"),
        Recipe("xen", "base", "xen-hypervisor-common xen-system-amd64", "xen.sh"),
        Recipe("workloads", "base", "fio gcc hwloc-nox libc6-dev numactl openmpi-bin slurmd", "workloads.sh"),
        Recipe("libvirt13", "debian13", "libvirt-clients libvirt-daemon-system qemu-system-x86", "libvirt.sh"),
        Recipe("kubernetes", "debian13", "busybox-static containerd kubernetes-client runc", "kubernetes.sh"),
        Recipe("slurm", "debian13", "slurm-client slurmctld slurmd", "slurm.sh"),
        Recipe("gpu", "libvirt13", "gcc libc6-dev openmpi-bin slurm-client slurmctld slurmd", "gpu.sh"),
        Recipe("network", "debian13", "dpdk dpdk-dev librte-net-e1000-25 tuned", "network.sh"),
        Recipe("containers", "debian13", "busybox-static crun docker-cli docker.io podman postgresql", "containers.sh"),
    )
}
