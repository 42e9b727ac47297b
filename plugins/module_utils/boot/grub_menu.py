# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the menu in a generated grub.cfg."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..host import Host
from . import grubenv, line
from .loader import Entry, grub_overhead

_SECTION = re.compile(r"### BEGIN (\S+) ###")
# Grub Customizer's `_proxy` scripts only filter and rename what the stock script prints.
_OWN_SECTION = re.compile(r".*/\d+_linux(_zfs|_xen)?(_proxy)?")
_RESCUE = re.compile(r"recovery|rescue|failsafe", re.IGNORECASE)
_SET = re.compile(rf"^set (\w+)=({line.GRUB_WORD.pattern})", re.MULTILINE)
_DEFAULT = re.compile(r'^\s*set default=(?!"?\$\{next_entry)"?([^"\n]*)', re.MULTILINE)


@dataclass
class Item:
    """A `menuentry` or a `submenu`."""

    title: str = ""
    id: str = ""
    # The script that wrote it; empty in a file without such marks.
    section: str = ""
    body: list[str] = field(default_factory=list)
    children: list[Item] = field(default_factory=list)

    def commands(self, *names: str) -> list[list[str]]:
        """The words after each command of these names, without the options that come before a file name."""
        every = (line.grub_command(line.GRUB_WORD.findall(text)) for text in self.body)
        found = [words[1:] for words in every if words and words[0] in names]
        return [words[1:] if words[0] == "--nounzip" else words for words in found if words]


def environment(host: Host, config: str) -> dict[str, str]:
    """GRUB's variables when it comes to the entries. tuned sets `tuned_params` in grub.cfg itself."""
    return {**grubenv.parse(host.read(f"{posixpath.dirname(config)}/grubenv")), **set_in(host.read(config) or "")}


def set_in(text: str) -> dict[str, str]:
    """The variables that a menu sets to a fixed text, outside any condition or function."""
    return {name: _unquoted(word) for name, word in _SET.findall(text) if "$" not in word}


def as_booted(entry: Entry, args: Sequence[str]) -> list[str]:
    """GRUB names the kernel, takes its own quotes off, and puts double ones around an argument with a space."""
    words = map(_unquoted, args)
    return [f"BOOT_IMAGE={entry.kernel}", *(f'"{word}"' if " " in word else word for word in words)]


def default_choice(text: str, variables: dict[str, str], otherwise: str = "") -> str:
    """What `default` is set to on an ordinary boot: a number, an id or a title, with `>` into submenus."""
    chosen: str = [*_DEFAULT.findall(text), otherwise][0]
    name = grubenv.reference(chosen)
    return variables.get(name, "") if name else chosen


def items(host: Host, config: str) -> list[Item]:
    """The default item, then the others that GRUB's scripts made for this system's kernels."""
    text = host.read(config) or ""
    menu = _parse(text)
    default = _choose(menu, default_choice(text, environment(host, config)))
    own = [
        item
        for item in _leaves(menu)
        if (not item.section or _OWN_SECTION.fullmatch(item.section)) and not _RESCUE.search(item.id + item.title)
    ]
    if default is None or _RESCUE.search(default.id + default.title) or default.id.startswith("epyc-"):
        return own
    return [default, *(item for item in own if item is not default)]


def entries(host: Host, config: str) -> list[Entry]:
    variables, found = environment(host, config), []
    for item in items(host, config):
        # Under Xen, the first module is the kernel.
        modules = item.commands("module", "module2")
        kernels = item.commands("linux", "linuxefi", "linux16") or modules[:1]
        initrds = item.commands("initrd", "initrdefi", "initrd16")[-1:] or modules[1:]
        if kernels:
            # Ubuntu's cloud images have a second command, for booting without an initrd.
            kernel, *words = kernels[0]
            entry = Entry(config, grubenv.expand(words, variables), grub_overhead(kernel), id=item.id, title=item.title)
            entry.kernel, entry.initrds = kernel, [path for words in initrds for path in words]
            entry.written = words
            entry.text = "".join(f"{text}\n" for text in item.body)
            found.append(entry)
    return found


def is_generated(item: Item) -> bool:
    return not item.section or bool(_OWN_SECTION.fullmatch(item.section))


def _parse(text: str) -> Item:
    stack, section = [Item()], ""
    for written in text.splitlines():
        # Grub Customizer puts no space before the brace.
        words = line.GRUB_WORD.findall(re.sub(r"\{\s*$", " {", written))
        if begin := _SECTION.match(written):
            section = begin[1]
            del stack[1:]
        elif len(words) > 2 and words[0] in ("menuentry", "submenu") and words[-1] == "{":
            ids = [after for flag, after in zip(words, words[1:]) if flag in ("--id", "$menuentry_id_option")]
            item = Item(_unquoted(words[1]), _unquoted("".join(ids[:1])), section)
            stack[-1].children.append(item)
            stack.append(item)
        elif words == ["}"] and len(stack) > 1:
            stack.pop()
        else:
            stack[-1].body.append(written)
    return stack[0]


def _unquoted(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", lambda match: "".join(filter(None, match.groups())), word)


def _leaves(menu: Item) -> list[Item]:
    return [leaf for item in menu.children for leaf in (_leaves(item) if item.children else [item])]


def _choose(menu: Item, choice: str) -> Item | None:
    """GRUB takes the first item wherever the choice names none."""
    if not menu.children:
        return None
    first, _, rest = choice.partition(">")
    named = (item for index, item in enumerate(menu.children) if first and first in (str(index), item.id, item.title))
    item = next(named, menu.children[0])
    return _choose(item, rest) if item.children else item
