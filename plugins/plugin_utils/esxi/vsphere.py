# SPDX-License-Identifier: GPL-3.0-or-later
"""A session with an ESXi host or its vCenter, from the controller, so that the password is in no module's log."""

from __future__ import annotations

import os
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPException
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit
from xml.parsers.expat import ExpatError

from ...module_utils.errors import EpycError
from ..other_hosts.model import Unreachable
from ..settings.kinds import nearest
from ..settings.resolve import Settings
from . import properties, record
from .identity import InventoryHost, require_same_host
from .model import CORES_PER_NODE, CORES_PER_SOCKET, POLICIES, Readings, Values, Vm

# pyvmomi makes its types as it runs, and its stubs do not match them.
connect: Any = import_module("pyVim.connect")
vim: Any = import_module("pyVmomi").vim
vmodl: Any = import_module("pyVmomi").vmodl

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_POLICY, _ON_OFFER = "config.powerSystemInfo.currentPolicy", "config.powerSystemCapability.availablePolicy"
_POWER_SYSTEM, _OPTIONS = "configManager.powerSystem", "configManager.advancedOption"
_POLL_SECONDS = 0.1
# OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH.
_NAME_MISMATCHES = (62, 64)
_CAUSES = {
    "InvalidLogin": "the login was refused; check epyc_vsphere_username and epyc_vsphere_password. "
    "Repeated failures lock the account for a while",
    "RestrictedVersion": "the host's licence, such as the free one, makes its API read-only; "
    "--check --diff shows what to set by hand",
    "ConcurrentAccess": "someone else edited it after it was read, so it is not changed; run again",
    "InvalidPowerState": "it was powered on after it was read, so it is not changed",
    "NotSupported": "vSphere does not support this change here, as on a template",
    "TaskInProgress": "another task is at work on it, so it is not changed; run again",
    "ManagedObjectNotFound": "something was removed while it was being read; run again",
}


@contextmanager
def log_in(settings: Settings, inventory_host: InventoryHost) -> Iterator[Session]:
    username, password, timeout = (
        settings["vsphere_username"],
        settings["vsphere_password"],
        settings["vsphere_timeout"],
    )
    if missing := [name for name, value in (("username", username), ("password", password)) if not value]:
        raise EpycError(
            f"ESXi is reached through its API; set {' and '.join(f'epyc_vsphere_{name}' for name in missing)}"
        )
    server, port = _server(settings)
    context, before = _ssl_context(settings), socket.getdefaulttimeout()
    # pyvmomi's own option does not cover its first request.
    socket.setdefaulttimeout(timeout)
    try:
        with _explained(server):
            host = f"[{server}]" if ":" in server else server
            stub = _stub(host, port, context)
            content = vim.ServiceInstance("ServiceInstance", stub).RetrieveContent()
            content.sessionManager.Login(username, password)
        try:
            session = Session(stub, content, server, settings["vsphere_host"] or inventory_host.name, timeout)
            if session.is_direct:
                require_same_host(inventory_host, settings, server, session.name)
            yield session
        finally:
            with suppress(EpycError), _explained(server):
                content.sessionManager.Logout()
            stub.DropConnections()
    finally:
        socket.setdefaulttimeout(before)


def _server(settings: Settings) -> tuple[str, int]:
    url = urlsplit(f"//{str(settings['vsphere_address']).removeprefix('https://')}")
    try:
        server, port = url.hostname or "", url.port or 443
    except ValueError:
        raise EpycError("epyc_vsphere_address: its port is past 65535") from None
    if os.path.normpath(settings["sysroot"]).strip("/") and server not in _LOOPBACK:
        raise EpycError("epyc_sysroot is set, so no real ESXi host is asked; unset it")
    return server, port


def _ssl_context(settings: Settings) -> ssl.SSLContext:
    if not settings["vsphere_validate_certs"]:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    path = settings["vsphere_ca_path"] and os.path.abspath(os.path.expanduser(settings["vsphere_ca_path"]))
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise EpycError(f"epyc_vsphere_ca_path: no certificate can be read from {path}: {error.strerror}") from None


def _stub(host: str, port: int, context: ssl.SSLContext) -> Any:
    try:
        return connect.SmartStubAdapter(host, port, sslContext=context)
    except OSError:
        raise
    except Exception:
        # pyvmomi raises the base class for this.
        raise EpycError(f"{host}:{port} answers, but not as ESXi or vCenter; check epyc_vsphere_address") from None


