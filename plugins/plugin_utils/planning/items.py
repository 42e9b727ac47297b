# SPDX-License-Identifier: GPL-3.0-or-later
"""Items that several roles ask for. Their fields are described in `module_utils/resources/`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils.change.record import FOLDER, Item
from ...module_utils.change.run import DAEMON_RELOAD
from ...module_utils.systemd import UNIT_DIR
from .planner import Planner

# Beside the record that it reads: /usr/local can be read-only, or shared by hosts over the network.
PROGRAM = f"{FOLDER}/epyc.pyz"


def file(path: str, template: str, then: Sequence[Sequence[str]] = (), mode: int = 0o644, **values: Any) -> Item:
    """A file from `roles/ROLE/templates/NAME`, given as `ROLE/NAME`. It is rendered on the way to the host."""
    commands = [list(argv) for argv in then]
    return {"kind": "file", "name": path, "template": template, "values": values, "mode": mode, "then": commands}


def knob(path: str, value: object, missing: str = "", alternatives: Sequence[str] = ()) -> Item:
    word = str(int(value) if isinstance(value, bool) else value)
    return {"kind": "knob", "name": path, "value": word, "missing": missing, "alternatives": list(alternatives)}


def unit(name: str, state: str, wanted_by: str = "multi-user.target") -> Item:
    return {"kind": "unit", "name": name, "state": state, "wanted_by": [wanted_by]}


def package(planner: Planner, program: str, packages: dict[str, list[str]]) -> list[Item]:
    return [{"kind": "package", "name": program, "packages": packages}] if planner.settings["install_packages"] else []


def program() -> Item:
    return {"kind": "program", "name": PROGRAM}


def program_command(planner: Planner) -> str:
    """The start of a unit's command line for our zipapp, deaf to the environment and to site packages."""
    python = planner.facts["state"]["system"]["python"]
    if not python.replace("/", "").replace(".", "").replace("-", "").replace("_", "").isalnum():
        python = '"{}"'.format(python.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))
    return f"{python} -I -S {PROGRAM}"


def boot_unit(planner: Planner, role: str, wanted_by: str = "multi-user.target") -> list[Item]:
    """The oneshot unit that applies a role's recorded live values at boot, from the role's template of that name."""
    name = f"epyc-{role.replace('_', '-')}.service"
    command = f"{program_command(planner)} restore {role}"
    text = file(f"{UNIT_DIR}/{name}", f"{role}/{name}.j2", then=[DAEMON_RELOAD], command=command, program=PROGRAM)
    return [program(), text, unit(name, "enabled", wanted_by)]
