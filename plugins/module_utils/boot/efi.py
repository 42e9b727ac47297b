# SPDX-License-Identifier: GPL-3.0-or-later
"""What a boot loader tells the system it has started, through EFI variables."""

from __future__ import annotations

from ..host import Host

_VENDOR = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def loader_variable(host: Host, name: str) -> str:
    try:
        data = host.read_bytes(f"/sys/firmware/efi/efivars/{name}-{_VENDOR}") or b""
    except OSError:
        return ""
    # The first four bytes are the variable's attributes.
    return data[4:].decode("utf-16-le", "replace").rstrip("\0")
