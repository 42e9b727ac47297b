# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens a record of any format that a release has written, as the current one."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ..errors import EpycError
from .format_1 import to_format_2

FORMAT = 2
# By the format that each starts from.
_MIGRATIONS = {1: to_format_2}


def parse(text: str, path: str) -> dict[str, Any]:
    def damaged(cause: str) -> EpycError:
        return EpycError(
            f"{path} is damaged ({cause}). It is left as it is: restore it from a backup, "
            "or move it away and run site, which recognises our own files but not the other original values."
        )

    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(str(error)) from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise damaged("it has no format number")
    if version > FORMAT:
        raise EpycError(
            f"{path} has format {version}, and this release reads up to {FORMAT}. "
            "It is left as it is: use the newer release of ccx.epyc that wrote it."
        )
    for section, is_whole in _SECTIONS.items():
        if not is_whole(data.get(section)):
            raise damaged(f"its section {section!r} is missing or malformed")
    try:
        for older in range(version, FORMAT):
            _MIGRATIONS[older](data)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(f"it is not as format {version} was written: {error!r}") from None
    return dict(data)


def _list_of(value: object, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(check, value))


def _dict_of(value: object, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, dict) and all(map(check, value.values()))


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_item(value: object) -> bool:
    return isinstance(value, dict) and _is_text(value.get("kind")) and _is_text(value.get("name"))


def _is_subject(value: object) -> bool:
    return (
        isinstance(value, dict)
        and _list_of(value.get("items"), _is_item)
        and _list_of(value.get("layouts"), _is_text)
        and _list_of(value.get("cores", []), _is_text)
        and "memo" in value
    )


def _is_ledger(value: object) -> bool:
    return isinstance(value, dict) and _is_text(value.get("role")) and isinstance(value.get("originals", {}), dict)


_SECTIONS: dict[str, Callable[[object], bool]] = {
    "wanted": lambda value: _dict_of(value, lambda subjects: _dict_of(subjects, _is_subject)),
    "ledgers": lambda value: _dict_of(value, _is_ledger),
    "directories": lambda value: _list_of(value, _is_text),
    "todo": lambda value: _list_of(value, lambda argv: bool(argv) and _list_of(argv, _is_text)),
}
