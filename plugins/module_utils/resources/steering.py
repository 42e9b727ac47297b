# SPDX-License-Identifier: GPL-3.0-or-later
"""XPS and RPS of the NICs whose rules ask for them. A part is named by device, port and queue."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from .. import cpuset
from ..errors import NotApplicable
from ..irq.assignment import transmit_groups
from ..irq.inventory import Source, read_sources
from ..irq.policy import Policy, PolicyFields, matches
from ..record.model import Ledger
from ..state.power import CPU
from ..topology.sysfs import numbered
from .base import ValueResource
from .knob import require_writable

Feature = Literal["xps", "rps"]
_QUEUE_PREFIX: dict[Feature, str] = {"xps": "tx-", "rps": "rx-"}


class SteeringItem(PolicyFields):
    kind: Literal["steering"]


class Steering(ValueResource[SteeringItem, Ledger, str]):
    kind = "steering"
    cause = "the driver reset it, or another tool changed it"

    def wanted(self) -> dict[str, str]:
        policy, parts = Policy(self.items), {}
        for source, feature, paths in self._queues:
            enabled = next((rule[feature] for rule in policy.rules if feature in rule and matches(rule, source)), None)
            if enabled is None:
                continue
            if not enabled:
                groups = [frozenset[int]()] * len(paths)
            elif feature == "xps":
                groups = transmit_groups(policy.ccxs, len(paths))
            else:
                groups = [self._receivers(policy, source)] * len(paths)
            parts.update({part: _padded(cpus, self.read(part)) for part, cpus in zip(paths, groups)})
        return parts

    def read(self, part: str) -> str:
        value = self.host.value(self._paths[part]) if part in self._paths else None
        if value is None:
            raise NotApplicable(f"the queue {part} is gone")
        require_writable(self.host, self._paths[part])
        return value

    def write(self, part: str, value: str) -> None:
        self.host.poke(self._paths[part], value)

    def restored(self, part: str, original: str) -> str:
        """The number of CPUs may have changed since, and with it the width of every mask."""
        cpus, online = cpuset.from_mask(original), cpuset.parse(self.host.value(f"{CPU}/online") or "")
        return _padded(cpus & online if online else cpus, self.read(part))

    def show(self, values: dict[str, str]) -> str:
        return super().show({part: cpuset.to_list(cpuset.from_mask(mask)) or "off" for part, mask in values.items()})

    def _receivers(self, policy: Policy, source: Source) -> cpuset.CpuSet:
        """The nearest CPUs that the kernel accepts: it drops isolated and tickless ones from the mask."""
        barred = [cpuset.parse(self.host.value(f"{CPU}/{name}") or "") for name in ("isolated", "nohz_full")]
        return next(iter(policy.by_distance(source.node, policy.cpus.difference(*barred))), frozenset())

    @cached_property
    def _queues(self) -> list[tuple[Source, Feature, dict[str, str]]]:
        return [found for source in read_sources(self.host) for found in self._queues_of(source)]

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {part: path for _, _, paths in self._queues for part, path in paths.items()}

    def _queues_of(self, source: Source) -> Iterator[tuple[Source, Feature, dict[str, str]]]:
        for port, name in enumerate(source.names):
            folder = f"/sys/class/net/{name}/queues"
            for feature, prefix in _QUEUE_PREFIX.items():
                paths = {
                    f"{source.address}/{port}/{prefix}{queue}": f"{folder}/{prefix}{queue}/{feature}_cpus"
                    for queue in numbered(self.host, folder, prefix)
                }
                # A NIC with a single transmit queue has the file, and refuses to read it.
                yield source, feature, {part: path for part, path in paths.items() if self.host.value(path)}


def _padded(cpus: cpuset.CpuSet, like: str) -> str:
    """The mask as the kernel will show it: at the width of the one that it shows now."""
    digits = cpuset.to_mask(cpus).replace(",", "").zfill(len(like.replace(",", "")))
    return re.sub(r"(?<=.)(?=(?:.{8})+$)", ",", digits)
