# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the boot loader in use, from what this boot left behind and from the files. It runs no command.

A distribution's name says little, and so does a file: Proxmox on ZFS has GRUB's files and boots without GRUB.
"""

from __future__ import annotations

import re

from ..errors import EpycError, NotApplicable
from ..host import Host
from . import bls, bypass, efi, grub, grub2, line, proxmox, systemd_boot
from .grub_bls import BlsGrub
from .grub_debian import DebianGrub
from .loader import Loader
from .ostree import RpmOstree
from .sdbootutil import Sdbootutil

LOADERS: dict[str, type[Loader]] = {
    loader.name: loader
    for loader in (DebianGrub, grub2.Grub2, BlsGrub, systemd_boot.SystemdBoot, Sdbootutil, proxmox.Proxmox, RpmOstree)
}
# For a host whose line is set elsewhere.
NONE = "none"
_CONTAINER_MARKS = ("/run/.containerenv", "/.dockerenv", "/run/systemd/container")
# Left by PXELINUX and iPXE, NFS and live roots, Warewulf and xCAT.
_NETWORK = re.compile(
    r"(BOOTIF|nfsroot|wwid|imgurl|fetch)=|root=(/dev/nfs|nfs4?:|wwinit|live:(https?|t?ftp|nfs):)"
    r"|(BOOT_IMAGE|initrd)=\(?(https?|tftp)\b"
)


class SetElsewhere(NotApplicable):
    """The host has a command line, but not in any file of its own."""


def detect(host: Host, chosen: str | None = None) -> Loader:
    """NotApplicable means that the line is not ours to set."""
    if chosen == NONE:
        raise SetElsewhere("epyc_boot_loader is none")
    if chosen:
        if chosen not in LOADERS:
            raise EpycError(f"this release has no boot loader {chosen[:40]!r}; it has {', '.join(LOADERS)}")
        return LOADERS[chosen](host)
    running = line.split(host.value("/proc/cmdline") or "")
    found = _local_loader(host, running)
    # A container sees its host's line.
    is_container = any(map(host.exists, _CONTAINER_MARKS))
    if not is_container and (sign := _network_sign(found, running)):
        raise SetElsewhere(f"this host boots from the network (its line has {sign})")
    if found:
        return found
    if not is_container:
        bypass.refuse(host, None)
    if is_container or not host.runs_commands:
        raise NotApplicable(f"this {'container' if is_container else 'sysroot'} has no boot loader")
    raise EpycError(
        f"the boot loader ({efi.loader_variable(host, 'LoaderInfo') or 'not identified'}) is none of "
        f"{', '.join(LOADERS)}; mount /boot if it is not, or set epyc_boot_loader to one of those, "
        "or to none to have the arguments only reported"
    )


def _local_loader(host: Host, running: list[str]) -> Loader | None:
    if host.exists("/run/ostree-booted"):
        return RpmOstree(host)
    info = efi.loader_variable(host, "LoaderInfo").lower()
    if info and not info.startswith(("systemd-boot", "grub")):
        return None
    by_systemd = info.startswith("systemd-boot") if info else any(arg.startswith("initrd=\\") for arg in running)
    by_grub = not by_systemd and bool(info or line.labelled(running, "BOOT_IMAGE"))
    suse_type = re.search(r"^LOADER_TYPE=\W?([\w-]+)", host.value("/etc/sysconfig/bootloader") or "", re.MULTILINE)
    if (suse_type and suse_type[1] == "grub2-bls") or (by_systemd and host.which("sdbootutil")):
        return Sdbootutil(host)
    if not by_grub and suse_type and suse_type[1] == "systemd-boot":
        return Sdbootutil(host)
    if not by_grub and host.exists(proxmox.PARTITIONS) and (by_systemd or host.exists(bls.KERNEL_CMDLINE)):
        return proxmox.Proxmox(host)
    if not by_systemd and (found := _grub(host)):
        return found
    has_entries = any(host.glob(f"{partition}/loader/entries/*.conf") for partition in systemd_boot.PARTITIONS)
    if host.runs_commands:
        is_systemd_boot = by_systemd or (has_entries and not by_grub)
    else:
        is_systemd_boot = has_entries or (host.exists(bls.KERNEL_CMDLINE) and not by_grub)
    return systemd_boot.SystemdBoot(host) if is_systemd_boot else None


def _grub(host: Host) -> Loader | None:
    entries = host.glob(f"{BlsGrub.folder}/*.conf")
    if (menu := host.value(grub2.find_config(host))) is not None:
        uses_bls = re.search(r"^\s*blscfg\b", menu, re.MULTILINE) or (entries and "menuentry" not in menu)
        return BlsGrub(host) if uses_bls else grub2.Grub2(host)
    if host.exists(DebianGrub.config):
        return DebianGrub(host)
    if host.runs_commands:
        return None
    # A capture often has the sources and not the menu.
    if entries and (host.exists("/boot/grub2") or "grub_" in (host.value(entries[0]) or "")):
        return BlsGrub(host)
    if host.exists(grub.DEFAULTS):
        is_grub2 = host.exists("/boot/grub2") or host.which("grub2-mkconfig") or host.exists("/etc/sysconfig")
        return grub2.Grub2(host) if is_grub2 else DebianGrub(host)
    return None


def _network_sign(local: Loader | None, running: list[str]) -> str | None:
    """An installer copies BOOTIF= into the installed system, and a local loader can start an NFS root."""
    signs = [arg for arg in running if _NETWORK.match(arg)]
    if signs and local:
        own = {line.plain(arg) for found in local.lines() for arg in found.args}
        signs = [arg for arg in signs if line.plain(arg) not in own]
    return signs[0] if signs else None
