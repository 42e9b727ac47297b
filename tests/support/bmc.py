# SPDX-License-Identifier: GPL-3.0-or-later
"""A Redfish BMC on the loopback interface, with pending values and each vendor's habits."""

import base64
import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USERNAME, PASSWORD = "operator", "s3cr3t pass:wörd"
REGISTRY = "BiosAttributeRegistry.v1_0_3"
SWITCH = ["Enabled", "Disabled"]
JOBS = "/redfish/v1/Managers/1/Jobs"
# The system, and below its Bios the resource with the pending values.
_PLACES = {
    "Dell Inc.": ("/redfish/v1/Systems/System.Embedded.1", "Bios", "Settings"),
    "HPE": ("/redfish/v1/systems/1", "bios", "settings"),
    "Lenovo": ("/redfish/v1/Systems/1", "Bios", "Pending"),
    "Supermicro": ("/redfish/v1/Systems/1", "Bios", "SD"),
}


def link(path):
    return {"@odata.id": path}


def registry(values, locks=()):
    """`values` has each attribute's words. A lock is (attribute, cause, condition, the cause's value, forced value)."""

    def dependency(name, cause, condition, value, to_property, to_value):
        term = {"MapFromAttribute": cause, "MapFromProperty": "CurrentValue"}
        term |= {"MapFromCondition": condition, "MapFromValue": value}
        mapped = {"MapFrom": [term], "MapToAttribute": name, "MapToProperty": to_property, "MapToValue": to_value}
        return {"Type": "Map", "Dependency": mapped}

    attributes = [{"AttributeName": name, "Value": [{"ValueName": word} for word in values[name]]} for name in values]
    dependencies = [dependency(*lock[:4], "ReadOnly", True) for lock in locks]
    dependencies += [dependency(*lock[:4], "CurrentValue", lock[4]) for lock in locks if lock[4]]
    return {"RegistryEntries": {"Attributes": attributes, "Dependencies": dependencies}}


