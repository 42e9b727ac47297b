# SPDX-License-Identifier: GPL-3.0-or-later
"""What the host's kernel can do. It takes any argument on its line, and ignores those that it was built without."""

from __future__ import annotations

import re

from .planner import Planner

# The mainline release that brought each isolation flag and each mode of amd-pstate.
_SINCE = {"managed_irq": (5, 6), "passive": (5, 17), "active": (6, 3), "guided": (6, 4)}
# These backport so much that their version says nothing of what is missing.
_BACKPORTING = ("redhat", "suse")


def is_before(planner: Planner, *version: int) -> bool:
    match = re.match(r"(\d+)\.(\d+)", planner.facts["kernel"] or "")
    return match is not None and tuple(map(int, match.groups())) < version


def is_too_old_for(planner: Planner, feature: str) -> bool:
    """By its version alone."""
    return is_before(planner, *_SINCE.get(feature, ()))


def isolation_obstacle(planner: Planner, kind: str) -> str:
    """Why this kernel would ignore one of `epyc_isolation`'s kinds; empty if it would not."""
    if kind in planner.facts["state"]["system"]["kernel_lacks"]:
        return f"this kernel was built without {kind}; boot one that has it, and run site again"
    return _age_obstacle(planner, kind)


def amd_pstate_obstacle(planner: Planner, mode: str) -> str:
    cpu = planner.facts["cpu"]
    if cpu["vendor"] not in (None, "AuthenticAMD") or cpu["zen"] == "1" or planner.facts["virtual"]:
        return "amd-pstate needs a Zen 2 or later CPU, and is not for guests"
    if "amd_pstate" in planner.facts["state"]["system"]["kernel_lacks"]:
        return "this kernel was built without amd-pstate"
    return "" if planner.facts["state"]["power"]["driver"] == "amd-pstate-epp" else _age_obstacle(planner, mode)


def _age_obstacle(planner: Planner, feature: str) -> str:
    if planner.facts["state"]["system"]["family"] in _BACKPORTING or not is_too_old_for(planner, feature):
        return ""
    return "{} needs Linux {}.{} or later; boot such a kernel, and run site again".format(feature, *_SINCE[feature])
