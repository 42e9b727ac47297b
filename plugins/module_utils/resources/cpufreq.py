# SPDX-License-Identifier: GPL-3.0-or-later
"""Frequency settings, on every cpufreq policy.

They are one resource because the kernel ties them: under `performance` it refuses any other EPP, and a policy's boost
cannot be on while the global switch is off.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from ..errors import NotApplicable, Rejected
from ..outcome import NOT_APPLICABLE, Outcome
from ..record.model import Item, Ledger, merged
from ..state.power import GLOBAL_BOOST, policies
from .knob import Attributes
from .run import Mode

if TYPE_CHECKING:
    from typing_extensions import NotRequired

_GOVERNOR = "scaling_governor"
_EPP = "energy_performance_preference"
# acpi-cpufreq is a module on some distributions, and udev may load it after our unit has started.
_DRIVER_WAIT_SECONDS = 20
_SETTINGS = {
    "governor": (
        _GOVERNOR,
        "the running cpufreq driver lacks this governor; it comes with the planned amd_pstate mode",
    ),
    "epp": (_EPP, "only amd-pstate's active mode has an EPP; see epyc_amd_pstate"),
    "boost": ("/boost", "the cpufreq driver has no boost switch; boost may be off in the BIOS"),
}


class CpufreqItem(Item):
    kind: Literal["cpufreq"]
    # Whether the host had a driver when it was planned, and the reason to give if it has none.
    expected: bool
    missing: str
    # The driver that the planned command line brings, if that is another.
    next_driver: str | None
    governor: NotRequired[str]
    epp: NotRequired[str]
    boost: NotRequired[bool]


class CpufreqLedger(Ledger, total=False):
    # The EPPs from before a change of governor overwrote them, by path.
    epp: dict[str, str]
    # Whether the original governors were those of a driver with EPPs.
    governor_had_epp: bool


class Cpufreq(Attributes[CpufreqItem, CpufreqLedger]):
    kind = "cpufreq"

    def wanted(self) -> dict[str, str]:
        asked = self._asked()
        folders = self._policies(expected=asked["expected"])
        if not folders:
            raise NotApplicable(asked["missing"])
        parts = {}
        if "governor" in asked and not self._awaits_driver(folders[0]):
            parts.update({f"{folder}/{_GOVERNOR}": asked["governor"] for folder in folders})
        has_epp = self.host.exists(f"{folders[0]}/{_EPP}")
        if parts and not any(part.endswith(_GOVERNOR) for part in self.originals):
            self.ledger["governor_had_epp"] = has_epp
        if has_epp:
            if "epp" in asked:
                parts.update({f"{folder}/{_EPP}": asked["epp"] for folder in folders})
            if "governor" in asked and not self.originals:
                # Switching to `performance` overwrites the EPP, so its original is needed even where we set none.
                self.ledger["epp"] = {f"{folder}/{_EPP}": self.read(f"{folder}/{_EPP}") for folder in folders}
        if "boost" in asked:
            switches = [GLOBAL_BOOST, *(f"{folder}/boost" for folder in folders)]
            parts.update({path: str(int(asked["boost"])) for path in switches if self.host.exists(path)})
        for part in parts.keys() & self.ledger.get("epp", {}).keys():
            self.originals.setdefault(part, self.ledger["epp"][part])
        return parts

    def require_writable(self, part: str) -> None:
        (folder, _, name), epp = part.rpartition("/"), self._asked().get("epp", "performance")
        if name == _EPP and epp != "performance" and self._stays_performance(folder):
            raise Rejected(f"the EPP cannot be {epp} under the governor performance; set epyc_governor: powersave")

    def restored(self, part: str, original: str) -> str:
        """With an EPP, `powersave` scales with load. Without one it holds the lowest frequency."""
        folder, _, name = part.rpartition("/")
        had_epp = self.ledger.get("governor_had_epp", False)
        if name == _GOVERNOR and original != "performance" and had_epp != self.host.exists(f"{folder}/{_EPP}"):
            raise Rejected(
                f"the governor stays {self.read(part)} until the next boot: {original} was set under another driver "
                f"than {self.host.value(f'{folder}/scaling_driver')}"
            )
        if name == _EPP and original != "performance" and self._stays_performance(folder):
            return self.read(part)
        return original

    def write_all(self, changes: dict[str, str]) -> None:
        """Governors first, then EPPs, then the global boost switch, then the policies' own."""
        order = (_GOVERNOR, _EPP, GLOBAL_BOOST, "")
        for part in sorted(changes, key=lambda part: [part.endswith(end) for end in order].index(True)):
            if self.read(part) != changes[part]:
                super().write_all({part: changes[part]})

    def converge(self) -> list[Outcome]:
        outcomes = super().converge()
        if not self.run.dry and "governor" not in self._asked():
            self._return_epps()
        for name, (end, reason) in _SETTINGS.items():
            if name in self._asked() and not any(part.endswith(end) for part in self.originals):
                outcomes.append(Outcome(NOT_APPLICABLE, str(self._asked().get(name)), detail=reason, label=name))
        return outcomes

    def _asked(self) -> CpufreqItem:
        return merged(self.items)

    def _stays_performance(self, folder: str) -> bool:
        """Under that governor the kernel allows no other EPP."""
        part = f"{folder}/{_GOVERNOR}"
        if "governor" in self._asked() and not self._awaits_driver(folder):
            return self._asked()["governor"] == "performance"
        return self.originals.get(part, self.read(part)) == "performance"

    def _awaits_driver(self, folder: str) -> bool:
        offered = (self.host.value(f"{folder}/scaling_available_governors") or "").split()
        driver = self._asked().get("next_driver")
        return (
            driver not in (None, self.host.value(f"{folder}/scaling_driver"))
            and self._asked()["governor"] not in offered
        )

    def _return_epps(self) -> None:
        for part, value in self.ledger.pop("epp", {}).items():
            if part not in self.originals and self.host.value(part) not in (None, value):
                with suppress(OSError):
                    self.host.poke(part, value)

    def _policies(self, expected: bool) -> list[str]:
        if expected and self.run.mode is Mode.BOOT:
            self.host.wait_until(lambda: bool(policies(self.host)), _DRIVER_WAIT_SECONDS)
        return policies(self.host)
