# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's hypervisor: its domains, and what it can do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import EpycError, explain
from ..host import Host
from ..virt import document, libvirt, proxmox, xl
from ..virt.model import Domain, Virt


def read_virt(host: Host) -> Virt:
    switches = {name: host.value(f"/sys/module/kvm_amd/parameters/{name}") for name in ("sev", "sev_es", "sev_snp")}
    unreadable: list[str] = []
    capabilities = None
    with _noting(unreadable, "virsh domcapabilities"):
        capabilities = libvirt.read_capabilities(host)
    return Virt(
        libvirt=host.is_dir(libvirt.DEFINED),
        defined=read_defined(host, unreadable),
        running=_read_running(host, unreadable),
        unreadable=unreadable,
        capabilities=capabilities,
        sev={name: value in ("Y", "1") for name, value in switches.items() if value is not None},
        xen=xl.is_dom0(host),
        xen_answers=xl.info(host) is not None,
    )


def read_defined(host: Host, unreadable: list[str]) -> list[Domain]:
    found = []
    with _noting(unreadable, libvirt.DEFINED):
        # Where only root may enter the directory, it would otherwise seem empty.
        host.read(f"{libvirt.DEFINED}/.xml")
    for name in libvirt.names(host, libvirt.DEFINED):
        with _noting(unreadable, path := f"{libvirt.DEFINED}/{name}.xml"):
            found.append(libvirt.summarise(name, document.parse(host.read(path) or "", path), _default_page_kb(host)))
    for file in host.listdir(proxmox.FOLDER):
        with _noting(unreadable, f"{proxmox.FOLDER}/{file}"):
            found += [proxmox.read_domain(host, file)] if file.endswith(".conf") else []
    return found


def _read_running(host: Host, unreadable: list[str]) -> list[Domain]:
    found = xl.guests(host)
    for name in libvirt.names(host, libvirt.RUNNING):
        with _noting(unreadable, f"{libvirt.RUNNING}/{name}.xml"):
            if running := libvirt.read_running(host, name):
                found.append(libvirt.summarise(name, running.domain, _default_page_kb(host)))
    return found


def _default_page_kb(host: Host) -> int:
    return int((re.findall(r"Hugepagesize: *(\d+)", host.value("/proc/meminfo") or "") or [2048])[0])


@contextmanager
def _noting(unreadable: list[str], source: str) -> Iterator[None]:
    """One broken file must not stop roles that have nothing to do with guests."""
    try:
        yield
    except (EpycError, OSError, ValueError) as error:
        text = explain(error)
        unreadable.append(text if source in text else f"{source}: {text}")
