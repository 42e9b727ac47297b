# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's hypervisor: its domains, and what it can do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import EpycError, explain
from ..host import Host
from ..virt import document, libvirt, proxmox, xl
from ..virt.model import Domain, Proxmox, Virt


def read_virt(host: Host) -> Virt:
    switches = {name: host.value(f"/sys/module/kvm_amd/parameters/{name}") for name in ("sev", "sev_es", "sev_snp")}
    unreadable: list[str] = []
    capabilities = None
    with _noting(unreadable, "virsh domcapabilities"):
        capabilities = libvirt.read_capabilities(host)
    return Virt(
        libvirt=host.is_dir(libvirt.DEFINED),
        proxmox=_read_proxmox(host, unreadable) if proxmox.is_installed(host) else None,
        defined=read_defined(host, unreadable),
        running=_read_running(host, unreadable),
        unreadable=list(dict.fromkeys(unreadable)),
        capabilities=capabilities,
        sev={name: value in ("Y", "1") for name, value in switches.items() if value is not None},
        xen=xl.is_dom0(host),
        xen_answers=xl.info(host) is not None,
        xen_types=xl.configured_types(host),
    )


def read_defined(host: Host, unreadable: list[str]) -> list[Domain]:
    found = []
    with _noting(unreadable, libvirt.DEFINED):
        # Where only root may enter the directory, it would otherwise seem empty.
        host.read(f"{libvirt.DEFINED}/.xml")
    for name in libvirt.names(host, libvirt.DEFINED):
        with _noting(unreadable, path := f"{libvirt.DEFINED}/{name}.xml"):
            found.append(libvirt.summarise(name, document.parse(host.read(path) or "", path), default_page_kb(host)))
    return found + _proxmox_domains(host, unreadable, running=False)


def _read_running(host: Host, unreadable: list[str]) -> list[Domain]:
    found = xl.guests(host)
    for name in libvirt.names(host, libvirt.RUNNING):
        with _noting(unreadable, f"{libvirt.RUNNING}/{name}.xml"):
            if running := libvirt.read_running(host, name):
                found.append(libvirt.summarise(name, running.domain, default_page_kb(host)))
    for name in (file.removesuffix(".save") for file in host.listdir(libvirt.SAVED) if file.endswith(".save")):
        with _noting(unreadable, f"{libvirt.SAVED}/{name}.save"):
            if (saved := libvirt.read_saved(host, name)) is not None:
                found.append(libvirt.summarise(name, saved, default_page_kb(host)))
    return found + _proxmox_domains(host, unreadable, running=True)


def _proxmox_domains(host: Host, unreadable: list[str], running: bool) -> list[Domain]:
    """Templates never run, so they take nothing."""
    found = []
    for folder, runs in ((proxmox.VMS, proxmox.pid_of), (proxmox.CONTAINERS, proxmox.container_runs)):
        for vmid in (vmid for vmid in proxmox.ids(host, folder) if not running or runs(host, vmid)):
            with _noting(unreadable, proxmox.path_of(vmid, folder)):
                config = proxmox.read_config(host, vmid, folder)
                if config is None or proxmox.is_template(config):
                    continue
                options = config.current if running else config.coming
                if folder == proxmox.VMS:
                    found.append(proxmox.summarise(host, vmid, options, proxmox.lacks(config)))
                else:
                    found.append(proxmox.summarise_container(vmid, options))
    return found


def _read_proxmox(host: Host, unreadable: list[str]) -> Proxmox:
    vms, mounted = [], host.is_dir(proxmox.VMS)
    unreadable += [] if mounted else [proxmox.NOT_MOUNTED]
    for vmid, node in {**dict.fromkeys(proxmox.ids(host, proxmox.VMS)), **proxmox.elsewhere(host)}.items():
        folder = proxmox.folder_of(node) if node else proxmox.VMS
        with _noting(unreadable, proxmox.path_of(vmid, folder)):
            if config := proxmox.read_config(host, vmid, folder):
                vms.append(proxmox.describe(vmid, config, node))
    return Proxmox(mounted=mounted, vms=vms, containers=proxmox.ids(host, proxmox.CONTAINERS))


def default_page_kb(host: Host) -> int:
    return int((re.findall(r"Hugepagesize: *(\d+)", host.value("/proc/meminfo") or "") or [2048])[0])


@contextmanager
def _noting(unreadable: list[str], source: str) -> Iterator[None]:
    """One broken file must not stop roles that have nothing to do with guests."""
    try:
        yield
    except (EpycError, OSError, ValueError) as error:
        text = explain(error)
        unreadable.append(text if source in text else f"{source}: {text}")
