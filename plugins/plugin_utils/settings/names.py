# SPDX-License-Identifier: GPL-3.0-or-later
"""Names that YAML has read as something else. By then `007` and `7` are the same, so the spelling is lost."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

import yaml

from ...module_utils.errors import EpycError
from ..wording import some
from . import kinds


class FromNumber(str):
    """A name that arrived as a number, or was made from one. Give Ansible `str(name)`: it takes no subclass."""


def name(pattern: str, what: str) -> kinds.Kind:
    text = kinds.text(pattern, what)

    def parse(value: object) -> str:
        if isinstance(value, bool):
            raise EpycError("YAML reads yes, no, on, off, true and false as booleans; put the name in quotes")
        word: str = text.parse(value)
        return word if isinstance(value, str) else FromNumber(word)

    return kinds.Kind(parse, text.schema, text.text)


def device(pattern: str, what: str) -> kinds.Kind:
    """No device is named by a fraction."""
    text = kinds.text(pattern, what)

    def parse(value: object) -> str:
        if isinstance(value, float):
            raise EpycError("YAML reads a PCI address without letters as a number; put it in quotes")
        return str(text.parse(value))

    return kinds.Kind(parse, text.schema, text.text)


def derived(original: str, text: str) -> str:
    """`text`, marked as a FromNumber if the name that it was made from is one."""
    return FromNumber(text) if isinstance(original, FromNumber) else text


def other_spellings(given: str, known: Iterable[str]) -> list[str]:
    """The known names that would have become `given`, had they been written without quotes."""
    if not isinstance(given, FromNumber):
        return []
    return [other for other in known if other != given and _unquoted(other) == given]


def doubt(setting: str, given: Iterable[object]) -> list[str]:
    """A note on those that may have been written otherwise, if there are any."""
    numbers = list(dict.fromkeys(one for one in given if isinstance(one, FromNumber)))
    if not numbers:
        return []
    return [
        f"{setting}: check the {'names' if numbers[1:] else 'name'} {some(numbers)}. YAML reads an unquoted name of "
        "digits as a number, which makes 007 into 7 and 1.10 into 1.1; a name in quotes stays as written."
    ]


def _unquoted(text: str) -> str:
    """A count's suffix, as in `007-2`, is added after YAML has read the rest."""
    match = re.fullmatch(r"([0-9][\w.:]*(?:(?<=[eE])[+-][0-9]+)?)(-[0-9]+)?", text, re.ASCII)
    if match is None:
        return text
    with suppress(ValueError, yaml.YAMLError):
        # JSON and INI inventories take 1e3 for a number, although YAML 1.1 does not.
        is_power = re.fullmatch(r"[0-9.]+[eE][+-]?[0-9]+", match[1])
        return f"{float(match[1]) if is_power else yaml.safe_load(match[1])}{match[2] or ''}"
    return text
