# SPDX-License-Identifier: GPL-3.0-or-later
"""Items that several roles ask for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ...module_utils.record.model import Item
from ...module_utils.record.store import FOLDER
from ...module_utils.resources.inapplicable import InapplicableItem
from ...module_utils.resources.knob import KnobItem
from ...module_utils.resources.package import PackageItem
from ...module_utils.resources.program import ProgramItem
from ...module_utils.resources.unit import UnitItem, UnitState
from ...module_utils.state.system import DRACUT_MODULES
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR, quoted
from .planner import Planner

# Beside the record that it reads: /usr/local can be read-only, or shared by hosts over the network.
PROGRAM = f"{FOLDER}/epyc.pyz"


class TemplateItem(Item):
    """A file whose content is rendered on the way to the host."""

    kind: Literal["template"]
    # `ROLE/NAME`, for `roles/ROLE/templates/NAME`.
    template: str
    values: dict[str, object]
    mode: int
    then: list[list[str]]


def file(path: str, template: str, then: Sequence[Sequence[str]] = (), mode: int = 0o644, **values: object) -> Item:
    commands = [list(argv) for argv in then]
    return TemplateItem(kind="template", name=path, template=template, values=values, mode=mode, then=commands)


def knob(path: str, value: object, missing: str = "", alternatives: Sequence[str] = ()) -> Item:
    word = str(int(value) if isinstance(value, bool) else value)
    return KnobItem(kind="knob", name=path, value=word, missing=missing, alternatives=list(alternatives))


def unit(name: str, state: UnitState, wanted_by: str = "multi-user.target") -> Item:
    return UnitItem(kind="unit", name=name, state=state, wanted_by=[wanted_by])


def masked_unit(name: str) -> Item:
    """Also before it is installed, and where it is a SysV script without a unit file."""
    return UnitItem(kind="unit", name=name, state="masked", wanted_by=["multi-user.target"], in_advance=True)


def package(planner: Planner, program: str, packages: dict[str, list[str]]) -> list[Item]:
    item = PackageItem(kind="package", name=program, packages=packages)
    return [item] if planner.settings["install_packages"] else []


def inapplicable(name: str, reason: str) -> Item:
    return InapplicableItem(kind="inapplicable", name=name, reason=reason)


def not_in_initramfs(planner: Planner) -> list[Item]:
    """For files that dracut would copy into the initramfs, from where they would act again after a revert."""
    module = file(f"{DRACUT_MODULES}/99epyc/module-setup.sh", "plan/dracut-module.sh.j2", mode=0o755)
    return [module] if planner.facts["state"]["system"]["dracut"] else []


def program() -> Item:
    return ProgramItem(kind="program", name=PROGRAM)


def program_command(planner: Planner) -> str:
    """The start of a unit's command line for our zipapp, deaf to the environment and to site packages."""
    return f"{quoted(planner.facts['state']['system']['python'])} -I -S {PROGRAM}"


def boot_unit(planner: Planner, role: str, wanted_by: str = "multi-user.target") -> list[Item]:
    """The oneshot unit that applies a role's recorded live values at boot, from the role's template of that name."""
    name = f"epyc-{role.replace('_', '-')}.service"
    command = f"{program_command(planner)} restore {role}"
    text = file(f"{UNIT_DIR}/{name}", f"{role}/{name}.j2", then=[DAEMON_RELOAD], command=command, program=PROGRAM)
    return [program(), text, unit(name, "enabled", wanted_by)]
