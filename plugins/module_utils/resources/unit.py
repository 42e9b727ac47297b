# SPDX-License-Identifier: GPL-3.0-or-later
"""The state of a systemd unit. Enabling and masking are symlinks, so they work on a sysroot and in a container.

Item: `name`, and `state`:
- `enabled`: started at boot by the targets in `wanted_by`;
- `running`: enabled, unmasked and started;
- `masked`: stopped, and kept from starting; with `in_advance`, also where it is not installed yet.
"""

from __future__ import annotations

from typing import Any

from .. import systemd
from ..change.resource import CHANGED, Cells, Outcome, Stage
from ..change.run import DAEMON_RELOAD
from ..errors import EpycError, NotApplicable, Rejected

_ACTIVE = "active"


class Unit(Cells):
    stage = Stage.UNITS
    affects_others = True
    cause = "the unit was enabled, disabled, started or stopped by someone else"

    def wanted(self) -> dict[str, Any]:
        item = self.items[-1]
        own_path = f"{systemd.UNIT_DIR}/{self.name}"
        installed = systemd.unit_file(self.host, self.name)
        if installed is None and not (self._is_ours() or item.get("in_advance")):
            raise NotApplicable(f"{self.name} is not installed")
        if item["state"] == "masked":
            cells: dict[str, Any] = {_ACTIVE: False}
            if installed == own_path and self.host.readlink(own_path) is None:
                # A mask would replace the administrator's own unit file.
                links = {*systemd.enabling_links(self.host, self.name), *self.ledger.get("originals", {})} - {_ACTIVE}
                cells.update(dict.fromkeys(sorted(links)))
            else:
                cells[own_path] = "/dev/null"
        else:
            unmask = systemd.is_masked(self.host, self.name) or self.ledger.get("originals", {}).get(own_path)
            cells = {own_path: None} if unmask and not self._is_ours() else {}
            for target in item.get("wanted_by", ["multi-user.target"]):
                link = f"{systemd.UNIT_DIR}/{target}.wants/{self.name}"
                cells[link] = self.host.readlink(link) or installed or own_path
            if item["state"] == "running":
                cells[_ACTIVE] = True
        if _ACTIVE in cells and not self._can_ask():
            self.host.skip(self._switch(cells.pop(_ACTIVE)))
        return cells

    def read(self, cell: str) -> Any:
        if cell != _ACTIVE:
            return self.host.readlink(cell)
        if not self._can_ask():
            raise NotApplicable("systemd is not running")
        return systemd.is_active(self.host, self.name)

    def require_writable(self, cell: str) -> None:
        if cell == _ACTIVE:
            return
        if self.host.exists(cell) and self.host.readlink(cell) is None:
            raise Rejected(f"{cell} is not a link, as systemd would make it; move it away")
        self.host.require_changeable(cell)

    def as_original(self, cell: str, found: Any) -> Any:
        """A unit of ours that is enabled or running already comes from before a lost record."""
        if self._is_ours():
            return False if cell == _ACTIVE else None
        if found == "/dev/null" and self.items and self.items[-1]["state"] != "masked":
            self.run.warnings.append(f"{self.name} was masked, and the plan runs it; revert masks it again")
        return found

    def restored(self, cell: str, original: Any) -> Any:
        return self.as_original(cell, original) if self._is_ours() else original

    def before_writing(self) -> None:
        self.run.later(DAEMON_RELOAD)

    def write_all(self, changes: dict[str, Any]) -> None:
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
                self.host.symlink(link, target)
        if changes.get(_ACTIVE):
            self.run.command(DAEMON_RELOAD)
            self._start_or_stop(True)

    def converge(self) -> list[Outcome]:
        if not self.items and not self.run.dry:
            for link in self.ledger.get("originals", {}).keys() - {_ACTIVE}:
                self.host.discard_scratch(link)
        return super().converge() + self._clear_failure()

    def show(self, values: dict[str, Any]) -> str:
        return ", ".join(dict.fromkeys(_word(cell, value) for cell, value in values.items()))

    def _clear_failure(self) -> list[Outcome]:
        if not self._is_ours() or systemd.show(self.host, self.name, "ActiveState").get("ActiveState") != "failed":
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

    def _can_ask(self) -> bool:
        return self.host.runs_commands and systemd.is_running(self.host)


def _word(cell: str, value: Any) -> str:
    if cell == _ACTIVE:
        return "running" if value else "stopped"
    if ".wants/" in cell:
        return "enabled" if value else "disabled"
    return "masked" if value == "/dev/null" else "unmasked"


RESOURCE = Unit
