# SPDX-License-Identifier: GPL-3.0-or-later
"""One machine's BIOS as its BMC shows it: found by following links, read, and staged."""

from __future__ import annotations

from typing import Any, TypeGuard

from ...module_utils.errors import EpycError
from .advice import Size
from .redfish import Bmc, Reply, link, lookup, members, resource_id
from .registry import Registry, find_registry
from .vendors import vendor_of

_ROOT = "/redfish/v1/"
_WAITING_JOB = (
    "New",
    "Scheduling",
    "Scheduled",
    "Downloading",
    "Downloaded",
    "Waiting",
    "ReadyForExecution",
    "Running",
)
# An iDRAC's queue holds no more.
_MAX_JOBS = 256


class Firmware:
    def __init__(self, bmc: Bmc, system_id: str | None = None) -> None:
        self.bmc = bmc
        self._root = bmc.get(_ROOT).body
        self._system = bmc.get(self._system_path(system_id)).body
        self.vendor = vendor_of(lookup(self._system, "Manufacturer") or lookup(self._root, "Vendor"))
        self._path = link(self._system, "Bios")
        if not self._path:
            raise EpycError(f"{bmc.origin} offers no BIOS settings over Redfish; it may need a licence or an update")
        self.read()

    def read(self) -> None:
        """Set `current`, and `pending` to the values that the next start will change."""
        bios = self.bmc.get(self._path)
        self._bios = bios.body
        self.current: dict[str, Any] = lookup(bios.body, "Attributes", kind=dict)
        if not self.current:
            raise EpycError(f"{self.bmc.origin}{self._path} has no Attributes; the machine may still be starting")
        named = link(bios.body, "@Redfish.Settings", "SettingsObject")
        path = named or f"{self._path.rstrip('/')}/{self.vendor.pending}"
        # Supermicro's exists only while something is pending.
        settings = (self.bmc.find(path) or Reply({}, None)) if self.vendor.patches_current else self.bmc.get(path)
        self._target, self._etag = (self._path, bios.etag) if self.vendor.patches_current else (path, settings.etag)
        staged = settings.body.get("Attributes") or {}
        if not isinstance(staged, dict):
            raise EpycError(f"{self.bmc.origin}{path} is malformed: its Attributes are not a JSON object")
        # HPE and Lenovo list every attribute there, and passwords as null.
        self.pending: dict[str, Any] = {
            name: value for name, value in staged.items() if value is not None and value != self.current.get(name)
        }

    def registry(self) -> Registry:
        name = lookup(self._bios, "AttributeRegistry")
        return find_registry(self.bmc, link(self._root, "Registries"), name, self.current)

    def size(self) -> Size | None:
        sockets, cores, threads = (
            lookup(self._system, "ProcessorSummary", key, kind=int)
            for key in ("Count", "CoreCount", "LogicalProcessorCount")
        )
        memory = lookup(self._system, "MemorySummary", kind=dict).get("TotalSystemMemoryGiB")
        per_core = self._threads_per_core()
        counts = sockets, cores or threads // per_core, per_core, int(memory) << 20 if _is_number(memory) else 0
        return Size(*counts, lookup(self._system, "ProcessorSummary", "Model")) if min(counts) > 0 else None

    def _threads_per_core(self) -> int:
        switches = self.vendor.attributes(["smt"], self.current)
        return 1 if any(str(self.current[name]).startswith("Disable") for name in switches) else 2

    @property
    def patch_makes_job(self) -> bool:
        times = lookup(self._bios, "@Redfish.Settings", "SupportedApplyTimes", kind=list)
        return self.vendor.needs_job and "OnReset" in times

    def patch(self, attributes: dict[str, Any]) -> None:
        body: dict[str, Any] = {"Attributes": attributes}
        if self.patch_makes_job:
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        self.bmc.send("PATCH", self._target, body, self._etag)

    def jobs(self) -> tuple[str, list[str]] | None:
        """The path of Dell's job queue and the BIOS jobs that wait in it; None where there is no such queue."""
        managers = [link(manager) for manager in lookup(self._system, "Links", "ManagedBy", kind=list)]
        queues = [f"{path.rstrip('/')}/{place}" for path in managers if path for place in ("Jobs", "Oem/Dell/Jobs")]
        for queue in queues if self.vendor.needs_job else []:
            if listing := self.bmc.find(f"{queue}?$expand=*($levels=1)"):
                listed = lookup(listing.body, "Members", kind=list)[-_MAX_JOBS:]
                jobs = [job if lookup(job, "JobState") else self.bmc.get(link(job)).body for job in listed]
                waiting = [job for job in jobs if lookup(job, "JobState") in _WAITING_JOB]
                return queue, [lookup(job, "Id") for job in waiting if lookup(job, "JobType") == "BIOSConfiguration"]
        return None

    def schedule(self, queue: str) -> None:
        self.bmc.send("POST", queue, {"TargetSettingsURI": self._target})

    def _system_path(self, wanted: str | None) -> str:
        paths = members(self.bmc.get(link(self._root, "Systems") or f"{_ROOT}Systems"))
        chosen = [path for path in paths if wanted is None or resource_id(path).lower() == wanted.lower()]
        if len(chosen) == 1:
            return chosen[0]
        if not paths:
            raise EpycError(f"{self.bmc.origin} lists no system")
        raise EpycError(
            f"set epyc_bmc_system to one of the systems of {self.bmc.origin}: {', '.join(map(resource_id, paths))}"
        )


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, (int, float)) and 0 < value < 1 << 30
