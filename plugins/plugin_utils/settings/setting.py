# SPDX-License-Identifier: GPL-3.0-or-later
"""The declaration of a setting. The reference, the argument specs and the JSON Schema are generated from these."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from .kinds import Kind

PREFIX = "epyc_"
HOST_ROLES = ("kernel_cmdline", "memory", "cpupower", "irq_affinity", "reserved_cores", "guests", "workloads")


class Keyword(Enum):
    UNMANAGED = "unmanaged"
    ABSENT = "absent"


@dataclass(frozen=True)
class Setting:
    # Without the prefix.
    name: str
    kind: Kind
    # The roles and playbooks that read it; the first is its home in the reference.
    roles: tuple[str, ...]
    description: str
    # Already parsed.
    default: object = None
    # Whether it names something on the host, and so takes `unmanaged` and `absent` and makes `site` act.
    tunes_host: bool = True
    # Read only when asked for, so that a role which has no use for it does not need it defined.
    lazy: bool = False
    # Its value appears in no message.
    secret: bool = False

    @property
    def variable(self) -> str:
        return PREFIX + self.name
