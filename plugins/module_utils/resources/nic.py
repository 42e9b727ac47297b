# SPDX-License-Identifier: GPL-3.0-or-later
"""Queues, rings and coalescing of the NICs that rules pick. A part is named by device, port and value."""

from __future__ import annotations

from functools import cached_property
from typing import Literal, NamedTuple

from ..errors import EpycError, NotApplicable, Rejected
from ..irq.inventory import Source, read_sources
from ..irq.policy import DevicePatterns, Policy, PolicyFields, matches
from ..record.model import Ledger
from .base import ValueResource
from .run import Mode

_LINK_SECONDS = 60


class _Field(NamedTuple):
    """A place in one of the structures of linux/ethtool.h. The command that sets it follows the one that gets it."""

    get: int
    size: int
    place: int
    maximum: int | None = None


_CHANNELS, _RINGS, _COALESCE = (0x3C, 8), (0x10, 8), (0x0E, 22)
# In the order of writing: a driver takes no fixed delay while it adapts.
_FIELDS = {
    "queues": _Field(*_CHANNELS, 7, 3),
    "rx_queues": _Field(*_CHANNELS, 4, 0),
    "tx_queues": _Field(*_CHANNELS, 5, 1),
    "rx_ring": _Field(*_RINGS, 4, 0),
    "tx_ring": _Field(*_RINGS, 7, 3),
    "adaptive_rx": _Field(*_COALESCE, 9),
    "adaptive_tx": _Field(*_COALESCE, 10),
    "rx_usecs": _Field(*_COALESCE, 0),
    "rx_frames": _Field(*_COALESCE, 1),
    "tx_usecs": _Field(*_COALESCE, 4),
    "tx_frames": _Field(*_COALESCE, 5),
}


class NicRule(DevicePatterns):
    # By the names above. `queues` may be `auto`.
    values: dict[str, int | str]


class NicsItem(PolicyFields):
    """The fields of the policy tell which CPUs serve each device."""

    kind: Literal["nics"]
    nics: list[NicRule]


class Nics(ValueResource[NicsItem, Ledger, int]):
    kind = "nics"
    cause = "the driver was reloaded, or another tool changed it"

    def wanted(self) -> dict[str, int]:
        parts: dict[str, int] = {}
        if self.host.is_capture and not any(self._answer(name, _FIELDS["queues"]) for _, name in self._ports.values()):
            raise NotApplicable("a sysroot cannot be asked for a NIC's queues, rings or coalescing")
        for port, (source, name) in self._ports.items():
            rules = [rule for rule in self.items[-1]["nics"] if matches(rule, source)]
            asked = {key: value for rule in reversed(rules) for key, value in rule["values"].items()}
            channels = self._answer(name, _FIELDS["queues"]) if "queues" in asked else None
            if channels and not channels[3]:
                asked["rx_queues"] = asked["tx_queues"] = asked.pop("queues")
            for key in (key for key in _FIELDS if key in asked):
                if (value := self._fitted(source, name, key, asked[key])) is not None:
                    parts[f"{port}/{key}"] = value
        for rule in self.items[-1]["nics"]:
            if not any(matches(rule, source) for source, _ in self._ports.values()):
                picks = " ".join(str(value) for key, value in rule.items() if key != "values")
                self.run.warnings.append(f"epyc_nics: no NIC matches {picks}; for a bond or a VLAN, name its ports")
        if not parts and not self.originals:
            raise NotApplicable("no NIC matches a rule now")
        return parts

    def read(self, part: str) -> int:
        name, field = self._locate(part)
        if (fields := self._answer(name, field)) is None:
            raise NotApplicable(f"{name} no longer tells its {part.rpartition('/')[2]}")
        return fields[field.place]

    def write(self, part: str, value: int) -> None:
        """Most changes close the link and open it again. One after which it stays down is taken back."""
        (name, field), before = self._locate(part), self.read(part)
        had_link = self._has_link(name)
        self._set(name, field, value)
        asked = f"{part.rpartition('/')[2]} {value}"
        if had_link and not self._regains_link(name):
            self._set(name, field, before)
            state = "is up again" if self._regains_link(name) else "is still down"
            raise Rejected(f"{name} lost its link with {asked}; with {before} it {state}")
        if (taken := self.read(part)) != value:
            self._set(name, field, before)
            if had_link:
                self._regains_link(name)
            raise Rejected(f"the driver of {name} makes {taken} of {asked}, so give that; it has {before} again")

    def label(self, part: str) -> str:
        return f"{self._locate(part)[0]} {part.rpartition('/')[2]}"

    @cached_property
    def _ports(self) -> dict[str, tuple[Source, str]]:
        """A name may change, and an address does not."""
        return {
            f"{source.address}/{number}": (source, name)
            for source in read_sources(self.host)
            for number, name in enumerate(name for name in source.names if self.host.exists(f"/sys/class/net/{name}"))
        }

    def _locate(self, part: str) -> tuple[str, _Field]:
        port, _, key = part.rpartition("/")
        if port not in self._ports:
            raise NotApplicable(f"the port {port} is gone")
        return self._ports[port][1], _FIELDS[key]

    def _answer(self, name: str, field: _Field) -> list[int] | None:
        return self.host.ask_nic(name, field.get, field.size)

    def _fitted(self, source: Source, name: str, key: str, value: int | str) -> int | None:
        """None where `auto` has nothing to choose. At boot, one NIC that cannot be set must not hold up the others."""
        field = _FIELDS[key]
        fields = self._answer(name, field)
        most = None if fields is None or field.maximum is None else fields[field.maximum]
        if value == "auto":
            serving = Policy(self.items).pools(source)[0][:1]
            return min(len(serving[0]), most) if most and serving else None
        if fields is not None and (most is None or int(value) <= most):
            return int(value)
        fault = f"{name} takes at most {most} for {key}" if fields else f"the driver of {name} cannot set {key}"
        if self.run.mode is not Mode.BOOT:
            raise EpycError(f"epyc_nics: {fault}")
        self.run.warnings.append(fault)
        return None

    def _set(self, name: str, field: _Field, value: int) -> None:
        fields = self._answer(name, field) or []
        self.host.set_nic(name, field.get + 1, [*fields[: field.place], value, *fields[field.place + 1 :]])

    def _has_link(self, name: str) -> bool:
        return self.host.value(f"/sys/class/net/{name}/carrier") == "1"

    def _regains_link(self, name: str) -> bool:
        self.host.wait_until(lambda: self._has_link(name), _LINK_SECONDS)
        return self._has_link(name)
