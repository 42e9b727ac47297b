# SPDX-License-Identifier: GPL-3.0-or-later
"""Which CPUs may serve a device. The plan holds the policy; devices are matched on the host, since they come and go."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal, TypedDict, TypeVar

from ..cpuset import CpuSet, parse
from ..record.model import Item, merged
from .inventory import Source


class DevicePatterns(TypedDict, total=False):
    """Those that are given must all match a device."""

    name: str
    driver: str
    address: str


class Rule(DevicePatterns, total=False):
    # Where its IRQs go: `local`, `unmanaged`, or `reserved` with those CPUs; or else to `cpus`.
    mode: str
    reserved: str
    cpus: str
    xps: bool
    rps: bool


class CcxCores(TypedDict):
    node: int | None
    # Each core's CPU list, with spaces between.
    cores: str


class PolicyFields(Item, total=False):
    """What the items for pins and for steering say. The mode's item and the rules' item each have some of it."""

    # For the devices that no rule places, as in a rule.
    mode: str
    reserved: str
    rules: list[Rule]
    ccxs: list[CcxCores]
    # By node, and then by the other node.
    distances: dict[str, dict[str, int]]


Selector = Literal["name", "driver", "address"]
SELECTORS: tuple[Selector, ...] = ("name", "driver", "address")
# Past any distance that firmware can state, which is one byte.
_NO_DISTANCE = 256
_AnyRule = TypeVar("_AnyRule", bound=DevicePatterns)


def matches(rule: DevicePatterns, source: Source) -> bool:
    offered = {"name": source.names, "driver": [source.driver or ""], "address": [source.address]}
    return source.on_pci and all(
        any(fnmatchcase(word, rule[selector]) for word in offered[selector] if word)
        for selector in SELECTORS
        if selector in rule
    )


def placing_rule(rules: list[_AnyRule], source: Source) -> _AnyRule | None:
    """The first rule that says where this device's IRQs go."""
    return next((rule for rule in rules if ("mode" in rule or "cpus" in rule) and matches(rule, source)), None)


class Policy:
    """The items of the mode and of the rules, taken together."""

    def __init__(self, items: Sequence[PolicyFields]) -> None:
        fields = merged(items)
        self.rules: list[Rule] = fields.get("rules", [])
        self._default: Rule = {"mode": fields.get("mode", ""), "reserved": fields.get("reserved", "")}
        self._distances: dict[str, dict[str, int]] = fields.get("distances", {})
        self.ccxs = [[parse(core) for core in ccx["cores"].split()] for ccx in fields.get("ccxs", [])]
        self._nodes: dict[str, CpuSet] = {}
        for ccx, cores in zip(fields.get("ccxs", []), self.ccxs):
            self._nodes[str(ccx["node"])] = self._nodes.get(str(ccx["node"]), frozenset()).union(*cores)
        self.cpus: CpuSet = frozenset().union(*self._nodes.values())

    def pools(self, source: Source) -> tuple[list[CpuSet], list[CpuSet]]:
        """Where a device's IRQs belong and where they overflow to, each best first. Both are empty if it is left be."""
        rule = placing_rule(self.rules, source) or self._default
        if "cpus" in rule:
            home = [parse(rule["cpus"])]
        elif rule["mode"] == "reserved":
            home = self.by_distance(source.node, parse(rule["reserved"]))
        elif rule["mode"] == "local" and (source.on_pci or source.node is not None):
            home = self.by_distance(source.node, self.cpus)[:1]
        else:
            return [], []
        return home, self.by_distance(source.node, self.cpus.difference(*home))

    def by_distance(self, node: int | None, cpus: Iterable[int]) -> list[CpuSet]:
        """`cpus` in rings around a node. All are equally near to a device whose node is unknown.

        CPUs that have no node come last for any other device.
        """
        distances = self._distances.get(str(node), {})
        rings: dict[int, CpuSet] = {}
        for other, members in self._nodes.items():
            # Some firmware gives every pair of nodes the same distance.
            distance = 0 if node is not None and other == str(node) else distances.get(other, _NO_DISTANCE)
            rings[distance] = rings.get(distance, frozenset()) | members.intersection(cpus)
        return [rings[distance] for distance in sorted(rings) if rings[distance]]
