# SPDX-License-Identifier: GPL-3.0-or-later
"""Xen's own command line, which GRUB's scripts make from variables of its own."""

from __future__ import annotations

from ..errors import EpycError
from ..host import Host
from . import detect, grub, grub_menu
from .grub2 import Grub2
from .grub_debian import DebianGrub
from .loader import Entry, Loader
from .sources import ShellVariable, Source

_VARIABLES = ("GRUB_CMDLINE_XEN", "GRUB_CMDLINE_XEN_DEFAULT")


def find_loader(host: Host, name: str | None) -> Loader:
    name = name or detect.detect(host).name
    for loader in (_Debian, _Suse):
        if loader.name == name:
            return loader(host)
    raise EpycError(f"Xen's line can be set where GRUB's scripts write the menu, and this host boots with {name}")


class _XenLine(grub.GeneratedGrub):
    variables = _VARIABLES

    def entries(self) -> list[Entry]:
        return [
            Entry(self.config, words[1:], id=item.id, title=item.title, kernel=words[0])
            for item in grub_menu.items(self.host, self.config)
            for words in item.commands("multiboot", "multiboot2")[-1:]
        ]

    def default_entry(self) -> Entry:
        """Our arguments can still be taken out after Xen has been removed."""
        return next(iter(self.entries()), Entry(self.config, []))

    def obstacles(self) -> list[str]:
        return super().obstacles() + [
            f"epyc_xen is set, but GRUB's default entry, {item.title!r}, does not boot Xen; "
            "install the hypervisor and make its entry the default"
            for item in grub_menu.items(self.host, self.config)[:1]
            if self.runs_generator() and not item.commands("multiboot", "multiboot2")
        ]


class _Debian(_XenLine, DebianGrub):
    drop_in = "/etc/default/grub.d/zz-epyc-xen.cfg"


class _Suse(_XenLine, Grub2):
    def sources(self) -> list[Source]:
        return [ShellVariable(grub.DEFAULTS, name == _VARIABLES[-1], name) for name in _VARIABLES]
