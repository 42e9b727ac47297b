# SPDX-License-Identifier: GPL-3.0-or-later
"""kubelet's pods, and the CPUs that it keeps from them."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from .. import cgroups, cpuset
from ..errors import EpycError
from ..host import Host

_KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
# These embed kubelet, and pass it arguments from their own files.
_EMBEDDED_CONFIGS = ("/etc/rancher/k3s/config.yaml", "/etc/rancher/rke2/config.yaml")
# The same key in YAML and in JSON, which kubelet reads alike.
_IN_CONFIG = re.compile(r"""^[^#\n]*\breservedSystemCPUs["']?[ \t]*:[ \t]*["']?([0-9, -]*)""", re.MULTILINE)
_IN_ARGUMENTS = re.compile(r"^[^#\n]*\breserved-cpus=([0-9,-]*)", re.MULTILINE)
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


def reserved_cpus(host: Host, argv: list[str]) -> str | None:
    """`argv` is the running kubelet's, if any. A flag overrides the drop-ins, and they the file."""
    paths = _flag(argv, "config") if argv else [_KUBEADM_CONFIG]
    for folder in _flag(argv, "config-dir"):
        paths += [f"{folder}/{name}" for name in host.listdir(folder) if name.endswith(".conf")]
    lists = [listed for path in paths for listed in _IN_CONFIG.findall(host.value(path) or "")]
    lists += [listed for path in _EMBEDDED_CONFIGS for listed in _IN_ARGUMENTS.findall(host.value(path) or "")]
    lists += _flag(argv, "reserved-cpus")
    try:
        return cpuset.to_list(cpuset.parse(lists[-1:])) or None
    except EpycError:
        return None


def _flag(argv: list[str], name: str) -> list[str]:
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [words[at + 1] for at, word in enumerate(words[:-1]) if word == f"--{name}"]
