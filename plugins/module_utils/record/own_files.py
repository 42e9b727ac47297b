# SPDX-License-Identifier: GPL-3.0-or-later
"""Our own files, known by their text where the record has been lost."""

from __future__ import annotations

from ..host import Host

_PLACES = (
    "/etc/default/grub.d/*epyc*",
    "/etc/epyc/*",
    "/etc/epyc/*.d/*",
    "/etc/kernel/*.d/*epyc*",
    "/etc/sysctl.d/*epyc*",
    "/etc/systemd/system/*.d/*epyc*",
    "/etc/systemd/system/epyc-*",
    "/etc/tmpfiles.d/*epyc*",
    "/etc/udev/rules.d/*epyc*",
)


def is_ours(content: str) -> bool:
    """Text files say so in their first lines, and the boot program holds our code."""
    return " by ccx.epyc" in content[:300] or (content.startswith("PK") and "epyc/cli.py" in content)


def leftovers(host: Host) -> list[str]:
    return [path for place in _PLACES for path in host.glob(place) if is_ours(host.head(path, 300))]
