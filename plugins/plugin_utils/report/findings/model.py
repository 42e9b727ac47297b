# SPDX-License-Identifier: GPL-3.0-or-later
"""A finding, and what the checks get to see. They are pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ....module_utils.audit.model import Readings
from ....module_utils.boot import cpu_lists, line
from ....module_utils.state.model import Facts
from ....module_utils.topology.model import Device
from ...planning.layout import Layout
from ...planning.planner import Planner

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


class Finding(NamedTuple):
    """Only `evidence` varies by host, so that equal findings can be grouped. Backticks in the others mark code."""

    id: str
    severity: Severity
    title: str
    evidence: str
    cost: str
    mend: str


@dataclass
class AuditedHost:
    """One host. Whatever its plan asks for is the operator's choice, and no finding."""

    planner: Planner
    plan: Mapping[str, Any]
    readings: Readings

    @property
    def facts(self) -> Facts:
        return self.planner.facts

    @property
    def is_dom0(self) -> bool:
        """Then the layout is the machine's, and the kernel's CPU numbers are not."""
        return self.facts["state"]["virt"]["xen"]

    @cached_property
    def layout(self) -> Layout:
        """As it is now; the planner's is that of the next boot."""
        return Layout(self.facts)

    @cached_property
    def unplanned_args(self) -> list[str]:
        """The running kernel's arguments, but for the plan's and those that the next boot changes anyway."""
        last = max(self.planner.layout.cpus | self.planner.layout.offline)
        planned = {cpu_lists.normal(arg, last) for arg in self.plan["kernel_args"]}
        running = line.for_kernel(line.split(self.facts["state"]["system"]["cmdline"]))
        pending = self.facts["state"]["pending"]
        return [arg for arg in running if cpu_lists.normal(arg, last) not in planned and line.label(arg) not in pending]


def device_label(device: Device) -> str:
    return f"{device['names'][0]} ({device['address']})" if device["names"] else device["address"]
