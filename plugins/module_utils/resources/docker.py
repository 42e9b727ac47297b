# SPDX-License-Identifier: GPL-3.0-or-later
"""The slice of Docker's containers: one key of daemon.json, in which every other byte stays as it is."""

from __future__ import annotations

import json
import re
from typing import Literal, Optional

from .. import cgroups, cpuset, systemd
from ..cgroups import WORKLOAD_SLICE
from ..outcome import DRIFT, NEEDS_RESTART, Outcome
from ..record.model import Item, Ledger
from ..state.docker import PARENT, UNIT, containers_in_system_slice, parse_config
from .base import Stage, ValueResource
from .run import Mode

_SYSTEM = "system.slice"
_MEMBER = rf'"{PARENT}"\s*:\s*(?:"(?:[^"\\]|\\.)*"|null)'


class DockerItem(Item):
    """Its name is the path of daemon.json."""

    kind: Literal["docker"]
    # Empty where the operator has chosen a place for them. Then it is only checked that they are not in system.slice.
    parent: str


class DockerLedger(Ledger, total=False):
    # The file's text if it had no key at all before ours; None if there was no file.
    blank: str | None
    # The invocation of the daemon that was running when the key was written.
    outdated: str | None


class DockerParent(ValueResource[DockerItem, DockerLedger, Optional[str]]):
    kind = "docker"
    stage = Stage.FILES
    at_boot = False
    cause = f"another tool or an operator rewrote the file; keep {PARENT} in it"

    def wanted(self) -> dict[str, str | None]:
        return {PARENT: self.items[-1]["parent"]} if self.items[-1]["parent"] else {}

    def read(self, part: str) -> str | None:
        self.host.require_regular(self.name)
        value: str | None = parse_config(self.name, self.host.read(self.name)).get(part)
        return value

    def restored(self, part: str, original: str | None) -> str | None:
        """A slice that the operator has named since then stays."""
        return original if (now := self.read(part)) == WORKLOAD_SLICE else now

    def require_writable(self, part: str) -> None:
        self.host.require_changeable(self.name)

    def before_writing(self) -> None:
        self.ledger["outdated"] = systemd.invocation(self.host, UNIT)
        if not parse_config(self.name, text := self.host.read(self.name)):
            self.ledger["blank"] = text

    def write(self, part: str, value: str | None) -> None:
        text: str | None = _edited(self.name, self.host.read(self.name) or "", value)
        if not parse_config(self.name, text):
            text = self.ledger.get("blank", text)
        if text is None:
            self.host.remove(self.name)
        else:
            self.run.write_file(self.name, text)

    def show(self, values: dict[str, str | None]) -> str:
        return f"{PARENT} {values[PARENT]}" if values.get(PARENT) else f"no {PARENT}"

    def converge(self) -> list[Outcome]:
        outcomes = super().converge()
        running, is_changed = systemd.invocation(self.host, UNIT), outcomes[0].changed
        if not self.items:
            if running and is_changed and not self.run.dry:
                self.run.warnings.append(f"Docker puts containers in {WORKLOAD_SLICE} until it is restarted")
            return outcomes
        is_outdated = running is not None and (is_changed or running == self.ledger.get("outdated"))
        if not is_outdated and not containers_in_system_slice(self.host):
            return outcomes
        self.run.unconfined.add(_SYSTEM)
        return [*outcomes, self._waiting(is_outdated, is_changed)]

    def _waiting(self, is_outdated: bool, is_changed: bool) -> Outcome:
        restart = "restart Docker (and its containers, under live-restore)" if is_outdated else "restart them"
        cpus, every = (cgroups.effective_cpus(self.host, f"{cgroups.ROOT}{path}") for path in (f"/{_SYSTEM}", ""))
        if self.run.mode is Mode.VERIFY and cpus and cpus != every:
            detail = f"they are trapped on the reserved cores, {cpuset.to_list(cpus)}; run site, then {restart}"
        else:
            first = "run site, " if is_changed and self.run.mode is Mode.VERIFY else ""
            detail = f"{_SYSTEM} keeps every CPU for their sake; {first}{restart} and run site again, or reboot"
        wanted = self.items[-1]["parent"] or "a slice of their own"
        return Outcome(DRIFT, wanted, _SYSTEM, detail, label="Docker's containers", code=NEEDS_RESTART)


def _edited(path: str, text: str, parent: str | None) -> str:
    """The text with this value for the key, or without the key."""
    config, member = parse_config(path, text), f'"{PARENT}": {json.dumps(parent)}'
    wanted = {**config, PARENT: parent}
    if parent is None:
        del wanted[PARENT]
        edited = re.sub(rf"\s*{_MEMBER}\s*,|,?\s*{_MEMBER}", "", text, count=1)
    elif PARENT in config:
        edited = re.sub(_MEMBER, lambda _: member, text, count=1)
    else:
        edited = re.sub(r"\{(\s*)", lambda start: f"{{{start[1]}{member},{start[1]}", text, count=1) if config else ""
    # A file without keys has no style to keep, and one with the same name in a nested object defeats the patterns.
    return edited if parse_config(path, edited) == wanted else json.dumps(wanted, indent=2) + "\n"
