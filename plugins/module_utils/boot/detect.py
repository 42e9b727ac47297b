# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the boot loader in use, from what this boot left behind and from the files. It runs no command."""

from __future__ import annotations

from ..errors import EpycError, NotApplicable
from ..host import Host
from .grub_debian import DebianGrub
from .loader import Loader

LOADERS: dict[str, type[Loader]] = {loader.name: loader for loader in (DebianGrub,)}


def detect(host: Host, chosen: str | None = None) -> Loader:
    """NotApplicable means that the line is not this host's to set."""
    if chosen:
        return LOADERS[chosen](host)
    if host.exists(DebianGrub.config):
        return DebianGrub(host)
    if not host.runs_commands or any(map(host.exists, ("/run/.containerenv", "/.dockerenv", "/run/systemd/container"))):
        raise NotApplicable("there is no boot loader here")
    raise EpycError("the boot loader is unknown")
