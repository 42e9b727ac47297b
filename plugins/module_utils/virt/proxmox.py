# SPDX-License-Identifier: GPL-3.0-or-later
"""What Proxmox's files say of its VMs and containers. Reading them starts no process, and works on a sysroot."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from .. import cgroups, cpuset
from ..host import Host
from . import arguments, pve_config
from .model import Domain, Memory, Vm
from .pve_config import CELLS, Config, Options, properties

# Both are links into this node's part of the cluster's file system.
VMS = "/etc/pve/qemu-server"
CONTAINERS = "/etc/pve/lxc"
NOT_MOUNTED = "/etc/pve is not mounted, so Proxmox's VMs cannot be read; start pve-cluster.service"
_NODES = "/etc/pve/nodes"
_FILE = re.compile(r"([0-9]{1,18})\.conf")
_DEFAULT_MB = 512
_GIB_MB = 1024
_DIMMS_OF_A_SIZE = 32
# What planning needs. Other options can hold passwords.
_TOLD = ("sockets", "cores", "smp", "vcpus", "cpu", "hugepages", "keephugepages", "hookscript", "amd-sev", *CELLS)


def is_installed(host: Host) -> bool:
    return host.is_dir(VMS) or host.exists("/usr/share/perl5/PVE/QemuServer.pm")


def ids(host: Host, folder: str) -> list[int]:
    return sorted(int(found[1]) for found in map(_FILE.fullmatch, host.listdir(folder)) if found)


def path_of(vmid: int, folder: str = VMS) -> str:
    return f"{folder}/{vmid}.conf"


def read_config(host: Host, vmid: int, folder: str = VMS) -> Config | None:
    text = host.read(path_of(vmid, folder))
    return None if text is None else pve_config.parse(text)


def elsewhere(host: Host) -> dict[int, str]:
    """The VMs of the cluster's other nodes, each with its node."""
    here = set(ids(host, VMS))
    nodes = host.listdir(_NODES)
    return {vmid: node for node in nodes for vmid in ids(host, folder_of(node)) if vmid not in here}


def folder_of(node: str) -> str:
    return f"{_NODES}/{node}/qemu-server"


def lacks_quorum(host: Host) -> bool:
    return bool(re.search(r'"quorate":\s*0', host.value("/etc/pve/.members") or ""))


def pid_of(host: Host, vmid: int) -> str | None:
    """A pid file outlives a crash, so the process must name it."""
    pid = host.value(f"/run/qemu-server/{vmid}.pid") or ""
    argv = (host.value(f"/proc/{pid}/cmdline") or "").split("\0") if pid.isdecimal() else []
    return pid if f"/var/run/qemu-server/{vmid}.pid" in argv else None


def started_with(host: Host, vmid: int) -> Options:
    """The options of a running VM. While it migrates here, its file is still the other node's."""
    folders = (VMS, *map(folder_of, host.listdir(_NODES)))
    return next((config.current for folder in folders if (config := read_config(host, vmid, folder))), {})


def vcpu_threads(host: Host, pid: str) -> dict[int, str]:
    """Thread ids by vCPU. Proxmox has QEMU name its threads, since qemu-server 7.2."""
    names = {tid: host.value(f"/proc/{pid}/task/{tid}/comm") or "" for tid in host.listdir(f"/proc/{pid}/task")}
    return {int(found[1]): tid for tid, name in names.items() if (found := re.match(r"CPU (\d+)/", name))}


def container_runs(host: Host, vmid: int) -> bool:
    return bool(cgroups.populated(host, (f"lxc/{vmid}",)))


def is_template(config: Config) -> bool:
    return config.current.get("template") == "1"


def sockets_of(options: Options) -> int:
    return int(options.get("sockets", 0)) or int(options.get("smp", 0)) or 1


def cores_of(options: Options) -> int:
    return int(options.get("cores", 0)) or 1


def vcpus_of(options: Options) -> int:
    """Those that it starts with."""
    return int(options.get("vcpus", 0)) or sockets_of(options) * cores_of(options)


def memory_mb_of(options: Options) -> int:
    return int(properties(options.get("memory"), "current").get("current", _DEFAULT_MB))


def cell_mb(cell: Options) -> int:
    return int(cell.get("memory", "0").partition(".")[0])


def hotplugs(options: Options, what: str) -> bool:
    return what in pve_config.words(options.get("hotplug", ""))


