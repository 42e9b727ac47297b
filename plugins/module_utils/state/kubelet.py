# SPDX-License-Identifier: GPL-3.0-or-later
"""kubelet's pods, and the CPUs that it keeps from them."""

from __future__ import annotations

import re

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


def count_pods(host: Host) -> int:
    folders = (folder for pattern in _PODS for folder in host.glob(f"{cgroups.tree(host)}/{pattern}"))
    return sum("populated 0" not in (host.value(f"{folder}/cgroup.events") or "") for folder in folders)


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
