# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB with BLS entries on Red Hat's family: `$kernelopts` on 8, literal options on 9 and 10.

We edit the files that grubby edits, without it. It changes rescue entries, drops other values of a name that it adds,
breaks values with spaces, and can overwrite GRUB_CMDLINE_LINUX_DEFAULT.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from ..host import Host
from . import bls, grub, grub2, grub_menu, grubenv, menus
from .loader import Entry, Line, Signs, grub_overhead
from .rewrite import Read, SharedFileLoader
from .shell import Shell
from .sources import CmdlineFile, EnvironmentVariable, MenuFallback, Options, Source

_KERNELOPTS = "kernelopts"


class BlsMenu(menus.EntryFiles, menus.GrubMenu):
    @property
    def config(self) -> str:
        return grub2.find_config(self.host)

    def entry_id(self, name: str) -> str:
        """A tilde sorts before all else, for GRUB and also for the grubby that uses `sort -V`."""
        return f"~{name}"

    def former_file(self, name: str) -> str | None:
        return f"{self.place}/{name}.conf"


class BlsGrub(SharedFileLoader):
    name = "grub-bls"
    menu = BlsMenu
    folder = "/boot/loader/entries"
    template = bls.KERNEL_CMDLINE

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        if signs.by_systemd_boot or signs.by_other:
            return False
        entries = host.glob(f"{cls.folder}/*.conf")
        if (config := host.value(grub2.find_config(host))) is not None:
            return bool(re.search(r"^\s*blscfg\b", config, re.MULTILINE) or (entries and "menuentry" not in config))
        if not (entries and grub.has_only_sources(host)):
            return False
        return host.exists("/boot/grub2") or "grub_" in (host.value(entries[0]) or "")

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.config = grub2.find_config(host)
        self.grubenv = host.resolve(f"{posixpath.dirname(self.config)}/grubenv")
        self.fallback = MenuFallback(self.config, True, _KERNELOPTS)

    def entries(self) -> list[Entry]:
        return self._entries(self.host.read)

    def as_booted(self, entry: Entry, args: Sequence[str]) -> list[str]:
        return grub_menu.as_booted(entry, args)

    def obstacles(self) -> list[str]:
        entries = self.entries()
        if any(map(_uses_kernelopts, entries)) and not self._kernelopts(entries, self.host.read):
            return [
                f"the entries use $kernelopts, which {self.grubenv} lacks; run `grub2-mkconfig -o {self.config}` "
                "first, as that file has no fallback for it either"
            ]
        return [] if entries else [bls.no_entries(self.folder)]

    def sources(self) -> list[Source]:
        entries = self.entries()
        # grub2-mkconfig renews the other places from this file. It goes first, because the kernel's install script
        # runs grub2-mkconfig when /etc/kernel/cmdline is the older of the two.
        found = grub2.default_sources(self.host, grub.LINUX[0]) if self.host.exists(grub.DEFAULTS) else []
        if self.host.exists(self.template) or (entries and not any(map(_uses_kernelopts, entries))):
            found.append(CmdlineFile(self.template))
        if kernelopts := self._kernelopts(entries, self.host.read):
            found.append(kernelopts)
        return found + [Options(entry.path, not _uses_kernelopts(entry)) for entry in reversed(entries)]

    def idle_sources(self) -> list[Source]:
        is_idle = self._kernelopts(self.entries(), self.host.read) != self.fallback
        return [self.fallback] if is_idle and self.fallback.words(self.host.read(self.config) or "") else []

    def seed(self, without_ours: Read) -> str:
        return bls.template_seed(self.host, self.default_entry(), without_ours)

    def lines_from(self, read: Read) -> list[Line]:
        entries = self._entries(read)
        found = [*entries, *bls.template_line(entries, read)]
        if (defaults := read(grub.DEFAULTS)) is not None:
            shell = Shell().source(grub.DEFAULTS, defaults)
            variables = grubenv.parse(read(self.grubenv))
            found.append(grub.line_of(shell, grub.LINUX, variables, dict.fromkeys(variables, self.grubenv)))
        return found

    def _kernelopts(self, entries: list[Entry], read: Read) -> Source | None:
        """Where GRUB gets `$kernelopts`: from grubenv, or from grub.cfg if it is unset or empty there."""
        value = grubenv.parse(read(self.grubenv)).get(_KERNELOPTS)
        if not value and any(map(_uses_kernelopts, entries)) and self.fallback.words(read(self.config) or ""):
            return self.fallback
        return None if value is None else EnvironmentVariable(self.grubenv, True, _KERNELOPTS)

    def _entries(self, read: Read) -> list[Entry]:
        variables = grubenv.parse(read(self.grubenv))
        entries = bls.read_entries(self.host, [self.folder], read)
        home = self.grubenv
        if self._kernelopts(entries, read) == self.fallback:
            home, words = self.config, self.fallback.words(read(self.config) or "")
            variables[_KERNELOPTS] = " ".join(grubenv.expand(words, variables))
        for entry in entries:
            shared = grubenv.expand([word for word in entry.args if grubenv.reference(word)], variables)
            homes = dict.fromkeys(grubenv.expand([f"${_KERNELOPTS}"], variables), home)
            entry.origins = {arg: homes.get(arg, self.grubenv) for arg in shared if arg not in entry.args}
            entry.args, entry.overhead = grubenv.expand(entry.args, variables), grub_overhead(entry.kernel)
            entry.initrds = grubenv.expand(entry.initrds, variables)
        saved = grub_menu.default_choice(read(self.config) or "", variables, otherwise="${saved_entry}")
        named = (entry for index, entry in enumerate(entries) if saved in (entry.id, entry.title, str(index)))
        return bls.default_first(bls.of_this_system(self.host, entries), next(named, None))


def _uses_kernelopts(entry: Entry) -> bool:
    return _KERNELOPTS in map(grubenv.reference, Options(entry.path).words(entry.text))
