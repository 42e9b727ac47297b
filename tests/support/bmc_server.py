# SPDX-License-Identifier: GPL-3.0-or-later
"""A Redfish server on loopback. It serves the answers that it is given, and adds what a capture cannot hold: writes."""

import base64
import copy
import gzip
import hashlib
import json
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USERNAME, PASSWORD = "operator", "s3cr3t pass:wörd"


@dataclass
class Habits:
    """How one vendor's BMC behaves."""

    # The resource below Bios with the pending values.
    pending_name: str
    # Whether it lists the unchanged attributes too.
    lists_all: bool = False
    # When a GET of it gives 404: "never", "while empty" or "always".
    pending_missing: str = "never"
    # Whether Bios itself takes the PATCH.
    patches_current: bool = False
    # Whether a PATCH drops what was pending.
    replaces_pending: bool = False
    # Which of an enumeration's two names the BIOS takes.
    value_key: str = "ValueName"
    # What If-Match must hold: "etag", "strong" (the ETag without W/), "nothing", or "etag or *".
    if_match: str = "etag"
    needs_job: bool = False
    packs_registry: bool = False


def link(path):
    return {"@odata.id": path}


class Bmc:
    """`answers` maps each URI to its body. `interfere(method, path)` may return (status, body, headers)."""

    def __init__(self, answers, habits, tls=None):
        self.answers, self.habits = copy.deepcopy(answers), copy.copy(habits)
        self.system = next(body for body in self.answers.values() if "Bios" in body)
        self.bios_path = self.system["Bios"]["@odata.id"]
        self.pending_path = f"{self.bios_path}/{habits.pending_name}"
        self.jobs_path = "/redfish/v1/Managers/iDRAC.Embedded.1/Oem/Dell/Jobs"
        self.bios = self.answers[self.bios_path]
        self.registry = next((body for body in self.answers.values() if "RegistryEntries" in body), None)
        self.current, self.pending, self.jobs = self.bios["Attributes"], {}, []
        self.requests, self.writes, self.preconditions = [], [], []
        self.interfere = lambda method, path: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.bmc = self
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        address = f"{'' if tls else 'http://'}127.0.0.1:{self._server.server_port}"
        self.access = {"bmc_address": address, "bmc_username": USERNAME, "bmc_password": PASSWORD}
        # So that no test leaves a record in the user's home.
        self._records = tempfile.TemporaryDirectory(prefix="epyc-bios-")
        self.access["bios_record_dir"] = self._records.name
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._records.cleanup()

    def restart_machine(self):
        if not self.habits.needs_job or self._has_job():
            self.current.update(self.pending)
            self.pending.clear()
        for job in self.jobs:
            job["JobState"] = "Completed"

    def add_job(self):
        self.jobs.append({"Id": f"JID_{len(self.jobs) + 1}", "JobType": "BIOSConfiguration", "JobState": "Scheduled"})

    def fail(self, broken_path, status, body=b""):
        """From now on, answer so to each request for this path."""
        self.interfere = lambda _, path: (status, body, {}) if path == broken_path else None

    def answer(self, method, path, headers, body):
        self.requests.append((method, path))
        if headers["Authorization"] != "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode():
            return _error(401, "Invalid credentials")
        path = path.partition("?")[0].rstrip("/")
        if interference := self.interfere(method, path):
            return interference
        resources = self.resources()
        missing = {"never": False, "while empty": not self.pending, "always": True}[self.habits.pending_missing]
        if path not in resources or (missing and (method, path) == ("GET", self.pending_path)):
            return _error(404, "No such resource")
        text = json.dumps(resources[path]).encode()
        etag = f'W/"{hashlib.sha256(text).hexdigest()[:8]}"'
        if method == "GET":
            packed = self.habits.packs_registry and resources[path] is self.registry
            return 200, gzip.compress(text) if packed else text, {"ETag": etag}
        if (method, path, body) == ("POST", self.jobs_path, {"TargetSettingsURI": self.pending_path}):
            self.writes.append((method, body))
            self.add_job()
            return 200, b"", {}
        if (method, path) != ("PATCH", self.bios_path if self.habits.patches_current else self.pending_path):
            return _error(405, "Not allowed")
        return self._unmet_precondition(headers["If-Match"], etag) or self._patch(body)

    def resources(self):
        pending = {**self.current, "AdminPassword": None, **self.pending} if self.habits.lists_all else self.pending
        settings = {**self.answers.get(self.pending_path, {}), **({"Attributes": pending} if pending else {})}
        found = {**self.answers, self.pending_path: settings}
        if self.habits.needs_job:
            found[self.jobs_path] = {"Members": [link(f"{self.jobs_path}/{job['Id']}") for job in self.jobs]}
            found |= {f"{self.jobs_path}/{job['Id']}": job for job in self.jobs}
        return found

    def _unmet_precondition(self, given, etag):
        self.preconditions.append(given)
        accepted = {"etag": [etag], "strong": [etag[2:]], "nothing": [None], "etag or *": [etag, "*"]}
        if given in accepted[self.habits.if_match]:
            return None
        return _error(412, "The ETag does not match") if given else _error(428, "If-Match is required")

    def _patch(self, body):
        self.writes.append(("PATCH", body))
        if self._has_job():
            return _error(400, "Pending configuration values are already committed")
        entries = self.registry["RegistryEntries"]["Attributes"] if self.registry else []
        listed = {entry["AttributeName"]: entry.get("Value") for entry in entries}
        for name, value in body["Attributes"].items():
            if type(value) is not type(self.current.get(name)):
                return _error(400, f"{name} is unknown, or takes another type")
            if listed.get(name) and value not in [choice[self.habits.value_key] for choice in listed[name]]:
                return _error(400, f"{value} is not among the values of {name}")
        if "@Redfish.SettingsApplyTime" in body:
            if not self.habits.needs_job:
                return _error(400, "Unknown property")
            self.add_job()
        if self.habits.replaces_pending:
            self.pending.clear()
        self.pending.update(body["Attributes"])
        return 200, b"{}", {}

    def _has_job(self):
        return any(job["JobState"] == "Scheduled" for job in self.jobs)


def _error(status, message):
    return status, json.dumps({"error": {"@Message.ExtendedInfo": [{"Message": message}]}}).encode(), {}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, text, headers = self.server.bmc.answer(self.command, self.path, self.headers, body)
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PATCH = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
