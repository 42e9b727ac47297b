# SPDX-License-Identifier: GPL-3.0-or-later
"""Dell's job queue. An iDRAC applies pending BIOS values only through a job."""

from __future__ import annotations

from typing import Any, NamedTuple

from .redfish import Bmc, link, lookup

_UNFINISHED = ("New", "Scheduling", "Scheduled", "Downloading", "Downloaded", "Waiting", "ReadyForExecution", "Running")
# An iDRAC's queue holds no more.
_MAX_JOBS = 256


class JobQueue(NamedTuple):
    path: str
    # The ids of the BIOS jobs that have not finished.
    waiting: list[str]


def find_queue(bmc: Bmc, system: dict[str, Any]) -> JobQueue | None:
    managers = filter(None, map(link, lookup(system, "Links", "ManagedBy", kind=list)))
    for path in (f"{manager.rstrip('/')}/{place}" for manager in managers for place in ("Jobs", "Oem/Dell/Jobs")):
        if listing := bmc.find(f"{path}?$expand=*($levels=1)"):
            listed = lookup(listing.body, "Members", kind=list)[-_MAX_JOBS:]
            jobs = [job if lookup(job, "JobState") else bmc.get(link(job)).body for job in listed]
            for_bios = [job for job in jobs if lookup(job, "JobType") == "BIOSConfiguration"]
            return JobQueue(path, [lookup(job, "Id") for job in for_bios if lookup(job, "JobState") in _UNFINISHED])
    return None
