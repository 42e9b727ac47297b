# SPDX-License-Identifier: GPL-3.0-or-later
"""systemd-boot: the entries of installed kernels, and /etc/kernel/cmdline, which `kernel-install` gives to later ones.

The entries are edited in place. `kernel-install add` would also rebuild each initrd, and drop edits made by hand.
"""

from __future__ import annotations

import fnmatch
import posixpath
import re

from ..host import Host
from . import bls, bypass, efi, menus
from .loader import Entry, Line, Signs
from .rewrite import Read, SharedFileLoader
from .sources import CmdlineFile, Options, Source

_EFI_VARIABLES = "/sys/firmware/efi/efivars"
_TRIAL_FILE = f"{menus.TRIAL}.conf"
PARTITIONS = ("/efi", "/boot", "/boot/efi")


class SystemdBootMenu(menus.EntryFiles):
    def obstacle(self) -> str | None:
        if not efi.loader_variable(self.host, "LoaderInfo").startswith("systemd-boot"):
            return "this boot did not come from systemd-boot, and another loader may ignore a one-shot entry"
        if not self.host.which("bootctl"):
            return "bootctl is not installed"
        if not self.host.is_dir(_EFI_VARIABLES) or self.host.is_read_only(_EFI_VARIABLES):
            return "the EFI variables cannot be written"
        return None

    def other_next_entry(self) -> str:
        return "" if self._next_entry() == _TRIAL_FILE else self._next_entry()

    def command_to_arm(self) -> list[str]:
        return ["bootctl", "set-oneshot", _TRIAL_FILE]

    def command_to_disarm(self) -> list[str] | None:
        return ["bootctl", "set-oneshot", ""] if self._next_entry() == _TRIAL_FILE else None

    def _next_entry(self) -> str:
        return efi.loader_variable(self.host, "LoaderEntryOneShot")


class SystemdBoot(SharedFileLoader):
    name = "systemd-boot"
    menu = SystemdBootMenu
    template = bls.KERNEL_CMDLINE

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        if signs.by_other:
            return False
        has_entries = any(host.glob(f"{partition}/loader/entries/*.conf") for partition in PARTITIONS)
        if host.is_capture:
            return has_entries or (host.exists(cls.template) and not signs.by_grub)
        return signs.by_systemd_boot or (has_entries and not signs.by_grub)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.default_entry().path)

    def entries(self) -> list[Entry]:
        return self._entries(self.host.read)

    def obstacles(self) -> list[str]:
        entries = self.entries()
        images = [path for partition in PARTITIONS for path in self.host.glob(f"{partition}/EFI/Linux/*.efi")]
        if images and not entries:
            return [bypass.UNIFIED_IMAGE]
        # A capture seldom has the EFI partition.
        if entries or (self.host.is_capture and self.host.exists(self.template)):
            return []
        return [bls.no_entries(f"loader/entries under {', '.join(PARTITIONS)}")]

    def sources(self) -> list[Source]:
        entries = self.entries()
        template: list[Source] = [CmdlineFile(self.template)] if entries or self.host.exists(self.template) else []
        return template + [Options(entry.path) for entry in reversed(entries)]

    def seed(self, without_ours: Read) -> str:
        return bls.template_seed(self.host, self.default_entry(), without_ours)

    def lines_from(self, read: Read) -> list[Line]:
        entries = self._entries(read)
        return [*entries, *bls.template_line(entries, read)]

    def _entries(self, read: Read) -> list[Entry]:
        folders = [f"{partition}/loader/entries" for partition in PARTITIONS]
        entries = bls.of_this_system(self.host, bls.read_entries(self.host, folders, read))
        pattern = self._default_pattern()
        return bls.default_first(entries, next((entry for entry in entries if _is_named(entry, pattern)), None))

    def _default_pattern(self) -> str:
        files = (self.host.read(f"{partition}/loader/loader.conf") or "" for partition in PARTITIONS)
        configured = "".join([value for text in files for value in bls.values(text, "default")][-1:])
        pattern = efi.loader_variable(self.host, "LoaderEntryDefault") or configured
        return efi.loader_variable(self.host, "LoaderEntryLastBooted") if pattern == "@saved" else pattern


def _is_named(entry: Entry, pattern: str) -> bool:
    # Boot counting adds `+3-1` to the file's name, and that is no part of the id.
    name = re.sub(r"\+[0-9]+(-[0-9]+)?$", "", entry.id).lower()
    return any(fnmatch.fnmatchcase(form, pattern.lower()) for form in (name, f"{name}.conf"))
