# SPDX-License-Identifier: GPL-3.0-or-later
"""tuned's post-loaded profile, which it adds to whichever profile is chosen."""

from __future__ import annotations

from typing import Literal

from ..outcome import Outcome
from ..record.model import Item, Ledger
from .file import Content, OneFile, text_of

# A running tuned would write its old value back at the next change of profile.
_RESTART = ["systemctl", "try-restart", "tuned.service"]


class TunedItem(Item):
    """Its name is the path of the file that names the profile."""

    kind: Literal["tuned"]
    profile: str


class TunedLedger(Ledger, total=False):
    profile: str


class PostLoaded(OneFile[TunedItem, TunedLedger]):
    kind = "tuned"
    affects_others = True
    cause = "`tuned-adm off` or an operator changed it"

    def wanted(self) -> dict[str, Content | None]:
        self.ledger["profile"] = self.items[-1]["profile"]
        stat = self.host.stat(self.name)
        return {self.name: {"content": f"{self.ledger['profile']}\n", "mode": stat.mode if stat else 0o644}}

    def as_original(self, part: str, found: Content | None) -> Content | None:
        """After a lost record it can name our profile already, and tuned loads none at all if that is gone."""
        return {**found, "content": ""} if found and text_of(found).strip() == self.ledger["profile"] else found

    def before_writing(self) -> None:
        self.run.later(_RESTART)

    def converge(self) -> list[Outcome]:
        if not self.items and self.host.value(self.name) != self.ledger.get("profile"):
            # It names someone else's profile by now, or tuned is gone.
            self.originals.clear()
        return super().converge()

    def show(self, values: dict[str, Content | None]) -> str:
        value = values.get(self.name)
        return text_of(value).strip() or "none"
