# SPDX-License-Identifier: GPL-3.0-or-later
"""Domains that exist before tuning: as facts, and as libvirt's files in a sysroot."""

import zlib
from xml.etree import ElementTree

from tests.support.site import with_state


def domain(name, vcpus=2, memory_gb=1, cpus="", nodes="", page_kb=None):
    memory = [{"kb": memory_gb << 20, "nodes": nodes, "page_kb": page_kb}]
    return {"name": name, "vcpus": vcpus, "cpus": cpus, "helper_cpus": "", "memory": memory, "lacks": []}


def host_with(topology, defined=(), running=(), **state):
    return with_state(topology, virt={"libvirt": True, "defined": list(defined), "running": list(running)}, **state)


def define(host, name, xml):
    host.write(f"/etc/libvirt/qemu/{name}.xml", xml)


def stored(host, name):
    return ElementTree.fromstring(host.read(f"/etc/libvirt/qemu/{name}.xml"))


def start(host, name):
    """As libvirt would, from the definition as it is now."""
    pid, definition = 1000 + zlib.crc32(name.encode()) % 1000000, host.read(f"/etc/libvirt/qemu/{name}.xml")
    host.write(f"/run/libvirt/qemu/{name}.xml", f"<domstatus pid='{pid}'>{definition}</domstatus>")
    host.write(f"/proc/{pid}/comm", "qemu\n")


def stop(host, name):
    (host.root / f"run/libvirt/qemu/{name}.xml").unlink()


def run_service(host, unit, cpus):
    """A service whose one process may use these CPUs."""
    pid = 2000000 + zlib.crc32(unit.encode()) % 1000000
    host.write(f"/sys/fs/cgroup/system.slice/{unit}/cgroup.procs", f"{pid}\n")
    host.write(f"/proc/{pid}/status", f"Cpus_allowed_list:\t{cpus}\n")


def stop_service(host, unit):
    host.write(f"/sys/fs/cgroup/system.slice/{unit}/cgroup.procs", "")
