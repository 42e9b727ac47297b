# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts that have a loader's files, and get their line from somewhere else."""

from __future__ import annotations

import re

from ..errors import EpycError
from ..host import Host
from . import efi, line
from .loader import Loader

UNIFIED_IMAGE = (
    "this host boots a unified kernel image, whose line is built into it; build the planned arguments "
    "into the image, and set epyc_boot_loader to none"
)
_KERNELSTUB_FILES = ("/etc/kernelstub/configuration", "/etc/default/kernelstub")
_KERNELSTUB_ENTRIES = ("-current", "-oldkern")
# With or without a loader, kernelstub starts its own copy of the initrd.
_KERNELSTUB_INITRD = re.compile(r"initrd=[\\/]?EFI[\\/][^\\/]+[\\/]initrd\.img(-previous)?")


def refuse(host: Host, loader: Loader | None, *, is_chosen: bool = False) -> None:
    """Refuse to add arguments that no boot would get, or that the next update would drop."""
    running = line.split(host.value("/proc/cmdline") or "")
    if efi.loader_variable(host, "StubInfo"):
        # GRUB can hand a line to an image. Only the operator knows whether this one came from GRUB or is built in.
        may_be_grubs = bool(loader and line.labelled(running, "BOOT_IMAGE"))
        if not (may_be_grubs and is_chosen):
            hint = f", or to {loader.name} if the image does take its line from GRUB" if loader and may_be_grubs else ""
            raise EpycError(UNIFIED_IMAGE + hint)
    settings = next(filter(host.exists, _KERNELSTUB_FILES), None)
    if settings and _starts_kernelstubs_copy(loader, running):
        raise EpycError(
            f"kernelstub writes this host's line anew from {settings} at each kernel or initrd update; "
            "add the planned arguments with `kernelstub --add-options`, and set epyc_boot_loader to none"
        )


def _starts_kernelstubs_copy(loader: Loader | None, running: list[str]) -> bool:
    """Its settings alone say nothing: they stay behind when another tool takes over."""
    entries = loader.entries() if loader else []
    is_default = bool(entries) and entries[0].id.endswith(_KERNELSTUB_ENTRIES)
    return is_default or any(map(_KERNELSTUB_INITRD.fullmatch, running))
