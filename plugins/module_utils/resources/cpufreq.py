# SPDX-License-Identifier: GPL-3.0-or-later
"""Frequency settings, on every cpufreq policy.

Item: `name` (`policies`), and any of `governor`, `epp` and `boost`. They are one resource because the kernel ties them:
under `performance` it refuses any other EPP, and a policy's boost cannot be on while the global switch is off.
`expected` says whether the host had a driver when planned, `missing` why it may have none, and `next_driver` which one
the planned command line brings.
"""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

from ..change.resource import NOT_APPLICABLE, Outcome
from ..change.run import Mode
from ..errors import NotApplicable, Rejected
from ..state.power import GLOBAL_BOOST, policies
from .knob import Attributes

_GOVERNOR = "scaling_governor"
_EPP = "energy_performance_preference"
# acpi-cpufreq is a module on some distributions, and udev may load it after our unit has started.
_DRIVER_WAIT_SECONDS = 20
_PARTS = {
    "governor": (
        _GOVERNOR,
        "the running cpufreq driver lacks this governor; it comes with the planned amd_pstate mode",
    ),
    "epp": (_EPP, "only amd-pstate's active mode has an EPP; see epyc_amd_pstate"),
    "boost": ("/boost", "the cpufreq driver has no boost switch; boost may be off in the BIOS"),
}


class Cpufreq(Attributes):
    def wanted(self) -> dict[str, Any]:
        asked = self._asked()
        folders = self._policies(expected=asked["expected"])
        if not folders:
            raise NotApplicable(asked["missing"])
        cells = {}
        if "governor" in asked and not self._awaits_driver(folders[0]):
            cells.update({f"{folder}/{_GOVERNOR}": asked["governor"] for folder in folders})
        has_epp = self.host.exists(f"{folders[0]}/{_EPP}")
        if cells and not any(cell.endswith(_GOVERNOR) for cell in self.ledger.get("originals", {})):
            self.ledger["governor_had_epp"] = has_epp
        if has_epp:
            if "epp" in asked:
                cells.update({f"{folder}/{_EPP}": asked["epp"] for folder in folders})
            if "governor" in asked and not self.ledger.get("originals"):
                # Switching to `performance` overwrites the EPP, so its original is needed even where we set none.
                self.ledger["epp"] = {f"{folder}/{_EPP}": self.read(f"{folder}/{_EPP}") for folder in folders}
        if "boost" in asked:
            switches = [GLOBAL_BOOST, *(f"{folder}/boost" for folder in folders)]
            cells.update({path: str(int(asked["boost"])) for path in switches if self.host.exists(path)})
        for cell in cells.keys() & self.ledger.get("epp", {}).keys():
            self.ledger.setdefault("originals", {}).setdefault(cell, self.ledger["epp"][cell])
        return cells

    def require_writable(self, cell: str) -> None:
        (folder, _, name), epp = cell.rpartition("/"), self._asked().get("epp", "performance")
        if name == _EPP and epp != "performance" and self._stays_performance(folder):
            raise Rejected(f"the EPP cannot be {epp} under the governor performance; set epyc_governor: powersave")

    def restored(self, cell: str, original: Any) -> Any:
        """With an EPP, `powersave` scales with load. Without one it holds the lowest frequency."""
        folder, _, name = cell.rpartition("/")
        # Release 1.0.0 did not note it, but saved EPPs only where the driver had them.
        had_epp = self.ledger.get("governor_had_epp", "epp" in self.ledger)
        if name == _GOVERNOR and original != "performance" and had_epp != self.host.exists(f"{folder}/{_EPP}"):
            raise Rejected(
                f"the governor stays {self.read(cell)} until the next boot: {original} was set under another driver "
                f"than {self.host.value(f'{folder}/scaling_driver')}"
            )
        if name == _EPP and original != "performance" and self._stays_performance(folder):
            return self.read(cell)
        return original

    def write_all(self, changes: dict[str, Any]) -> None:
        """Governors first, then EPPs, then the global boost switch, then the policies' own."""
        order = (_GOVERNOR, _EPP, GLOBAL_BOOST, "")
        for cell in sorted(changes, key=lambda cell: [cell.endswith(end) for end in order].index(True)):
            if self.read(cell) != changes[cell]:
                super().write_all({cell: changes[cell]})

    def converge(self) -> list[Outcome]:
        outcomes = super().converge()
        if not self.run.dry and "governor" not in self._asked():
            self._return_epps()
        for name, (end, reason) in _PARTS.items():
            if name in self._asked() and not any(cell.endswith(end) for cell in self.ledger["originals"]):
                outcomes.append(Outcome(NOT_APPLICABLE, str(self._asked()[name]), detail=reason, label=name))
        return outcomes

    def _asked(self) -> dict[str, Any]:
        return {name: value for item in self.items for name, value in item.items()}

    def _stays_performance(self, folder: str) -> bool:
        """Under that governor the kernel allows no other EPP."""
        cell = f"{folder}/{_GOVERNOR}"
        if "governor" in self._asked() and not self._awaits_driver(folder):
            return bool(self._asked()["governor"] == "performance")
        return bool(self.ledger["originals"].get(cell, self.read(cell)) == "performance")

    def _awaits_driver(self, folder: str) -> bool:
        offered = (self.host.value(f"{folder}/scaling_available_governors") or "").split()
        driver = self._asked().get("next_driver")
        return (
            driver not in (None, self.host.value(f"{folder}/scaling_driver"))
            and self._asked()["governor"] not in offered
        )

    def _return_epps(self) -> None:
        for cell, value in self.ledger.pop("epp", {}).items():
            if cell not in self.ledger["originals"] and self.host.value(cell) not in (None, value):
                with suppress(OSError):
                    self.host.poke(cell, value)

    def _policies(self, expected: bool) -> list[str]:
        waits = expected and self.run.mode is Mode.BOOT and self.host.runs_commands
        deadline = time.monotonic() + (_DRIVER_WAIT_SECONDS if waits else 0)
        while not (folders := policies(self.host)) and time.monotonic() < deadline:
            time.sleep(0.5)
        return folders


RESOURCE = Cpufreq
