# SPDX-License-Identifier: GPL-3.0-or-later
"""The text of a Proxmox guest's configuration, read as qemu-server and pve-container read it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

Options = dict[str, str]
# None stands for an option that is not set.
Changes = dict[str, Optional[str]]

MAX_CELLS = 8
CELLS = tuple(f"numa{index}" for index in range(MAX_CELLS))
_SECTION = re.compile(r"\[([^\]]*)\]\s*")
_OPTION = re.compile(r"([a-z][a-z_-]*\d*(?=:)|lxc\.[a-z0-9_.-]+)(?::|\s*=)\s*(.*\S)\s*")
_PENDING = ("pending", "pve:pending")
_BOOLEANS = ("numa", "keephugepages", "template")
_TRUTH = {**dict.fromkeys(("1", "on", "yes", "true"), "1"), **dict.fromkeys(("0", "off", "no", "false"), "0")}
_INTEGERS = ("sockets", "cores", "smp", "vcpus", "balloon")


class Config(NamedTuple):
    # What a running guest was started with.
    current: Options
    # What its next start takes: those, with the pending changes made.
    coming: Options


def parse(text: str) -> Config:
    """Snapshots are left out. So is a value of the wrong type, which Proxmox only warns of."""
    current: Options = {}
    pending: Options = {}
    for section, line in _lines(text):
        option = _OPTION.fullmatch(line) if section in ("", *_PENDING) else None
        if option and (value := _typed(option[1], option[2])) is not None:
            (pending if section else current)[option[1]] = value
    deleted = [word.lstrip("!") for word in words(pending.pop("delete", ""))]
    return Config(current, {**{key: value for key, value in current.items() if key not in deleted}, **pending})


def words(listed: str) -> list[str]:
    return re.findall(r"[^\s,;]+", listed)


def properties(value: str | None, implied: str = "") -> Options:
    """`VALUE,key=value`, where the part without a key belongs to `implied`."""
    parts = (part.partition("=") for part in (value or "").split(",") if part.strip())
    return {key if equals else implied: own if equals else key for key, equals, own in parts}


def with_property(value: str | None, implied: str, new: str | None) -> str | None:
    """The same text with another value for its implied key, or without one."""
    parts = value.split(",") if value else []
    at = next((at for at, part in enumerate(parts) if "=" not in part or part.startswith(f"{implied}=")), None)
    if at is None:
        parts[:0] = [new] if new else []
    else:
        parts[at : at + 1] = ["".join(parts[at].rpartition("=")[:2]) + new] if new else []
    return ",".join(parts) or None


def edited(text: str, changes: Mapping[str, str | None], runs: bool) -> str:
    """The file as `qm set` leaves it: a running VM's changes wait in the pending section."""
    config, lines = parse(text), _lines(text)
    current = dict(config.current) if runs else changed(config.current, changes)
    coming = changed(config.coming, changes)
    main = [line for section, line in lines if not section and line.strip()]
    touched = [key for key in changes if current.get(key) != config.current.get(key)]
    main = [line for line in main if line.partition(":")[0] not in touched]
    main += [f"{key}: {current[key]}" for key in touched if key in current]
    pending = [f"{key}: {value}" for key, value in coming.items() if current.get(key) != value]
    if deleted := sorted(current.keys() - coming.keys()):
        pending.append(f"delete: {','.join(deleted)}")
    rest = "\n".join(line for section, line in lines if section not in ("", *_PENDING)).strip()
    blocks = ["\n".join(main), "\n".join(["[PENDING]", *sorted(pending)]) if pending else "", rest]
    return "\n\n".join(filter(None, blocks)) + "\n"


def changed(options: Options, changes: Mapping[str, str | None]) -> Options:
    return {key: value for key, value in {**options, **changes}.items() if value is not None}


def _lines(text: str) -> list[tuple[str, str]]:
    """Each line with the name of its section in lower case, which is empty for the first."""
    section, found = "", []
    for line in text.split("\n"):
        if header := _SECTION.fullmatch(line):
            section = header[1].lower() or line
        found.append((section, line))
    return found


def _typed(key: str, value: str) -> str | None:
    if key in _BOOLEANS:
        return _TRUTH.get(value.lower())
    if key in _INTEGERS:
        return str(int(value)) if re.fullmatch(r"[0-9]{1,18}", value) else None
    if key == "memory" and not re.fullmatch(r"(current=)?[0-9]{1,18}", value):
        return None
    return re.sub(r'^"(.*)"$', r"\1", value) if key == "hugepages" else value
