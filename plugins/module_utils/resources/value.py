# SPDX-License-Identifier: GPL-3.0-or-later
"""Any kernel attribute that the operator names, by a path that may have wildcards."""

from __future__ import annotations

import re
import stat
from contextlib import suppress
from functools import cached_property
from typing import Literal

from ..errors import EpycError, NotApplicable
from ..owned import require_free
from ..record.model import Item, Ledger
from .knob import Attributes

_SWITCHES = {"y": "1", "n": "0"}
# Setting one of such a pair zeroes the other, so both are recorded. Only the ratio can be written as 0.
_RATIO_OR_BYTES = re.compile(r"(/proc/sys/vm/dirty(?:_background)?)_(?:ratio|bytes)")


class ValueItem(Item):
    kind: Literal["value"]
    value: str
    # Whether a kernel without it is worth a warning. A profile's values are not.
    is_expected: bool


def is_same(found: str, wanted: str) -> bool:
    """The kernel prints with tabs, in hex, as a padded mask, or as Y and N."""
    if found.split() == wanted.split() or _SWITCHES.get(found.lower(), found) == _SWITCHES.get(wanted.lower(), wanted):
        return True
    is_mask = bool(re.fullmatch(r"0[0-9a-f]+|[0-9a-f]+(,[0-9a-f]{8})+|[0-9]*[a-f][0-9a-f]*", found))
    with suppress(ValueError):
        one, other = (int(text.replace(",", ""), 16) if is_mask else int(text, 0) for text in (found, wanted))
        return one == other
    return False


class Value(Attributes[ValueItem, Ledger]):
    kind = "value"

    def wanted(self) -> dict[str, str]:
        if not self._values:
            if self.items[-1]["is_expected"]:
                self.run.warnings.append(f"this kernel has no {self.name}; check its spelling, or load its module")
            raise NotApplicable(f"this kernel has no {self.name}")
        for path in self._values:
            self._require_plain(path)
        if pair := _RATIO_OR_BYTES.fullmatch(self.name):
            return {f"{pair[1]}_ratio": "0", f"{pair[1]}_bytes": "0", **self._values}
        return self._values

    def read(self, part: str) -> str:
        found, wanted = super().read(part), self._values.get(part)
        return wanted if wanted is not None and is_same(found, wanted) else found

    def as_original(self, part: str, found: str) -> str:
        """As the kernel prints it, which is what an undo reads back."""
        return super().read(part)

    def require_writable(self, part: str) -> None:
        if not self._mode(part) & stat.S_IWUSR:
            raise EpycError(f"{part} is read-only")

    def write(self, part: str, value: str) -> None:
        if self.read(part) != value:
            super().write(part, value)

    @cached_property
    def _values(self) -> dict[str, str]:
        return dict.fromkeys(self.host.glob(self.name), self.items[-1]["value"]) if self.items else {}

    def _require_plain(self, path: str) -> None:
        require_free(path)
        require_free(self.host.resolve(path))
        if self.host.is_dir(path):
            raise EpycError(f"{path} is a folder")
        if not self._mode(path) & stat.S_IRUSR:
            raise EpycError(f"{path} is write-only: it makes the kernel act, and has no value that could be put back")
        if "\n" in (self.host.value(path) or ""):
            raise EpycError(f"{path} reads as several lines, so its value could not be put back")

    def _mode(self, path: str) -> int:
        found = self.host.stat(path)
        return found.mode if found else 0
