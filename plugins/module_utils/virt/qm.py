# SPDX-License-Identifier: GPL-3.0-or-later
"""The words of `qm set`, and the options that we change with it."""

from __future__ import annotations

from collections.abc import Mapping

from .. import cpuset
from . import proxmox
from .pve_config import CELLS, Changes, Options, properties, with_property


def arguments(changes: Mapping[str, str | None]) -> list[str]:
    deleted = ",".join(key for key, value in changes.items() if value is None)
    words = [word for key, value in changes.items() if value is not None for word in (f"--{key}", value)]
    return [*words, "--delete", deleted] if deleted else words


def read(options: Options, key: str) -> str | None:
    """Of `cpu`, only the type is ours; its flags are the owner's."""
    if key == "cpu":
        return properties(options.get(key), "cputype").get("cputype")
    return options.get(key, options.get("smp") if key == "sockets" else None)


def changes_to(options: Options, wanted: Mapping[str, str | None]) -> Changes:
    """What `qm set` must be told, so that `read` gives the wanted values."""
    return {
        key: with_property(options.get(key), "cputype", value) if key == "cpu" else value
        for key, value in wanted.items()
        if read(options, key) != value
    }


def misfits(options: Options) -> list[str]:
    """The options that were written for another size, and with which Proxmox does not start the VM."""
    memory_mb, most = proxmox.memory_mb_of(options), proxmox.sockets_of(options) * proxmox.cores_of(options)
    cells = {key: properties(options[key]) for key in CELLS if key in options and options.get("numa") == "1"}
    fit = sum(map(proxmox.cell_mb, cells.values())) == memory_mb and all(
        max(cpuset.parse(cell.get("cpus", "")), default=0) < most for cell in cells.values()
    )
    return ([] if fit else list(cells)) + (["balloon"] if int(options.get("balloon", 0)) > memory_mb else [])
