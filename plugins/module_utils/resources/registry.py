# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the class for an item's kind: `RESOURCE` in the module of that name, imported only when needed."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ..change.resource import Resource
from ..errors import EpycError

if TYPE_CHECKING:
    # Ansible and our zipapp ship the files that import statements name. One line for each kind.
    from . import binding as binding
    from . import cmdline as cmdline
    from . import confinement as confinement
    from . import cpufreq as cpufreq
    from . import dom0 as dom0
    from . import domain as domain
    from . import file as file
    from . import hugepages as hugepages
    from . import idle as idle
    from . import inapplicable as inapplicable
    from . import irq as irq
    from . import irqbalance as irqbalance
    from . import knob as knob
    from . import mask as mask
    from . import package as package
    from . import program as program
    from . import steering as steering
    from . import tuned as tuned
    from . import unit as unit


def resource_class(kind: str) -> type[Resource]:
    try:
        found: type[Resource] = import_module(f"{__name__.rpartition('.')[0]}.{kind}").RESOURCE
    except (ModuleNotFoundError, AttributeError):
        raise EpycError(f"this release has no items of kind {kind!r}; use the release that recorded them") from None
    return found
