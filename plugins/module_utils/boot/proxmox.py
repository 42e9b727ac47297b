# SPDX-License-Identifier: GPL-3.0-or-later
"""systemd-boot on Proxmox: the first line of /etc/kernel/cmdline, then `proxmox-boot-tool refresh`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..host import Host
from . import bls, line
from .loader import Entry, Line, Signs
from .rewrite import Read, SharedFileLoader
from .sources import FirstLine, Source

PARTITIONS = "/etc/kernel/proxmox-boot-uuids"
_PINS = ("/etc/kernel/next-boot-pin", "/etc/kernel/proxmox-boot-pin")
# Proxmox keeps its EFI partitions unmounted. This mount is in a namespace of its own, and ends with the command.
SHOW_ENTRIES = '{ mount -o ro "$1" /mnt || mount "$1" /mnt; } && tail -v -n +1 /mnt/loader/entries/proxmox-*.conf'
# `initrd=\\EFI\\proxmox\\VERSION\\initrd.img-VERSION`
_OVERHEAD = 80


class Proxmox(SharedFileLoader):
    name = "proxmox"
    no_trial = "proxmox-boot-tool can pin a kernel for the next boot, but not a command line"

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        if signs.by_grub or signs.by_other or not host.exists(PARTITIONS):
            return False
        return signs.by_systemd_boot or host.exists(bls.KERNEL_CMDLINE)

    def generator(self) -> Sequence[str]:
        return ("proxmox-boot-tool", "refresh")

    def entries(self) -> list[Entry]:
        """From every partition that is there. The tool skips a failed disk's too."""
        found = []
        for uuid in (self.host.value(PARTITIONS) or "").split():
            done = self.host.query(["unshare", "--mount", "sh", "-c", SHOW_ENTRIES, "sh", f"/dev/disk/by-uuid/{uuid}"])
            parts = re.split(r"^==> /mnt(.*) <==\n", done.out if done else "", flags=re.MULTILINE)
            found += bls.newest_first(
                [bls.parse(f"{uuid}:{path}", text) for path, text in zip(parts[1::2], parts[2::2])]
            )
        pin = next(filter(None, map(self.host.value, _PINS)), None)
        return bls.default_first(found, next((entry for entry in found if entry.id == f"proxmox-{pin}"), None))

    def obstacles(self) -> list[str]:
        if line.labelled(self.lines()[0].args, "root"):
            return []
        return [
            f"the first line of {bls.KERNEL_CMDLINE} has no root=, and proxmox-boot-tool reads no other; "
            "put the whole command line there, then run again"
        ]

    def sources(self) -> list[Source]:
        return [FirstLine(bls.KERNEL_CMDLINE)]

    def lines_from(self, read: Read) -> list[Line]:
        source = FirstLine(bls.KERNEL_CMDLINE)
        return [Line(source.path, source.words(read(source.path) or ""), _OVERHEAD)]
