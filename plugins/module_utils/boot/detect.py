# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the boot loader in use, from what this boot left behind and from the files. It runs no command.

A distribution's name says little, and so does a file: Proxmox on ZFS has GRUB's files and boots without GRUB.
"""

from __future__ import annotations

import re

from ..errors import EpycError, NotApplicable
from ..host import Host
from . import bypass, efi, grub2, line, proxmox, systemd_boot
from .grub_bls import BlsGrub
from .grub_debian import DebianGrub
from .loader import Loader, Signs
from .ostree import RpmOstree
from .sdbootutil import Sdbootutil

# In the order in which they are asked: a tool that manages a loader comes before that loader.
_CLASSES: list[type[Loader]] = [
    RpmOstree,
    Sdbootutil,
    proxmox.Proxmox,
    BlsGrub,
    grub2.Grub2,
    DebianGrub,
    systemd_boot.SystemdBoot,
]
LOADERS = {loader.name: loader for loader in _CLASSES}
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
            raise EpycError(f"this release has no boot loader {chosen[:40]!r}; it has {', '.join(sorted(LOADERS))}")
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
    if is_container or host.is_capture:
        raise NotApplicable(f"this {'container' if is_container else 'sysroot'} has no boot loader")
    raise EpycError(
        f"the boot loader ({efi.loader_variable(host, 'LoaderInfo') or 'not identified'}) is none of "
        f"{', '.join(sorted(LOADERS))}; mount /boot if it is not, or set epyc_boot_loader to one of those, "
        "or to none to have the arguments only reported"
    )


def _local_loader(host: Host, running: list[str]) -> Loader | None:
    named = efi.loader_variable(host, "LoaderInfo").lower()
    by_other = bool(named) and not named.startswith(("systemd-boot", "grub"))
    by_systemd = named.startswith("systemd-boot") if named else any(arg.startswith("initrd=\\") for arg in running)
    by_grub = not (by_systemd or by_other) and bool(named or line.labelled(running, "BOOT_IMAGE"))
    signs = Signs(by_systemd, by_grub, by_other)
    return next((loader(host) for loader in LOADERS.values() if loader.is_in_use(host, signs)), None)


def _network_sign(local: Loader | None, running: list[str]) -> str | None:
    """An installer copies BOOTIF= into the installed system, and a local loader can start an NFS root."""
    signs = [arg for arg in running if _NETWORK.match(arg)]
    if signs and local:
        own = {line.plain(arg) for found in local.lines() for arg in found.args}
        signs = [arg for arg in signs if line.plain(arg) not in own]
    return signs[0] if signs else None
