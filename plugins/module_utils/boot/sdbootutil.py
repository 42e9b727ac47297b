# SPDX-License-Identifier: GPL-3.0-or-later
"""systemd-boot and grub2-bls on SUSE: /etc/kernel/cmdline, then `sdbootutil update-all-entries`.

The tool must write the entries, because it also renews the TPM's predictions that unlock an encrypted root.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..host import Host
from . import bls, line
from .loader import Entry, Line, Signs
from .rewrite import Read
from .sources import CmdlineFile, Source
from .systemd_boot import SystemdBoot


class Sdbootutil(SystemdBoot):
    name = "sdbootutil"

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        settings = host.value("/etc/sysconfig/bootloader") or ""
        chosen = re.findall(r"^LOADER_TYPE=\W?([\w-]+)", settings, re.MULTILINE)[:1]
        return not signs.by_other and (
            chosen == ["grub2-bls"]
            or (chosen == ["systemd-boot"] and not signs.by_grub)
            or (signs.by_systemd_boot and bool(host.which("sdbootutil")))
        )

    def generator(self) -> Sequence[str]:
        return ("sdbootutil", "update-all-entries")

    def entries(self) -> list[Entry]:
        """Those of the running snapshot. The others are the way back, and the tool leaves them alone."""
        entries = super().entries()
        running = line.labelled(line.split(self.host.value("/proc/cmdline") or ""), "rootflags")
        return [entry for entry in entries if line.labelled(entry.args, "rootflags") == running] or entries

    def obstacles(self) -> list[str]:
        found = super().obstacles()
        if not any(map(self.host.exists, (self.template, bls.VENDOR_CMDLINE))):
            # The tool would fall back on the running line, and so bring our arguments back after a revert.
            found.append(f"{self.template} is missing; create it with the line that this host boots, then run again")
        return found

    def sources(self) -> list[Source]:
        return [CmdlineFile(self.template)]

    def seed(self, without_ours: Read) -> str:
        return self.host.read(bls.VENDOR_CMDLINE) or ""

    def lines_from(self, read: Read) -> list[Line]:
        first = self.template if read(self.template) is not None else bls.VENDOR_CMDLINE
        found = Line(self.template, [], max((entry.overhead for entry in self.entries()), default=0))
        for path in (first, *self.host.glob("/etc/kernel/cmdline.d/[!.]*")):
            words = CmdlineFile(path).words(read(path) or "")
            found.args += words
            found.origins.update(dict.fromkeys(words, path))
        return [found]
