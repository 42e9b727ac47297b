# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB on SUSE, and on Red Hat's family without BLS: /etc/default/grub, then `grub2-mkconfig`.

`update-bootloader --add-option` keeps one value for each name, so it cannot give two huge page sizes.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..host import Host
from . import grub
from .loader import Line, Signs
from .rewrite import Read, SharedFileLoader
from .shell import Shell
from .sources import ShellVariable, Source

_CONFIG = "/boot/grub2/grub.cfg"


def find_config(host: Host) -> str:
    """Up to RHEL 8, a UEFI host has its menu on the EFI partition; elsewhere the file there only points to /boot.

    The system's own link says which folder there is its own: an earlier distribution may have left another.
    """
    is_uefi = host.exists("/sys/firmware/efi")
    link = "/etc/grub2-efi.cfg" if is_uefi else "/etc/grub2.cfg"
    if host.readlink(link) and host.stat(link):
        candidates = [host.resolve(link)]
    else:
        on_esp = host.glob("/boot/efi/EFI/*/grub.cfg")
        candidates = [*on_esp, _CONFIG] if is_uefi else [_CONFIG, *on_esp]
    return next((path for path in candidates if "### BEGIN" in host.head(path, 4096)), _CONFIG)


def default_sources(host: Host, preferred: str) -> list[Source]:
    shell = Shell().source(grub.DEFAULTS, host.read(grub.DEFAULTS) or "")
    taker = grub.taker(shell, (grub.LINUX[0], preferred))
    return [ShellVariable(grub.DEFAULTS, name == taker, name) for name in grub.LINUX]


class Grub2(grub.GeneratedGrub, SharedFileLoader):
    name = "grub2"

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        if signs.by_systemd_boot or signs.by_other:
            return False
        if host.value(find_config(host)) is not None:
            return True
        looks_like_it = host.exists("/boot/grub2") or host.which("grub2-mkconfig") or host.exists("/etc/sysconfig")
        return grub.has_only_sources(host) and host.exists(grub.DEFAULTS) and bool(looks_like_it)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.config = find_config(host)

    def generator(self) -> Sequence[str]:
        return ("grub2-mkconfig", "-o", self.config)

    def obstacles(self) -> list[str]:
        found = super().obstacles()
        if not self.host.exists(grub.DEFAULTS):
            found.append(f"{grub.DEFAULTS} is missing, and without it grub2-mkconfig would drop today's arguments")
        return found

    def sources(self) -> list[Source]:
        return default_sources(self.host, grub.LINUX[1])

    def lines_from(self, read: Read) -> list[Line]:
        return [self.line_from(Shell().source(grub.DEFAULTS, read(grub.DEFAULTS) or ""), self.variables)]
