# SPDX-License-Identifier: GPL-3.0-or-later
"""What the host runs for its users."""

from __future__ import annotations

from ..host import Host
from .model import Work


def read_work(host: Host) -> Work:
    return Work(present=[], guests=[], jobs=0, pods=0, beneath_slices=[], kubelet_reserved=None)
