# SPDX-License-Identifier: GPL-3.0-or-later
"""Settings for other tools that write the values we write."""

from __future__ import annotations

from .. import kinds
from ..setting import LIVE_ROLES, Setting

_ROLES = ("general", *LIVE_ROLES)

SETTINGS = (
    Setting(
        "tuned",
        kinds.choice("coexist", "takeover"),
        (*_ROLES, "kernel_cmdline"),
        "`coexist`, the default, keeps tuned and applies our values after its profile. `takeover` stops and masks it.",
    ),
    Setting(
        "disable_neighbours",
        kinds.list_of(kinds.choice("power-profiles-daemon", "cpufrequtils", "ksmtuned", "numad"), split=r"[\s,]+"),
        _ROLES,
        "Other tuning services to stop and mask, where they are installed.",
    ),
)
