# SPDX-License-Identifier: GPL-3.0-or-later
"""What the host runs for its users."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from .. import cgroups, cpuset, systemd
from ..cpuset import CpuSet
from ..errors import EpycError
from ..host import Host
from ..record.own_files import is_ours
from ..virt.libvirt import DRAIN_NOTES
from . import kubelet, kubelet_setup, services
from .docker import read_docker
from .model import RunningGuest, Work
from .qemu import read_guest, vcpu_affinity


class _Signs(NamedTuple):
    processes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    # Units that count only while they run.
    active: tuple[str, ...] = ()


_SOFTWARE = {
    "docker": _Signs(("dockerd",), ("docker", "snap.docker.dockerd")),
    "containerd": _Signs(("containerd",), ("containerd",)),
    "podman": _Signs(units=("podman",), paths=("/usr/bin/podman", "/usr/local/bin/podman")),
    "crio": _Signs(("crio",), ("crio",)),
    "incus": _Signs(("incusd", "lxd"), ("incus",)),
    "kubelet": _Signs(("kubelet", "kubelite", "k3s-server", "k3s-agent"), ("kubelet", "k3s", "k3s-agent")),
    "slurm": _Signs(("slurmd", "slurmstepd"), ("slurmd",)),
    "pbs": _Signs(("pbs_mom",), ("pbs", "pbs_mom")),
    "lsf": _Signs(("sbatchd",), ("lsfd",)),
    "htcondor": _Signs(("condor_startd",), ("condor",)),
    "gridengine": _Signs(("sge_execd",), ("gridengine-exec",)),
    "libvirt": _Signs(("libvirtd", "virtqemud"), ("libvirtd", "virtqemud")),
    "nova": _Signs(("nova-compute",), ("nova-compute", "openstack-nova-compute")),
    "proxmox": _Signs(("pvedaemon",), ("pvedaemon",), ("/etc/pve",)),
    # Proxmox installs these two everywhere, so they count by their configuration.
    "ceph": _Signs(
        ("ceph-osd", "ceph-mon", "ceph-mds"),
        paths=("/var/lib/ceph/osd/*", "/var/lib/ceph/mon/*", "/var/lib/ceph/*/osd.*", "/var/lib/ceph/*/mon.*"),
        active=("ceph-osd@*", "ceph-mon@*"),
    ),
    "corosync": _Signs(("corosync",), paths=("/etc/corosync/authkey", "/etc/pve/corosync.conf"), active=("corosync",)),
}
_JOB_STEP = re.compile(r"slurmstepd: \[(\w+)")
_IN_HOST_SLICE = re.compile(r"^0::/(?:system|user)\.slice/", re.MULTILINE)
# The cgroups of Proxmox's containers, and of LXC's and Incus's.
_CONTAINERS = ("lxc/[0-9]*", "lxc.payload.*")
_IN_HOST_SLICES = {
    "containerd's containers": ("system.slice/nerdctl-*.scope", "system.slice/containerd.service/*:*"),
    "rootless Docker's containers": ("user.slice/*/user@*.service/*/docker-*.scope",),
}
_NERDCTL_LEAVES_SLICES = re.compile(r"""^\s*cgroup_manager\s*=\s*["']cgroupfs""", re.MULTILINE)


def running_work(work: Work) -> dict[str, int]:
    """What a reboot would cut off, by its noun; empty for an idle or drained host."""
    counts = {
        "guest": len(work["guests"]),
        "container": work["containers"],
        "job": work["jobs"],
        "pod": work["pods"] - work["node_pods"],
    }
    return {noun: number for noun, number in counts.items() if number > 0}


def read_work(host: Host) -> Work:
    running = _processes(host)
    present = [name for name, signs in _SOFTWARE.items() if _is_present(host, signs, running)]
    guests = _guests(host, running)
    steps = (_JOB_STEP.match(" ".join(_argv(host, pid))) for pid in running.get("slurmstepd", []))
    setup = kubelet_setup.find(host, [word for pid in running.get("kubelet", [])[:1] for word in _argv(host, pid)])
    beneath = [f"the guest {guest['name']}" for pid, guest in guests.items() if _is_in_host_slice(host, pid)]
    beneath += [what for what, patterns in _IN_HOST_SLICES.items() if cgroups.populated(host, patterns)]
    # conmon watches one container, for Podman or for CRI-O.
    monitors = {pid: _runtime_of(host, pid) for pid in running.get("conmon", [])}
    present += ["crio"] if "crio" in monitors.values() and "crio" not in present else []
    if any(runtime == "podman" and _holds_container(host, pid) for pid, runtime in monitors.items()):
        beneath.append("Podman's containers")
    if host.which("nerdctl") and "containerd" in present and "kubelet" not in present:
        present += [] if _NERDCTL_LEAVES_SLICES.search(host.value("/etc/nerdctl/nerdctl.toml") or "") else ["nerdctl"]
    pods = kubelet.running_pods(host)
    return Work(
        present=present,
        guests=sorted([*guests.values(), *_xen_domains(host)], key=lambda guest: guest["name"]),
        jobs=len({step[1] for step in steps if step}),
        pods=len(pods),
        node_pods=kubelet.count_node_pods(host, pods),
        containers=len(cgroups.populated(host, _CONTAINERS)),
        beneath_slices=sorted(beneath),
        pinned_services=_pinned_services(host),
        workload_services=services.workload_services(host, running),
        wrappers=services.wrappers(host),
        docker=read_docker(host) if "docker" in present else None,
        kubelet_reserved=kubelet.reserved_cpus(host, setup),
        kubelet=kubelet.describe(host, setup),
        left_drained=host.exists(DRAIN_NOTES),
    )


