# SPDX-License-Identifier: GPL-3.0-or-later
"""Recognises the machine that Ansible itself runs on."""

from __future__ import annotations

from ..module_utils.host import Host
from ..module_utils.state.model import State


def is_controller(state: State) -> bool:
    """The boot id tells, whatever name the host is reached by, and also when Ansible runs in a container."""
    return bool(state["boot_id"]) and state["boot_id"] == Host().boot_id()
