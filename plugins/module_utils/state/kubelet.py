# SPDX-License-Identifier: GPL-3.0-or-later
"""kubelet's pods, and the CPUs that it keeps from them."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from .. import cgroups, cpuset
from ..errors import EpycError
from ..host import Host
from .kubelet_setup import Setup, value_of
from .model import Kubelet

# kubelet does not start with one of these beside reservedSystemCPUs. Each key, with its flag.
_RESERVED_CGROUPS = {"kubeReservedCgroup": "kube-reserved-cgroup", "systemReservedCgroup": "system-reserved-cgroup"}
_OWN = {
    "topology_policy": ("topologyManagerPolicy", ""),
    "cpus": ("reservedSystemCPUs", ""),
    "system_memory": ("memory", "systemReserved"),
    "kube_memory": ("memory", "kubeReserved"),
}
# Guaranteed pods lie at the top, the others beneath their class; names depend on the cgroup driver.
_PODS = ("kubepods*/pod*", "kubepods*/*/pod*", "kubepods*/*-pod*.slice", "kubepods*/*/*-pod*.slice")
# The API server's UIDs have dashes; kubelet gives a static pod a plain hash.
_STATIC = re.compile(r"pod[0-9a-f]{32}(?:\.slice)?$")
# Only the DaemonSet controller sets it, and kubelet hands a pod's labels to the runtime.
_DAEMON_LABEL = "pod-template-generation"
_CONTAINERD = (
    ("ctr", "/run/containerd/containerd.sock"),
    ("/var/lib/rancher/rke2/bin/ctr", "/run/k3s/containerd/containerd.sock"),
)
_ASK_SECONDS = 20


def running_pods(host: Host) -> list[str]:
    """Their cgroups."""
    return cgroups.populated(host, _PODS)


def count_node_pods(host: Host, pods: list[str]) -> int:
    """How many belong to the node itself. Where no runtime answers, a DaemonSet's pod counts as any other."""
    others = [pod for pod in pods if not _STATIC.search(pod)]
    daemons = _daemon_sandboxes(host) if others else set()
    of_daemons = [pod for pod in others if daemons & set(re.findall(r"[0-9a-f]{64}", " ".join(host.listdir(pod))))]
    return len(pods) - len(others) + len(of_daemons)


def _daemon_sandboxes(host: Host) -> set[str]:
    """The ids of the sandboxes of DaemonSets' pods. Each is in the name of a cgroup beneath its pod's."""
    found: set[str] = set()
    listed = host.query(["crictl", "pods", "--output", "json"], _ASK_SECONDS)
    if listed and not listed.rc:
        with suppress(ValueError, LookupError, TypeError):
            return {pod["id"] for pod in json.loads(listed.out)["items"] if _DAEMON_LABEL in pod["labels"]}
    for program, socket in _CONTAINERD:
        if host.exists(socket):
            argv = [program, "--address", socket, "--namespace", "k8s.io", "containers", "list", "--quiet"]
            listed = host.query([*argv, f'labels."{_DAEMON_LABEL}"'], _ASK_SECONDS)
            found.update(listed.out.split() if listed else ())
    return found


def reserved_cpus(host: Host, setup: Setup) -> str | None:
    listed = setup.flags.get("reserved-cpus") or value_of(host, [*setup.files, setup.drop_in], "reservedSystemCPUs")[0]
    try:
        return cpuset.to_list(cpuset.parse(listed)) or None
    except EpycError:
        return None


def describe(host: Host, setup: Setup) -> Kubelet:
    cgroups_set = []
    for key, flag in _RESERVED_CGROUPS.items():
        value, path = value_of(host, setup.files, key)
        if setup.flags.get(flag, value):
            cgroups_set.append(f"the flag --{flag}" if flag in setup.flags else f"{key} in {path}")
    return Kubelet(
        reserved_cgroups=cgroups_set,
        eviction=value_of(host, setup.files, "memory.available", "evictionHard")[0] or None,
        unit=setup.unit,
        own={name: value for name, keys in _OWN.items() if (value := value_of(host, setup.files, *keys)[0])},
        checkpoints=setup.checkpoints,
        is_static=any('"static"' in (host.value(path) or "").lower() for path in setup.checkpoints),
    )
