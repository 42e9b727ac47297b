# SPDX-License-Identifier: GPL-3.0-or-later
"""An owner's own arguments to QEMU. libvirt and Proxmox put them last, where they override what tuning sets."""

from __future__ import annotations

from collections.abc import Iterable

_FLAGS = {"no_cpu_argument": {"cpu"}, "no_smp_argument": {"smp"}, "no_memory_argument": {"m", "numa", "mem-path"}}


def lacks(words: Iterable[str]) -> list[str]:
    """QEMU takes a flag with one dash or two."""
    flags = {word.lstrip("-") for word in words if word.startswith("-")}
    return [name for name, competing in _FLAGS.items() if flags & competing]
