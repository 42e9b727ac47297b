# SPDX-License-Identifier: GPL-3.0-or-later
"""A setting that the planner found to have no meaning on this host, so that `site` and `verify` say so."""

from __future__ import annotations

from typing import Literal

from ..outcome import NOT_APPLICABLE, Outcome
from ..record.model import Item, Ledger
from .base import Resource


class InapplicableItem(Item):
    """Its name is the setting's."""

    kind: Literal["inapplicable"]
    reason: str


class Inapplicable(Resource[InapplicableItem, Ledger]):
    kind = "inapplicable"

    def converge(self) -> list[Outcome]:
        return [Outcome(NOT_APPLICABLE, detail=item["reason"], label=self.name) for item in self.items[-1:]]
