# SPDX-License-Identifier: GPL-3.0-or-later
"""Shuts libvirt's domains down, and starts them again. A saved domain would come back with its old tuning."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from ..errors import EpycError
from ..virt.libvirt import DRAIN_NOTES, VIRSH
from .tool import Progress, Tool

_RUNNING = ("running", "idle")
_LEAVING = "in shutdown"
_OFF = "shut off"
# How `virsh dominfo` names each kind of autostart, and the options that select it. The second came with libvirt 11.2.
_AUTOSTARTS = {"Autostart": (), "Autostart Once": ("--once",)}
_RAN = "running"

# What the undrain has to bring back, by a domain's UUID: _RAN, and keys of _AUTOSTARTS.
Notes = dict[str, list[str]]


class Domain(NamedTuple):
    uuid: str
    name: str
    state: str
    is_persistent: bool
    autostarts: list[str]


def drain(tool: Tool) -> Progress:
    domains, notes = _domains(tool), _read_notes(tool)
    _refuse_what_would_be_lost(domains)
    for domain in domains:
        found = domain.autostarts + ([_RAN] if domain.state in _RUNNING else [])
        notes[domain.uuid] = sorted({*notes.get(domain.uuid, []), *found})
    _write_notes(tool, notes)
    up = []
    for domain in domains:
        for kind in domain.autostarts:
            tool.change(*VIRSH, "autostart", "--disable", *_AUTOSTARTS[kind], domain.uuid)
        if domain.state != _OFF:
            up.append(domain.name + _shut_down(tool, domain))
    if not up:
        return tool.progress()
    return tool.progress(
        f"these domains have not shut down: {', '.join(up)}. None is destroyed; "
        "one that still shuts down later needs `virsh start`"
    )


def undrain(tool: Tool) -> Progress:
    notes = _read_notes(tool)
    left: Notes = {}
    failures = []
    for domain in _domains(tool) if notes else []:
        for kind in notes.get(domain.uuid, []):
            try:
                is_back = _bring_back(tool, domain, kind)
            except EpycError as error:
                is_back = False
                failures.append(f"{domain.name}: {error}")
            if not is_back:
                left.setdefault(domain.uuid, []).append(kind)
    _write_notes(tool, left)
    if failures:
        raise EpycError(f"not every domain is back; mend this and undrain again. {'; '.join(failures)}")
    return tool.progress("a domain is still shutting down, and cannot be started yet" if left else None)


def _refuse_what_would_be_lost(domains: list[Domain]) -> None:
    causes = []
    for domain in domains:
        if not domain.is_persistent:
            causes.append(f"{domain.name} is transient, so it could not be started again (define it, or stop it)")
        elif domain.state not in (*_RUNNING, _LEAVING, _OFF):
            causes.append(f"{domain.name} is {domain.state}, so it cannot shut down (resume, save or stop it)")
    if causes:
        raise EpycError(f"not drained, because {'; '.join(causes)}")


def _shut_down(tool: Tool, domain: Domain) -> str:
    """Asked at every turn, since a guest that is booting misses the request. Gives a remark for its name."""
    if domain.state not in _RUNNING:
        return f" ({domain.state})"
    try:
        tool.change(*VIRSH, "shutdown", domain.uuid)
    except EpycError as error:
        # Most likely it has just gone down, which the next turn shows.
        return f" ({error})"
    return ""


def _bring_back(tool: Tool, domain: Domain, kind: str) -> bool:
    if kind == _RAN:
        if domain.state == _OFF:
            tool.change(*VIRSH, "start", domain.uuid)
        return domain.state != _LEAVING
    if kind not in domain.autostarts:
        tool.change(*VIRSH, "autostart", *_AUTOSTARTS[kind], domain.uuid)
    return True


def _domains(tool: Tool) -> list[Domain]:
    domains = []
    for uuid in tool.ask(*VIRSH, "list", "--all", "--uuid").split():
        info = dict(re.findall(r"^([\w ]+): +(.*)$", tool.ask(*VIRSH, "dominfo", uuid), re.MULTILINE))
        autostarts = [kind for kind in _AUTOSTARTS if info.get(kind) == "enable"]
        domains.append(Domain(uuid, info["Name"], info["State"], info["Persistent"] == "yes", autostarts))
    return domains


def _read_notes(tool: Tool) -> Notes:
    try:
        notes = json.loads(tool.host.read(DRAIN_NOTES) or "{}")
        if all(isinstance(kinds, list) and {*kinds} <= {_RAN, *_AUTOSTARTS} for kinds in notes.values()):
            return dict(notes)
    except (ValueError, AttributeError, TypeError):
        pass
    raise EpycError(
        f"{DRAIN_NOTES} is damaged; start the domains that it names, restore their autostart, and remove it"
    )


def _write_notes(tool: Tool, notes: Notes) -> None:
    notes = {uuid: kinds for uuid, kinds in notes.items() if kinds}
    if notes == _read_notes(tool):
        return
    if notes:
        tool.host.replace(DRAIN_NOTES, json.dumps(notes, indent=1) + "\n", 0o600)
    else:
        tool.host.remove(DRAIN_NOTES)
    tool.changed = True
