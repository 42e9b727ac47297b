# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's hypervisor: its domains, and what it can do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import EpycError, explain
from ..host import Host
from ..virt import document, libvirt, proxmox, xl
from ..virt.model import Virt


def read_virt(host: Host) -> Virt:
    switches = {name: host.value(f"/sys/module/kvm_amd/parameters/{name}") for name in ("sev", "sev_es", "sev_snp")}
    virt = Virt(
        libvirt=host.is_dir(libvirt.DEFINED),
        defined=[],
        running=xl.guests(host),
        unreadable=[],
        capabilities=None,
        sev={name: value in ("Y", "1") for name, value in switches.items() if value is not None},
        xen=xl.is_dom0(host),
        xen_answers=xl.info(host) is not None,
    )
    if virt["libvirt"]:
        _read_libvirt(host, virt)
    for file in host.listdir(proxmox.FOLDER):
        if file.endswith(".conf"):
            with _noting(virt, f"{proxmox.FOLDER}/{file}"):
                virt["defined"].append(proxmox.read_domain(host, file))
    return virt


def _read_libvirt(host: Host, virt: Virt) -> None:
    page_kb = int((re.findall(r"Hugepagesize: *(\d+)", host.value("/proc/meminfo") or "") or [2048])[0])
    with _noting(virt, libvirt.DEFINED):
        # Where only root may list the directory, it would otherwise seem empty.
        host.read(f"{libvirt.DEFINED}/.xml")
    for name in libvirt.names(host, libvirt.DEFINED):
        with _noting(virt, path := f"{libvirt.DEFINED}/{name}.xml"):
            virt["defined"].append(libvirt.summarise(name, document.parse(host.read(path) or "", path), page_kb))
    for name in libvirt.names(host, libvirt.RUNNING):
        with _noting(virt, f"{libvirt.RUNNING}/{name}.xml"):
            if running := libvirt.read_running(host, name):
                virt["running"].append(libvirt.summarise(name, running.domain, page_kb))
    with _noting(virt, "virsh domcapabilities"):
        virt["capabilities"] = libvirt.read_capabilities(host)


@contextmanager
def _noting(virt: Virt, source: str) -> Iterator[None]:
    """One broken file must not stop roles that have nothing to do with guests."""
    try:
        yield
    except (EpycError, OSError, ValueError) as error:
        text = explain(error)
        virt["unreadable"].append(text if source in text else f"{source}: {text}")
