# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the task files that drain and undrain a host."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...module_utils.errors import EpycError
from ..settings.resolve import Settings

SHIPPED = ("slurm", "kubernetes", "libvirt")
_FOLDER = Path(__file__).parents[3] / "roles/reboot/tasks/hooks"


def find_hooks(settings: Settings, folders: Sequence[str]) -> dict[str, str]:
    """Absolute paths, since `include_tasks` would look for a relative one inside the collection."""
    drain = settings["reboot_drain"]
    undrain = settings["reboot_undrain"] or (drain if drain and drain.lower() in SHIPPED else None)
    return {hook: _find(hook, name, folders) for hook, name in (("drain", drain), ("undrain", undrain)) if name}


def _find(hook: str, name: str, folders: Sequence[str]) -> str:
    if name.lower() in SHIPPED:
        return str(_FOLDER / f"{name.lower()}_{hook}.yml")
    candidates = list(dict.fromkeys(Path(folder, Path(name).expanduser()).absolute() for folder in folders))
    for path in candidates:
        if path.is_file():
            return str(path)
    raise EpycError(
        f"epyc_reboot_{hook} is {name!r}, and the controller has no {' or '.join(map(str, candidates))}; "
        f"give the path of a task file, or one of {', '.join(SHIPPED)}"
    )
