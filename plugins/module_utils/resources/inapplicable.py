# SPDX-License-Identifier: GPL-3.0-or-later
"""A setting that the planner found to have no meaning on this host, so that `site` and `verify` say so.

Item: `name` (the setting) and `reason`.
"""

from __future__ import annotations

from ..change.resource import NOT_APPLICABLE, Outcome, Resource


class Inapplicable(Resource):
    def converge(self) -> list[Outcome]:
        return [Outcome(NOT_APPLICABLE, detail=item["reason"], label=self.name) for item in self.items[-1:]]


RESOURCE = Inapplicable
