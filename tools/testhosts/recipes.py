# SPDX-License-Identifier: GPL-3.0-or-later
"""The systems that tests can ask for."""

from __future__ import annotations

from dataclasses import dataclass

SUITE = "bookworm"


@dataclass(frozen=True)
class Recipe:
    """A root file system: its parent's, plus packages, plus scripts/NAME.sh run inside it where that exists."""

    name: str
    parent: str | None
    packages: str = ""
    downloads: str = ""  # not installed, but left in the image's own apt repository
    uefi: bool = False


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
            "debian",
            parent=None,
            packages="dbus e2fsprogs ethtool grub-pc-bin grub2-common iproute2 irqbalance kmod libpam-systemd "
            "linux-image-amd64 openssh-server pciutils procps python3 python3-apt sudo systemd systemd-sysv "
            "tiny-initramfs udev",
            downloads="linux-cpupower",
        ),
        Recipe("base", parent="debian"),
        Recipe("tuned", parent="base", packages="tuned"),
        Recipe("uefi", parent="base", packages="systemd-boot", uefi=True),
        Recipe("libvirt", parent="base", packages="libvirt-clients libvirt-daemon-system qemu-system-x86"),
        Recipe("xen", parent="base", packages="xen-hypervisor-common xen-system-amd64"),
        Recipe("workloads", parent="base", packages="fio gcc hwloc-nox libc6-dev numactl openmpi-bin slurmd"),
    )
}
