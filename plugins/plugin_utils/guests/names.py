# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests whose names YAML has read as numbers. The host's domains tell what was written."""

from __future__ import annotations

from ...module_utils.errors import EpycError
from ..planning.listed import recorded_names
from ..planning.planner import Planner
from ..settings import names


def check_names(planner: Planner, declared: list[str]) -> None:
    """Refuse a name that may stand for another domain's, and note one that no domain confirms."""
    virt = planner.facts["state"]["virt"]
    domains = {domain["name"] for domain in virt["defined"] + virt["running"]}
    unlisted, tuned = sorted(domains - set(declared)), domains & set(recorded_names(planner))
    unconfirmed = []
    for name in declared:
        others = names.other_spellings(name, unlisted)
        if others and name not in tuned:
            raise EpycError(
                f"YAML read the name of {name} as a number, and would read that of the domain {others[0]} the same; "
                "put the name that you mean in quotes"
            )
        if others or name not in domains:
            unconfirmed.append(name)
    for note in names.doubt("epyc_guests", unconfirmed):
        planner.note(note)
