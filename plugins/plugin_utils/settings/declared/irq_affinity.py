# SPDX-License-Identifier: GPL-3.0-or-later
"""Settings of interrupts."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ....module_utils.errors import EpycError
from ....module_utils.irq.policy import SELECTORS
from .. import kinds
from ..setting import Setting

if TYPE_CHECKING:
    from ..generated.values import IrqRule

_ROLE = ("irq_affinity", "devices")
PATTERN = kinds.text(r"[^\s/]{1,64}", "a name, in which * and ? are wildcards")
_ADDRESS = kinds.text(
    r"(?:[0-9A-Fa-f*?]{1,8}:){1,2}[0-9A-Fa-f*?]{1,2}(?:\.[0-7*?])?", 'a PCI address in quotes, such as "0000:41:00.0"'
)


def _address(value: object) -> str:
    # YAML reads an unquoted 0000:41:00.0 as a number in base 60. From 3600 on, several addresses give the same one.
    if isinstance(value, float) and 0 <= value < 3600:
        value = f"{int(value) // 60:02}:{int(value) % 60:02}.{round(value * 10) % 10}"
    address = str(_ADDRESS.parse(value)).lower()
    if address.count(":") == 1 and not re.match(r"[0-9a-f]{4}", address):
        address = f"0000:{address}"
    return address if "." in address or address.endswith("*") else f"{address}.*"


def _whole(rule: IrqRule) -> IrqRule:
    if not rule.keys() & set(SELECTORS):
        raise EpycError("it must pick devices by name, driver or address")
    if not rule.keys() - set(SELECTORS):
        raise EpycError("it must give its devices a mode, cpus, xps or rps")
    if "mode" in rule and "cpus" in rule:
        raise EpycError("it has both mode and cpus; keep one")
    return rule


ADDRESS = kinds.Kind(_address, _ADDRESS.schema, _ADDRESS.text)
DEVICE_PATTERNS = {"name": PATTERN, "driver": PATTERN, "address": ADDRESS}
_RULE = kinds.fields(
    "IrqRule",
    {
        **DEVICE_PATTERNS,
        "mode": kinds.choice("local", "reserved", "unmanaged"),
        "cpus": kinds.cpus(),
        "xps": kinds.boolean(),
        "rps": kinds.boolean(),
    },
)

SETTINGS = (
    Setting(
        "irq_mode",
        kinds.choice("irqbalance", "local", "reserved"),
        _ROLE,
        "Who places interrupts: irqbalance, grouped by L3; pins spread over each device's node; "
        "or pins on the nearest reserved CPUs.",
    ),
    Setting(
        "irq_rules",
        kinds.list_of(kinds.checked(_RULE, _whole), 256),
        _ROLE,
        "Exceptions for devices picked by `name`, `driver` or `address`: their own `mode` or `cpus`, "
        "and `xps` and `rps`. For each option, the first rule that matches wins.",
    ),
)
