# SPDX-License-Identifier: GPL-3.0-or-later
"""tuned's post-loaded profile, which it adds to whichever profile is chosen.

Item: `name` (the path of the file that names it) and `profile`.
"""

from __future__ import annotations

from typing import Any

from ..change.resource import Outcome
from .file import File, text_of

# A running tuned would write its old value back at the next change of profile.
_RESTART = ["systemctl", "try-restart", "tuned.service"]


class PostLoaded(File):
    affects_others = True
    cause = "`tuned-adm off` or an operator changed it"

    def wanted(self) -> dict[str, Any]:
        self.ledger.update(profile=self.items[-1]["profile"], then=[_RESTART])
        stat = self.host.stat(self.name)
        return {self.name: {"content": f"{self.ledger['profile']}\n", "mode": stat.mode if stat else 0o644}}

    def as_original(self, cell: str, found: Any) -> Any:
        """After a lost record it can name our profile already, and tuned loads none at all if that is gone."""
        return {**found, "content": ""} if text_of(found).strip() == self.ledger["profile"] else found

    def converge(self) -> list[Outcome]:
        if not self.items and self.host.value(self.name) != self.ledger.get("profile"):
            # It names someone else's profile by now, or tuned is gone.
            self.ledger["originals"] = {}
        return super().converge()

    def show(self, values: dict[str, Any]) -> str:
        value = values.get(self.name)
        return text_of(value).strip() or "none"


RESOURCE = PostLoaded