class Bmc:
    """`bios` is the body of the Bios resource. `interfere(method, path)` may return (status, body, headers)."""

    def __init__(self, maker, bios, registry=None, tls=None):
        self.maker, self.registry = maker, registry
        self.system, name, pending = _PLACES.get(maker, _PLACES["Lenovo"])
        self.bios_path = f"{self.system}/{name}"
        self.pending_path = f"{self.bios_path}/{pending}"
        settings = {"SettingsObject": link(self.pending_path), "SupportedApplyTimes": ["OnReset"]}
        self.bios = {"AttributeRegistry": REGISTRY, "@Redfish.Settings": settings, **json.loads(json.dumps(bios))}
        if maker == "Supermicro":
            del self.bios["@Redfish.Settings"]
        self.current, self.pending, self.jobs = self.bios["Attributes"], {}, []
        self.systems = [self.system]
        self.requests, self.writes = [], []
        self.interfere = lambda method, path: None
        self.replaces_pending = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.bmc = self
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        address = f"{'' if tls else 'http://'}127.0.0.1:{self._server.server_port}"
        self.access = {"bmc_address": address, "bmc_username": USERNAME, "bmc_password": PASSWORD}
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def restart_machine(self):
        if self.maker != "Dell Inc." or self._has_job():
            self.current.update(self.pending)
            self.pending.clear()
        for job in self.jobs:
            job["JobState"] = "Completed"

    def add_job(self):
        self.jobs.append({"Id": f"JID_{len(self.jobs) + 1}", "JobType": "BIOSConfiguration", "JobState": "Scheduled"})

    def answer(self, method, path, headers, body):
        self.requests.append((method, path))
        if headers["Authorization"] != "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode():
            return _error(401, "Invalid credentials")
        path = path.partition("?")[0].rstrip("/")
        if interference := self.interfere(method, path):
            return interference
        resources = self._resources()
        if path not in resources:
            return _error(404, "No such resource")
        text = json.dumps(resources[path]).encode()
        etag = f'W/"{hashlib.sha256(text).hexdigest()[:8]}"'
        if method == "GET":
            packed = self.maker == "HPE" and path.endswith("/store")
            return 200, gzip.compress(text) if packed else text, {"ETag": etag}
        if method == "PATCH" and headers["If-Match"] != etag:
            return _error(412, "The ETag does not match")
        self.writes.append((method, body))
        if (method, path) == ("POST", JOBS) and body == {"TargetSettingsURI": self.pending_path}:
            self.add_job()
            return 200, b"", {}
        if (method, path) != ("PATCH", self.bios_path if self.maker == "Supermicro" else self.pending_path):
            return _error(405, "Not allowed")
        return self._patch(body)

    def _patch(self, body):
        if self._has_job():
            return _error(400, "Pending configuration values are already committed")
        for name, value in body["Attributes"].items():
            if type(value) is not type(self.current.get(name)):
                return _error(400, f"{name} is unknown, or takes another type")
        if self.replaces_pending:
            self.pending.clear()
        self.pending.update(body["Attributes"])
        if "@Redfish.SettingsApplyTime" in body:
            if self.maker != "Dell Inc.":
                return _error(400, "Unknown property")
            self.add_job()
        return 200, b"{}", {}

    def _has_job(self):
        return any(job["JobState"] == "Scheduled" for job in self.jobs)

    def _resources(self):
        lists_all = self.maker in ("HPE", "Lenovo")
        pending = {**self.current, "AdminPassword": None, **self.pending} if lists_all else self.pending
        file = f"/redfish/v1/Registries/{self.bios['AttributeRegistry']}"
        found = {
            "/redfish/v1": {"Systems": link("/redfish/v1/Systems"), "Registries": link("/redfish/v1/Registries")},
            "/redfish/v1/Systems": {"Members": [link(path) for path in self.systems]},
            "/redfish/v1/Registries": {"Members": [link(file)] if self.registry else []},
            file: {"Location": [{"Language": "ja", "Uri": "/nowhere"}, {"Language": "en", "Uri": f"{file}/store"}]},
            f"{file}/store": self.registry,
            self.system: {
                "Manufacturer": self.maker,
                "Bios": link(self.bios_path),
                "Links": {"ManagedBy": [link("/redfish/v1/Managers/1")]},
                "ProcessorSummary": {"Count": 2, "LogicalProcessorCount": 256},
                "MemorySummary": {"TotalSystemMemoryGiB": 256},
            },
            self.bios_path: self.bios,
            self.pending_path: {"Attributes": pending} if pending else {},
        }
        if self.maker == "Dell Inc.":
            found[JOBS] = {"Members": [link(f"{JOBS}/{job['Id']}") for job in self.jobs]}
            found |= {f"{JOBS}/{job['Id']}": job for job in self.jobs}
        return found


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


def dell(**options):
    attributes = {"NumaNodesPerSocket": "1", "LogicalProc": "Enabled", "CcxAsNumaDomain": "Disabled"}
    attributes |= {"ProcCStates": "Enabled", "DeterminismSlider": "PowerDeterminism", "SysProfile": "PerfOptimized"}
    attributes |= {"IommuSupport": "Enabled", "Sme": "Disabled", "Snp": "Disabled", "CpuMinSevAsid": 1}
    values = {"NumaNodesPerSocket": ["1", "2", "4"], "LogicalProc": SWITCH, "SysProfile": ["PerfOptimized", "Custom"]}
    values["DeterminismSlider"] = ["PowerDeterminism", "PerformanceDeterminism"]
    known = registry(values, [(name, "SysProfile", "NEQ", "Custom", None) for name in ("ProcCStates",)])
    return Bmc("Dell Inc.", {"Attributes": {**attributes, "BootMode": "Uefi"}}, known, **options)


def hpe(**options):
    nps = "NumaMemoryDomainsPerSocket"
    attributes = {nps: "Auto", "ProcSMT": "Enabled", "WorkloadProfile": "Custom", "BootMode": "Uefi"}
    values = {nps: ["Auto", "OneMemoryDomainPerSocket", "FourMemoryDomainsPerSocket"], "ProcSMT": SWITCH}
    known = registry(values, [(nps, "WorkloadProfile", "EQU", "LowLatency", "FourMemoryDomainsPerSocket")])
    return Bmc("HPE", {"Attributes": attributes}, known, **options)
