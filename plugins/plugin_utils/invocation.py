# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line that we suggest next, made from the one that the operator ran."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple


class Invocation(NamedTuple):
    """Extra variables may be secrets, so it tells only that there were some."""

    inventories: Sequence[str] = ()
    had_extra_vars: bool = False

    def command(self, playbook: str, *options: str) -> str:
        sources = [word for source in self.inventories or ["INVENTORY"] for word in ("-i", source)]
        return shlex.join(["ansible-playbook", *sources, f"ccx.epyc.{playbook}", *options])
