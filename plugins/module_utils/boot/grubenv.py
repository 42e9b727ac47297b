# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB's environment block: `name=value` lines, padded with `#` to a fixed size."""

from __future__ import annotations

import re
from collections.abc import Mapping

from . import line

_VARIABLE = re.compile(r"^([^#=\n][^=\n]*)=((?:[^\\\n]|\\.)*)", re.MULTILINE | re.DOTALL)
_REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


def parse(text: str | None) -> dict[str, str]:
    return {name: re.sub(r"\\(.)", r"\1", value, flags=re.DOTALL) for name, value in _VARIABLE.findall(text or "")}


def span(text: str, name: str) -> tuple[int, int] | None:
    """Where a variable's value is written."""
    return next((match.span(2) for match in _VARIABLE.finditer(text) if match[1] == name), None)


def reference(word: str) -> str | None:
    """The variable, if the word is nothing but one, as `$tuned_params` is."""
    match = _REFERENCE.fullmatch(word)
    return (match[1] or match[2]) if match else None


def expand(words: list[str], variables: Mapping[str, str]) -> list[str]:
    found: list[str] = []
    for word in words:
        name = reference(word)
        found += line.GRUB_WORD.findall(variables.get(name, "")) if name else [word]
    return found
