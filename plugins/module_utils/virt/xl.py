# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks Xen about the machine and its domains. In dom0, sysfs shows only dom0."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .. import cpuset
from ..host import Host
from .model import Domain, Memory

DOM0 = 0
# Without xenstore, xl waits for ever.
_SECONDS = 30


class Cpu(NamedTuple):
    core: int
    socket: int
    node: int


class Node(NamedTuple):
    memory_mb: int
    free_mb: int
    # By node id.
    distances: list[int]


class Info(NamedTuple):
    fields: dict[str, str]
    cpus: dict[int, Cpu]
    nodes: dict[int, Node]
    # Nodes by PCI address.
    devices: dict[str, int]


class Vcpu(NamedTuple):
    domain: int
    number: int
    # A CPU list, `all` or `none`.
    hard_affinity: str


def is_dom0(host: Host) -> bool:
    return "control_d" in (host.value("/proc/xen/capabilities") or "")


def info(host: Host) -> Info | None:
    text = _ask(host, "info", "-n")
    cpus = {
        int(row[0]): Cpu(*map(int, row[1:]))
        for row in _rows(r" *(\d+): +(\d+) +(\d+) +(\d+)", text.partition("numa_info")[0])
    }
    nodes = {
        int(node): Node(int(size), int(free), [int(far) for far in distances.split(",")])
        for node, size, free, distances in _rows(
            r" *(\d+): +(\d+) +(\d+) +(\d+(?:,\d+)*)", text.partition("numa_info")[2]
        )
    }
    devices = {address: int(node) for address, node in _rows(r"([0-9a-f]{4}:\S+) +(\d+)", text)}
    return Info(dict(_rows(r"(\w+) +: (.*?)", text)), cpus, nodes, devices) if cpus else None


def vcpus(host: Host) -> list[Vcpu]:
    rows = _rows(r".+? +(\d+) +(\d+) +(?:\d+|-) +[-rbp]{3} +[\d.]+ +(\S+) / \S+", _ask(host, "vcpu-list"))
    return [Vcpu(int(domain), int(number), hard) for domain, number, hard in rows]


def guests(host: Host) -> list[Domain]:
    """Every running domain but dom0."""
    rows = _rows(r"(.+?) +([1-9]\d*) +(\d+) +(\d+) +[rbpscd-]{6} .*", _ask(host, "list"))
    every = vcpus(host) if rows else []
    found = []
    for name, number, memory_mb, count in rows:
        pins = [vcpu.hard_affinity for vcpu in every if vcpu.domain == int(number)]
        cpus = cpuset.to_list(cpuset.parse([pin for pin in pins if pin not in ("all", "none")]))
        memory = [Memory(kb=int(memory_mb) << 10, nodes="", page_kb=None)]
        found.append(Domain(name=name, vcpus=int(count), cpus=cpus, helper_cpus="", memory=memory, lacks=[]))
    return found


def _ask(host: Host, *words: str) -> str:
    done = host.query(["xl", *words], _SECONDS) if is_dom0(host) else None
    return done.out if done and not done.rc else ""


def _rows(pattern: str, text: str) -> list[Any]:
    return re.findall(f"^{pattern} *$", text, re.MULTILINE)


def configured_types(host: Host) -> dict[str, str]:
    """From the files in /etc/xen, where guests usually have theirs. xl takes the last of each setting."""
    found = {}
    for path in host.glob("/etc/xen/*.cfg"):
        settings = dict(
            re.findall(r"""(?:^|;)[ \t]*(\w+)\s*=\s*["']([^"'\n]*)""", host.value(path) or "", re.MULTILINE)
        )
        if "name" in settings:
            found[settings["name"]] = settings.get("type", "hvm" if settings.get("builder") == "hvm" else "pv").lower()
    return found
