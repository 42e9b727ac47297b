# SPDX-License-Identifier: GPL-3.0-or-later
"""Kernel command lines as lists of arguments. Each argument keeps the text that it was written with."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# The kernel's 2048 bytes, less the terminator.
MAX_BYTES = 2047
# What follows goes to init.
END = "--"
HUGEPAGES = "hugepages"
WORD = re.compile(r'(?:[^\s"]|"[^"]*(?:"|\Z))+', re.ASCII)
# GRUB's script language also has single quotes and backslashes.
GRUB_WORD = re.compile(r"""(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+""", re.ASCII | re.DOTALL)
# Nothing that a shell, GRUB's script language or a loader's own tool would act on. Spaces need double quotes.
_PLAIN = r"[A-Za-z0-9_.,:/=+@%^!\[\]-]"
# AMD's IOMMU has an id or a PCI address in its names: `ivrs_ioapic[4]`, `ivrs_acpihid[00:14.5]`.
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*(?:\[[0-9A-Fa-f:.]+\])?"
SAFE = re.compile(rf'{_NAME}(?:=(?:{_PLAIN}*|"(?:{_PLAIN}| )*"))?')


def split(line: str) -> list[str]:
    return WORD.findall(line)


def grub_command(words: Sequence[str]) -> list[str]:
    """The words that GRUB hands on: a comment or a bare `;`, as in `ds=nocloud;s=URL`, ends its command."""
    for index, word in enumerate(words):
        if word.startswith("#"):
            return list(words[:index])
        if ";" in re.sub(r"""\\.|"[^"]*"|'[^']*'""", "", word):
            return list(words[: index + 1])
    return list(words)


def plain(arg: str) -> str:
    """An argument as the kernel reads it: GRUB moves quotes about, and the kernel takes `-` for `_` in names."""
    name, equals, rest = arg.replace('"', "").replace("'", "").partition("=")
    return name.replace("-", "_") + equals + rest


def key(arg: str) -> str:
    return plain(arg).partition("=")[0]


def value(arg: str) -> str:
    return plain(arg).partition("=")[2]


def label(arg: str) -> str:
    """The key; but huge page arguments have meaning only in their order, so they share one label."""
    name = key(arg)
    return HUGEPAGES if name in ("hugepagesz", "default_hugepagesz") else name


def for_kernel(args: Sequence[str]) -> list[str]:
    return list(args[: args.index(END)] if END in args else args)


def labelled(args: Sequence[str], name: str) -> list[str]:
    """The kernel's arguments with this label, in order."""
    return [arg for arg in for_kernel(args) if label(arg) == name]


def matches(arg: str, patterns: Iterable[str]) -> bool:
    """`name` matches every value, `name=value` that one."""
    forms = (plain(arg), key(arg))
    return any(plain(pattern) in forms for pattern in patterns)


class Edit(NamedTuple):
    """What we want of a line. `remove` is about other people's arguments: it never takes away one of `add`."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def labels(self) -> list[str]:
        return list(dict.fromkeys(map(label, self.add + self.remove)))

    def about(self, name: str) -> Edit:
        return Edit(tuple(labelled(self.add, name)), tuple(labelled(self.remove, name)))

    def show(self) -> str:
        return " ".join([*self.add, *(f"no {pattern}" for pattern in self.remove)])

    def applied_to(self, args: Sequence[str]) -> list[str]:
        head = for_kernel(args)
        return [*(arg for arg in head if not matches(arg, self.remove)), *self.add, *args[len(head) :]]
