# SPDX-License-Identifier: GPL-3.0-or-later
"""The state of a systemd unit. Enabling and masking are symlinks, so they work on a sysroot and in a container."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Union

from .. import systemd
from ..errors import EpycError, NotApplicable, Rejected
from ..outcome import CHANGED, Outcome
from ..record.model import Item, Ledger
from ..systemd import DAEMON_RELOAD
from .base import Stage, ValueResource

if TYPE_CHECKING:
    from typing_extensions import NotRequired

_ACTIVE = "active"


# `enabled`: started at boot. `running`: also unmasked, and started now. `masked`: stopped, and kept from starting.
UnitState = Literal["enabled", "running", "masked"]
# Of a link its target, or None for no link; of the part `active`, whether the unit runs.
Value = Union[str, bool, None]


class UnitItem(Item):
    kind: Literal["unit"]
    state: UnitState
    wanted_by: list[str]
    # Whether to mask it even if it is not installed yet.
    in_advance: NotRequired[bool]


class Unit(ValueResource[UnitItem, Ledger, Value]):
    kind = "unit"
    stage = Stage.UNITS
    at_boot = False
    affects_others = True
    cause = "the unit was enabled, disabled, started or stopped by someone else"

    def wanted(self) -> dict[str, Value]:
        item = self.items[-1]
        own_path = f"{systemd.UNIT_DIR}/{self.name}"
        installed = systemd.unit_file(self.host, self.name)
        if installed is None and not (self._is_ours() or item.get("in_advance")):
            raise NotApplicable(f"{self.name} is not installed")
        if item["state"] == "masked":
            parts: dict[str, Value] = {_ACTIVE: False}
            if installed == own_path and self.host.readlink(own_path) is None:
                # A mask would replace the administrator's own unit file.
                links = {*systemd.enabling_links(self.host, self.name), *self.originals} - {_ACTIVE}
                parts.update(dict.fromkeys(sorted(links)))
            else:
                parts[own_path] = "/dev/null"
        else:
            unmask = systemd.is_masked(self.host, self.name) or self.originals.get(own_path)
            parts = {own_path: None} if unmask and not self._is_ours() else {}
            for target in item["wanted_by"]:
                link = f"{systemd.UNIT_DIR}/{target}.wants/{self.name}"
                parts[link] = self.host.readlink(link) or installed or own_path
            if item["state"] == "running":
                parts[_ACTIVE] = True
        if _ACTIVE in parts and not self.host.has_systemd():
            self.host.skip(self._switch(bool(parts.pop(_ACTIVE))))
        return parts

    def read(self, part: str) -> Value:
        if part != _ACTIVE:
            return self.host.readlink(part)
        if not self.host.has_systemd():
            raise NotApplicable("systemd is not running")
        return systemd.is_active(self.host, self.name)

    def require_writable(self, part: str) -> None:
        if part == _ACTIVE:
            return
        if self.host.exists(part) and self.host.readlink(part) is None:
            raise Rejected(f"{part} is not a link, as systemd would make it; move it away")
        self.host.require_changeable(part)

    def as_original(self, part: str, found: Value) -> Value:
        """A unit of ours that is enabled or running already comes from before a lost record."""
        if self._is_ours():
            return False if part == _ACTIVE else None
        if found == "/dev/null" and self.items and self.items[-1]["state"] != "masked":
            self.run.warnings.append(f"{self.name} was masked, and the plan runs it; revert masks it again")
        return found

    def restored(self, part: str, original: Value) -> Value:
        return self.as_original(part, original) if self._is_ours() else original

    def before_writing(self) -> None:
        self.run.later(DAEMON_RELOAD)

    def write_all(self, changes: dict[str, Value]) -> None:
        """Stop before the links change, and start after."""
        if changes.get(_ACTIVE) is False:
            self._start_or_stop(False)
        for link, target in changes.items():
            if link == _ACTIVE:
                continue
            if target is None:
                self.host.remove(link)
            else:
                self.run.record.make_parents(link)
                self.host.symlink(link, str(target))
        if changes.get(_ACTIVE):
            self.run.command(DAEMON_RELOAD)
            self._start_or_stop(True)

    def converge(self) -> list[Outcome]:
        if not self.items and not self.run.dry:
            for link in self.originals.keys() - {_ACTIVE}:
                self.host.discard_scratch(link)
            # One that waits for our lock would fail once its program is gone.
            if self._own_state() == "activating":
                self._start_or_stop(False)
        return super().converge() + self._clear_failure()

    def show(self, values: dict[str, Value]) -> str:
        return ", ".join(dict.fromkeys(_word(part, value) for part, value in values.items()))

    def _own_state(self) -> str | None:
        return systemd.show(self.host, self.name, "ActiveState").get("ActiveState") if self._is_ours() else None

    def _clear_failure(self) -> list[Outcome]:
        if self._own_state() != "failed":
            return []
        if not self.run.dry:
            self.run.command(["systemctl", "reset-failed", self.name])
        return [Outcome(CHANGED, "not failed", "failed", f"see journalctl -b -u {self.name}", changed=True)]

    def _start_or_stop(self, active: bool) -> None:
        try:
            self.run.command(self._switch(active))
        except EpycError as error:
            if self.items:
                raise
            # A unit that no longer starts, or is gone, must not block a revert.
            self.run.left.append(str(error))

    def _switch(self, active: bool) -> list[str]:
        return ["systemctl", "start" if active else "stop", self.name]

    def _is_ours(self) -> bool:
        return self.name.startswith("epyc")


def _word(part: str, value: Value) -> str:
    if part == _ACTIVE:
        return "running" if value else "stopped"
    if ".wants/" in part:
        return "enabled" if value else "disabled"
    return "masked" if value == "/dev/null" else "unmasked"