@contextmanager
def _explained(server: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        if error.verify_code in _NAME_MISMATCHES:
            raise EpycError(
                f"the certificate is not for {server}; set epyc_vsphere_address to a name that it has, "
                "usually the server's full DNS name"
            ) from None
        raise EpycError(
            f"the certificate of {server} is not trusted ({error.verify_message}); "
            "give its authority in epyc_vsphere_ca_path, or set epyc_vsphere_validate_certs: false"
        ) from None
    except (OSError, HTTPException, ExpatError) as error:
        raise Unreachable(f"the vSphere API at {server} does not answer: {error}") from None
    except vmodl.MethodFault as fault:
        if isinstance(fault, vim.fault.NoPermission) and fault.privilegeId:
            raise EpycError(f"the account lacks the privilege {fault.privilegeId}") from None
        raise EpycError(_CAUSES.get(fault._wsdlName) or f"{server} refused: {fault.msg or fault._wsdlName}") from None


class Session:
    """Reads and changes one host, even where the server is a vCenter with many."""

    def __init__(self, stub: Any, content: Any, server: str, host_name: str, timeout: int) -> None:
        self._stub, self._content, self._server, self._timeout = stub, content, server, timeout
        with _explained(server):
            self.is_direct = content.about.apiType == "HostAgent"
            self._host, self.name = self._find(host_name)

    def _find(self, name: str) -> tuple[Any, str]:
        view = self._content.viewManager.CreateContainerView(self._content.rootFolder, [vim.HostSystem], True)
        hosts = self._get(self._get([view], ["view"])[view].get("view", []), ["name"])
        names = {host: str(found["name"]).lower() for host, found in hosts.items()}
        named = [host for host, its in names.items() if self.is_direct or its == name.lower()]
        if not named:
            longer = [its for its in names.values() if its.startswith(f"{name.lower()}.")]
            hint = f" (did you mean {longer[0]}?)" if longer else nearest(name.lower(), names.values())
            raise EpycError(f"{self._server} shows this account no host named {name}{hint}; set epyc_vsphere_host")
        return named[0], str(hosts[named[0]]["name"])

    def _get(self, objects: Sequence[Any], paths: Sequence[str]) -> dict[Any, dict[str, Any]]:
        """The properties of objects of one type, in one request for each page. Those that are unset are left out."""
        if not objects:
            return {}
        query, collector = vmodl.query.PropertyCollector, self._content.propertyCollector
        wanted = query.FilterSpec(
            objectSet=[query.ObjectSpec(obj=one) for one in objects],
            propSet=[query.PropertySpec(type=type(objects[0]), pathSet=list(paths))],
        )
        found: dict[Any, dict[str, Any]] = {}
        page = collector.RetrievePropertiesEx([wanted], query.RetrieveOptions())
        while page:
            found |= {one.obj: {part.name: part.val for part in one.propSet} for one in page.objects}
            page = page.token and collector.ContinueRetrievePropertiesEx(page.token)
        return found

    def _of_host(self, *paths: str) -> dict[str, Any]:
        return self._get([self._host], paths)[self._host]

    def read(self) -> Readings:
        with _explained(self._server):
            host = self._of_host(
                *properties.OF_HARDWARE, _POLICY, _ON_OFFER, _OPTIONS, "vm", "config.product", "runtime.connectionState"
            )
            if (state := host["runtime.connectionState"]) != "connected":
                raise Unreachable(f"{self._server} has lost touch with the host ({state})")
            vms = self._get(host.get("vm", []), properties.OF_VM)
            motd = host[_OPTIONS].QueryOptions(record.MOTD)
        readable = [properties.vm_of(vm._moId, found) for vm, found in vms.items() if found.get("config")]
        return Readings(
            self.name,
            host["config.product"].fullName,
            properties.hardware_of(host),
            _policy_name(host.get(_POLICY)),
            list(map(_policy_name, host.get(_ON_OFFER, []))),
            "".join(option.value or "" for option in motd),
            sorted(readable, key=lambda vm: (vm.name, vm.id)),
            sorted(properties.name_of(found) for found in vms.values() if not found.get("config")),
        )

    def read_policy(self) -> str:
        with _explained(self._server):
            return _policy_name(self._of_host(_POLICY).get(_POLICY))

    def read_vm(self, vm: Vm) -> Vm:
        handle = vim.VirtualMachine(vm.id, self._stub)
        with _explained(self._server):
            found = self._get([handle], properties.OF_VM).get(handle, {})
        if not found.get("config"):
            raise EpycError("ESXi can no longer read its configuration")
        return properties.vm_of(vm.id, found)

    def set_motd(self, text: str) -> None:
        with _explained(self._server):
            self._of_host(_OPTIONS)[_OPTIONS].UpdateOptions([vim.option.OptionValue(key=record.MOTD, value=text)])

    def set_policy(self, name: str) -> None:
        with _explained(self._server):
            host = self._of_host(_POWER_SYSTEM, _ON_OFFER)
            keys = {_policy_name(policy): policy.key for policy in host[_ON_OFFER]}
            host[_POWER_SYSTEM].ConfigurePowerPolicy(keys[name])

    def reconfigure(self, vm: Vm, values: Values, originals: str) -> None:
        """The values and their originals go in one task, which fails if the VM was edited after it was read."""
        spec, extra = vim.vm.ConfigSpec(changeVersion=vm.version), {**values, record.VM_KEY: originals}
        if CORES_PER_SOCKET in values:
            spec.numCoresPerSocket = int(extra.pop(CORES_PER_SOCKET) or 0)
        if CORES_PER_NODE in values:
            spec.virtualNuma = vim.vm.VirtualNuma(coresPerNumaNode=int(extra.pop(CORES_PER_NODE) or 0))
        # An empty value removes its key.
        changed = {key: value for key, value in extra.items() if key != record.VM_KEY or value != vm.record}
        spec.extraConfig = [vim.option.OptionValue(key=key, value=value) for key, value in changed.items()]
        with _explained(self._server):
            self._await(vim.VirtualMachine(vm.id, self._stub).ReconfigVM_Task(spec))

    def _await(self, task: Any) -> None:
        deadline = time.monotonic() + self._timeout
        while (info := self._get([task], ["info"])[task]["info"]).state != "success":
            if info.state == "error":
                raise info.error
            if time.monotonic() > deadline:
                raise EpycError(f"the change has not finished after {self._timeout} s, but may yet; run again to check")
            time.sleep(_POLL_SECONDS)


def _policy_name(policy: Any) -> str:
    return POLICIES.get(policy.shortName if policy else "", "not supported")
