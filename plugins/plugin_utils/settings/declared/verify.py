# SPDX-License-Identifier: GPL-3.0-or-later
"""Settings of `verify` and `revert`."""

from __future__ import annotations

from .. import kinds
from ..setting import HOST_ROLES, Setting

SETTINGS = (
    Setting(
        "verify_fail_on_pending",
        kinds.boolean(),
        ("verify",),
        "Whether a pending reboot fails a host, as drift does.",
        default=False,
        tunes_host=False,
    ),
    Setting(
        "verify_textfile",
        kinds.text(r"/[^\x00-\x1f]*\.prom", "an absolute path that ends in .prom"),
        ("verify",),
        "A file on the host, in node_exporter's textfile directory, for the results.",
        tunes_host=False,
    ),
    Setting(
        "verify_noise_seconds",
        kinds.integer(0, 600),
        ("verify",),
        "For how long to watch the isolated CPUs, to name what interrupts them. That fails no host.",
        default=0,
        tunes_host=False,
    ),
    Setting(
        "revert_roles",
        kinds.list_of(kinds.choice(*HOST_ROLES), split=r"[\s,]+"),
        ("revert",),
        "The roles whose changes `revert` undoes; all of them if it is not defined, and none if it is empty.",
        tunes_host=False,
    ),
)
