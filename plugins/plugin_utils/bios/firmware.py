# SPDX-License-Identifier: GPL-3.0-or-later
"""One machine's BIOS as its BMC shows it: the current values, the pending ones, and the request that stages more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from ...module_utils.errors import EpycError
from .jobs import JobQueue, find_queue
from .record import Record, Recorded
from .redfish import NO_SUCH_RESOURCE, Bmc, HttpError, link, lookup
from .registry import Registry, find_registry
from .system import find_system
from .vendors import vendor_of


class ChangedMeanwhile(EpycError):
    """The BIOS settings are no longer those that the change was planned on. They have been read again."""


class Firmware:
    """It starts with the current values; `read_pending` adds the others."""

    def __init__(self, bmc: Bmc, root: dict[str, Any], system_id: str | None, record: Record) -> None:
        self.bmc, self._root, self._record = bmc, root, record
        self.system = find_system(bmc, root, system_id)
        self.vendor = vendor_of(lookup(self.system, "Manufacturer") or lookup(root, "Vendor"))
        self._path = link(self.system, "Bios")
        # The values that the next start will change.
        self.pending: dict[str, Any] = {}
        # False where `pending` rests on the record alone.
        self.shows_pending = False
        self._was_absent = False
        self._read_current()

    def read(self) -> None:
        self._read_current()
        self.read_pending()

    def _read_current(self) -> None:
        self._bios = self.bmc.get(self._path)
        self.current: dict[str, Any] = lookup(self._bios.body, "Attributes", kind=dict)
        if not self.current:
            raise EpycError(f"{self.bmc.origin}{self._path} has no Attributes; the machine may still be starting")

    def read_pending(self) -> None:
        named = link(self._bios.body, "@Redfish.Settings", "SettingsObject")
        # Some of Gigabyte's firmware has the resource, but does not name it.
        paths = [named] if named else [f"{self._path.rstrip('/')}/{name}" for name in self.vendor.pending_names]
        path, reply = next(((path, reply) for path in paths if (reply := self.bmc.find(path))), ("", None))
        if self.vendor.patches_current:
            self._targets, self._etag = [self._path], self._bios.etag
        else:
            self._targets, self._etag = ([path], reply.etag) if reply else (paths, None)
        # Supermicro's may be absent while it is empty. AMI's may be absent at any time, and take a PATCH all the same.
        self.shows_pending = reply is not None or self.vendor.patches_current
        if self.shows_pending:
            values = (reply and reply.body.get("Attributes")) or {}
            if not isinstance(values, dict):
                raise EpycError(f"{self.bmc.origin}{path} is malformed: its Attributes are not a JSON object")
        else:
            self._was_absent, recorded = True, self._record.read()
            values = {} if recorded.absent_means_empty else recorded.attributes
        self.assume_pending(values)

    def assume_pending(self, values: Mapping[str, Any]) -> None:
        # HPE, Lenovo and AMI list every attribute as pending, and passwords as null.
        self.pending = {name: value for name, value in values.items() if value not in (None, self.current.get(name))}

    def update_record(self, staged_now: Iterable[str] = ()) -> None:
        """Record these attributes and those recorded before, as far as they are still pending."""
        before = Recorded({}, False)
        # A damaged record is replaced.
        with suppress(EpycError):
            before = self._record.read()
        names = {*staged_now, *before.attributes}
        ours = {name: value for name, value in self.pending.items() if name in names}
        self._record.write(Recorded(ours, self.shows_pending and (self._was_absent or before.absent_means_empty)))

    def registry(self) -> Registry:
        name = lookup(self._bios.body, "AttributeRegistry")
        return find_registry(self.bmc, link(self._root, "Registries"), name, self.current)

    def job_queue(self) -> JobQueue | None:
        return find_queue(self.bmc, self.system) if self.vendor.needs_job else None

    def create_job(self, queue: JobQueue) -> None:
        self.bmc.send("POST", queue.path, {"TargetSettingsURI": self._targets[0]})

    @property
    def patch_creates_job(self) -> bool:
        times = lookup(self._bios.body, "@Redfish.Settings", "SupportedApplyTimes", kind=list)
        return self.vendor.needs_job and "OnReset" in times

    def patch(self, attributes: dict[str, Any]) -> None:
        body: dict[str, Any] = {"Attributes": attributes}
        if self.patch_creates_job:
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        *guesses, last = self._targets
        for target in guesses:
            try:
                return self._patch_with_precondition(target, body)
            except HttpError as error:
                if error.status not in NO_SUCH_RESOURCE:
                    raise
        return self._patch_with_precondition(last, body)

    def _patch_with_precondition(self, target: str, body: dict[str, Any]) -> None:
        """Some BMCs refuse their own ETag. A looser If-Match is tried only after seeing that no value has changed."""
        planned_on, tried = (self.current, self.pending), list[str | None]()
        for step in range(len(_if_match_headers(None))):
            header = _if_match_headers(self._etag)[step]
            if header in tried:
                continue
            tried.append(header)
            try:
                return self.bmc.send("PATCH", target, body, header)
            except HttpError as error:
                if error.status not in (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.PRECONDITION_REQUIRED):
                    raise
                refusal = error
            self.read()
            if (self.current, self.pending) != planned_on:
                raise ChangedMeanwhile(
                    f"{refusal}; someone else keeps changing the BIOS settings; run again when they are done"
                )
        raise EpycError(f"{refusal}; the BMC refuses the change with any If-Match header, and without one")


def _if_match_headers(etag: str | None) -> list[str | None]:
    """As OpenStack's sushy tries them: the ETag, its strong form, none. Then `*`, which libredfish sends to AMI."""
    return [etag, etag and etag.removeprefix("W/"), None, "*"]
