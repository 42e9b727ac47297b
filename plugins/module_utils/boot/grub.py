# SPDX-License-Identifier: GPL-3.0-or-later
"""What is common to the GRUBs whose menu a script generates from shell variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..errors import EpycError
from ..host import Host
from . import grub_menu, grubenv, line, menus
from .loader import Entry, Line, Loader
from .shell import Shell

DEFAULTS = "/etc/default/grub"
DEBIAN_CONFIG = "/boot/grub/grub.cfg"
# Recovery entries get only the first.
LINUX = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")


def words(shell: Shell, variable: str) -> list[str]:
    return line.GRUB_WORD.findall(shell.text(variable))


def taker(shell: Shell, variables: tuple[str, ...]) -> str:
    """The variable that our arguments go in: the last, unless an earlier one ends the kernel's part of the line."""
    return next((name for name in variables if line.END in words(shell, name)), variables[-1])


def line_of(shell: Shell, variables: tuple[str, ...], environment: dict[str, str], homes: dict[str, str]) -> Line:
    """`homes` has the file that sets each variable of GRUB's `environment`."""
    found = Line(DEFAULTS, [], is_uncertain=not shell.uncertain.isdisjoint(variables))
    for name in variables:
        if stray := line.GRUB_WORD.sub("", shell.text(name)).strip():
            path = next(char.path for char in reversed(shell.variables[name]) if char.text == stray[0])
            raise EpycError(f"{path}: {stray[0]} is never closed in the value of {name}. Mend it, then run again.")
        for match in line.GRUB_WORD.finditer(shell.text(name)):
            path = homes.get(grubenv.reference(match[0]) or "") or shell.variables[name][match.start()].path
            for arg in grubenv.expand([match[0]], environment):
                found.args.append(arg)
                found.origins.setdefault(arg, path)
    found.args = line.grub_command(found.args)
    return found


def has_only_sources(host: Host) -> bool:
    """A capture often has the files that GRUB's menu is made from, and not the menu."""
    return host.is_capture and not host.exists(DEBIAN_CONFIG)


class GeneratedGrub(Loader):
    menu = menus.CustomCfg
    config: str
    variables: ClassVar[tuple[str, ...]] = LINUX

    def entries(self) -> list[Entry]:
        return grub_menu.entries(self.host, self.config)

    def as_booted(self, entry: Entry, args: Sequence[str]) -> list[str]:
        return grub_menu.as_booted(entry, args)

    def generated(self) -> list[str]:
        return [self.config]

    def line_from(self, shell: Shell, variables: tuple[str, ...]) -> Line:
        """The line that the generator would make of these variables."""
        environment = grub_menu.environment(self.host, self.config)
        homes = dict.fromkeys(environment, self.config.replace("grub.cfg", "grubenv"))
        homes |= {name: f"{self.config} (`set {name}`)" for name in grub_menu.set_in(self.host.read(self.config) or "")}
        found = line_of(shell, variables, environment, homes)
        if entries := self.entries():
            # The generator itself writes `root=... ro`.
            args = entries[0].args
            own = args[: args.index("ro") + 1] if "ro" in args[:3] else []
            found.args[:0] = own
            found.origins.update(dict.fromkeys(own, self.config))
            found.overhead = max(entry.overhead for entry in entries)
        return found

    def obstacles(self) -> list[str]:
        return [
            f"GRUB's default entry, {item.title!r}, comes from {item.section} and takes no arguments from "
            f"{DEFAULTS}; make one of the system's own entries the default (GRUB_DEFAULT)"
            for item in grub_menu.items(self.host, self.config)[:1]
            if not grub_menu.is_generated(item)
        ]