def describe(vmid: int, config: Config, node: str | None = None) -> Vm:
    options = config.coming
    return Vm(
        vmid=vmid,
        name=_name(vmid, options),
        node=node,
        template=is_template(config),
        vcpus=vcpus_of(options),
        memory_kb=memory_mb_of(options) << 10,
        options={key: options[key] for key in _TOLD if key in options},
        lacks=lacks(config),
    )


def lacks(config: Config) -> list[str]:
    """While a VM runs with memory hotplug, a change of its memory would be made at once."""
    found = ["fixed_memory"] if any(hotplugs(options, "memory") for options in config) else []
    found += ["awake"] if config.current.get("lock") == "suspended" else []
    return found + arguments.lacks(word.strip("'\"") for word in config.coming.get("args", "").split())


def summarise(host: Host, vmid: int, options: Options, lacking: Sequence[str] = ()) -> Domain:
    found = Domain(
        name=_name(vmid, options),
        vmid=vmid,
        vcpus=vcpus_of(options),
        cpus=cpuset.to_list(cpuset.parse(options.get("affinity", ""))),
        helper_cpus="",
        memory=_memory(options, host.is_dir("/sys/kernel/mm/hugepages/hugepages-1048576kB")),
        lacks=list(lacking),
    )
    model = properties(options.get("cpu"), "cputype").get("cputype", "host")
    if model != "host":
        found["cpu_model"] = model
    cards = ";".join(properties(text, "host").get("host", "") for key, text in options.items() if key[:7] == "hostpci")
    if devices := re.findall(r"(?:([0-9a-f]{4}):)?([0-9a-f]{2}:[0-9a-f]{2})(\.[0-7])?", cards.lower()):
        found["devices"] = [f"{domain or '0000'}:{slot}{function or '.0'}" for domain, slot, function in devices]
    return found


def summarise_container(vmid: int, options: Options) -> Domain:
    def listed(what: str) -> cpuset.CpuSet:
        return cpuset.parse(options.get(f"lxc.cgroup2.cpuset.{what}") or options.get(f"lxc.cgroup.cpuset.{what}", ""))

    return Domain(
        name=f"container {vmid}",
        container=True,
        vcpus=len(listed("cpus")) or cores_of(options),
        cpus=cpuset.to_list(listed("cpus")),
        helper_cpus="",
        memory=[Memory(kb=memory_mb_of(options) << 10, nodes=cpuset.to_list(listed("mems")), page_kb=None)],
        lacks=[],
    )


def _name(vmid: int, options: Options) -> str:
    return options.get("name", f"vm{vmid}")


def _memory(options: Options, has_1g: bool) -> list[Memory]:
    """Without `numa`, Proxmox ignores the cells, and does not start a VM that asks for huge pages."""
    total, pages = memory_mb_of(options), options.get("hugepages")
    cells = [properties(options[key]) for key in CELLS if key in options]
    if options.get("numa") != "1" or not (cells or pages):
        return [Memory(kb=total << 10, nodes="", page_kb=None)]
    blocks = [(cpuset.to_list(cpuset.parse(c.get("hostnodes", ""))), cell_mb(c)) for c in cells]
    if blocks and sum(mb for _, mb in blocks) != total:
        # It was resized, and does not start until its cells follow. Its size is what the owner meant.
        blocks = [(cpuset.to_list(cpuset.parse([nodes for nodes, _ in blocks])), total)]
    kb: Counter[tuple[str, int | None]] = Counter()
    for nodes, mb in blocks or _blocks_by_socket(options):
        is_1g = pages == "1024" or (pages == "any" and has_1g and mb % _GIB_MB == 0)
        kb[nodes, 1 << 20 if is_1g else 2 << 10 if pages else None] += mb << 10
    return [Memory(kb=amount, nodes=nodes, page_kb=page_kb) for (nodes, page_kb), amount in kb.items()]


def _blocks_by_socket(options: Options) -> list[tuple[str, int]]:
    """Without cells, the pages of socket N come from the host's node N. Pluggable modules go to the sockets in turn."""
    total, sockets = memory_mb_of(options), int(options.get("sockets", 0)) or 1
    is_1g = options.get("hugepages") == "1024"
    placed = min(total, _GIB_MB * (sockets if is_1g else 1)) if hotplugs(options, "memory") else total
    blocks = [(str(node), (placed + node) // sockets) for node in range(min(sockets, cpuset.MAX_CPUS))]
    for index in count():
        if placed >= total:
            break
        mb = (_GIB_MB if is_1g else _GIB_MB // 2) << index // _DIMMS_OF_A_SIZE
        blocks.append((str(index % _DIMMS_OF_A_SIZE % sockets), mb))
        placed += mb
    return blocks
