# SPDX-License-Identifier: GPL-3.0-or-later
"""Services that are not what their name suggests: those that start nothing, and those that are workloads."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .. import systemd
from ..host import Host

_DOES_NOTHING = re.compile(r"[-+!]*(?:/usr)?(?:/bin/)?true")
_OVS_DATABASES = ("/etc/openvswitch/conf.db", "/var/lib/openvswitch/conf.db")
_DPDK_INIT = re.compile(r'\["dpdk-init", ?"(\w+)"\]')


def wrappers(host: Host) -> dict[str, list[str]]:
    """Each service that runs no program, with the services and templates that it stands for."""
    texts = systemd.service_files(host)
    found = {}
    for unit in (unit for unit, text in texts.items() if _does_nothing([text])):
        if _does_nothing(systemd.definition(host, unit).values()):
            found[unit] = [other for other, text in texts.items() if unit in text and _belongs(other, text, unit)]
    return found


def _does_nothing(texts: Iterable[str]) -> bool:
    commands = systemd.assigned(texts, "ExecStart")
    return bool(commands) and all(map(_DOES_NOTHING.fullmatch, commands))


def _belongs(unit: str, text: str, wrapper: str) -> bool:
    """An application may be `PartOf=` its database too, but it starts after it."""
    part_of, before = (" ".join(systemd.assigned([text], key)).split() for key in ("PartOf", "Before"))
    return wrapper in part_of and (wrapper in before or unit == wrapper.replace(".service", "@.service"))


def workload_services(host: Host, running: dict[str, list[str]]) -> dict[str, str]:
    """What each service in system.slice runs that needs workload CPUs. `running` has the PIDs by name."""
    found = {}
    if _polls(host, running.get("ovs-vswitchd", [])) or any(_asks_for_dpdk(host, path) for path in _OVS_DATABASES):
        found["ovs-vswitchd.service"] = "OVS-DPDK's polling threads"
    if "vpp_main" in running or systemd.enabling_links(host, "vpp.service"):
        found["vpp.service"] = "VPP's polling threads"
    for path in host.glob("/etc/containers/systemd/*.container"):
        if is_in_system_slice([host.value(path) or ""]):
            found[path.rpartition("/")[2].replace(".container", ".service")] = "the Podman container"
    return {unit: what for unit, what in found.items() if is_in_system_slice(systemd.definition(host, unit).values())}


def is_in_system_slice(texts: Iterable[str]) -> bool:
    """By a service's files."""
    return (systemd.assigned(texts, "Slice") or ["system.slice"])[-1].startswith(("system.", "system-"))


def _polls(host: Host, pids: list[str]) -> bool:
    threads = (path for pid in pids for path in host.glob(f"/proc/{pid}/task/*/comm"))
    return any((host.value(path) or "").startswith("pmd") for path in threads)


def _asks_for_dpdk(host: Host, path: str) -> bool:
    """The database is a log of changes. In a record of differences, the pair that stands is there to be removed."""
    value = None
    for record in (host.value(path) or "").splitlines():
        if pair := _DPDK_INIT.search(record):
            value = None if pair[1] == value and '"_is_diff":true' in record else pair[1]
    return (value or "").lower() in ("true", "try")