def pinned_guest_cpus(host: Host) -> dict[str, CpuSet]:
    guests = _guests(host, _processes(host))
    return {guest["name"]: vcpu_affinity(host, pid)[1] for pid, guest in guests.items() if guest["pinned"]}


def _guests(host: Host, running: dict[str, list[str]]) -> dict[str, RunningGuest]:
    emulators = [pid for name, pids in running.items() if name.startswith(("qemu", "kvm")) for pid in pids]
    return {pid: guest for pid in emulators if (guest := read_guest(host, pid, _argv(host, pid)))}


def _processes(host: Host) -> dict[str, list[str]]:
    """PIDs by name. Reading `comm` takes no lock of the process, so one that is stuck cannot stall us."""
    found: dict[str, list[str]] = {}
    for pid in filter(str.isdigit, host.listdir("/proc")):
        found.setdefault(host.value(f"/proc/{pid}/comm") or "", []).append(pid)
    return found


def _is_present(host: Host, signs: _Signs, running: dict[str, list[str]]) -> bool:
    units = [f"{name}.service" for name in signs.units]
    return (
        any(name in running for name in signs.processes)
        or any(systemd.active_units(host, f"{name}.service") for name in signs.units + signs.active)
        or any(systemd.unit_file(host, unit) and not systemd.is_masked(host, unit) for unit in units)
        or any(map(host.glob, signs.paths))
    )


def _argv(host: Host, pid: str) -> list[str]:
    return (host.value(f"/proc/{pid}/cmdline") or "").split("\0")


def _is_in_host_slice(host: Host, pid: str) -> bool:
    return bool(_IN_HOST_SLICE.search(host.value(f"/proc/{pid}/cgroup") or ""))


def _runtime_of(host: Host, conmon: str) -> str:
    in_crio_s_scope = "/crio-conmon-" in (host.value(f"/proc/{conmon}/cgroup") or "")
    return "crio" if in_crio_s_scope or any("/run/crio" in word for word in _argv(host, conmon)) else "podman"


def _holds_container(host: Host, conmon: str) -> bool:
    """Started by a service, conmon stays in it, though its container may have a scope outside the host's slices."""
    ids = (word for word in _argv(host, conmon) if re.fullmatch("[0-9a-f]{64}", word))
    scopes = (scope for name in ids for scope in host.glob(f"{cgroups.ROOT}/*.slice/libpod-{name}.scope"))
    is_outside = any(scope.split("/")[-2] not in cgroups.HOST_SLICES for scope in scopes)
    return _is_in_host_slice(host, conmon) and not is_outside


def _pinned_services(host: Host) -> dict[str, str]:
    texts: dict[str, str] = {}
    for path in host.glob(f"{systemd.UNIT_DIR}/*.service") + host.glob(f"{systemd.UNIT_DIR}/*.service.d/*.conf"):
        unit = path.removeprefix(f"{systemd.UNIT_DIR}/").partition("/")[0].removesuffix(".d")
        if not is_ours(text := host.value(path) or ""):
            texts[unit] = f"{texts.get(unit, '')}\n{text}"
    pinned = {}
    for unit, text in texts.items():
        lists = systemd.assigned([text], "CPUAffinity") + systemd.assigned([text], "AllowedCPUs")
        if lists and services.is_in_system_slice([text]):
            # `numa` and specifiers are no CPU lists.
            with suppress(EpycError):
                pinned[unit] = cpuset.to_list(cpuset.parse(lists))
    return pinned


def _xen_domains(host: Host) -> list[RunningGuest]:
    """They take none of dom0's memory, and none of its tuning reaches them."""
    listed = host.query(["xl", "list"], 20) if "control_d" in (host.value("/proc/xen/capabilities") or "") else None
    names = re.findall(r"^(.+?) +[1-9]\d* +\d+ +\d+ +[rbpscd-]{6} ", listed.out if listed else "", re.MULTILINE)
    return [RunningGuest(name=name, memory_mb=0, hugepage_kb=None, pinned=True) for name in names]
