# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of a BMC's systems is the host."""

from __future__ import annotations

from typing import Any

from ...module_utils.errors import EpycError
from .redfish import ROOT, Bmc, HttpError, Unauthorized, link, members, resource_id

# A larger enclosure is not searched.
_MAX_SYSTEMS = 32


class SystemNotChosen(EpycError):
    """`epyc_bmc_system` is needed, or names none of the systems."""


def find_system(bmc: Bmc, root: dict[str, Any], system_id: str | None) -> dict[str, Any]:
    """The one with this id, or else the only one with a BIOS: a GPU baseboard is listed as a system too."""
    paths = members(bmc.get(link(root, "Systems") or f"{ROOT}Systems"))
    if not paths:
        raise EpycError(f"{bmc.origin} lists no system")
    chosen = [path for path in paths if system_id is None or resource_id(path).lower() == system_id.lower()]
    listed = ", ".join(map(resource_id, paths))
    hint = f"set epyc_bmc_system to the system of {bmc.origin} that has the host's BIOS: {listed}"
    try:
        systems = [bmc.get(path).body for path in chosen] if len(chosen) <= _MAX_SYSTEMS else []
    except HttpError as error:
        if len(chosen) == 1 or isinstance(error, Unauthorized):
            raise
        raise EpycError(f"{error}; {hint}") from None
    with_bios = [system for system in systems if link(system, "Bios")]
    if len(with_bios) == 1:
        return with_bios[0]
    if systems and not with_bios and (system_id is None or len(paths) == 1):
        raise EpycError(f"{bmc.origin} offers no BIOS settings over Redfish; it may need a licence or an update")
    raise SystemNotChosen(hint)
