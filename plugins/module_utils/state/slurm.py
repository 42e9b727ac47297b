# SPDX-License-Identifier: GPL-3.0-or-later
"""What the cluster's slurm.conf says of this node, so that a line of ours can keep it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import islice

from ..host import Host
from .model import Slurm

# A configless node has only the copy that slurmd fetched.
_FILES = (
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/usr/local/etc/slurm.conf",
    "/opt/slurm/etc/slurm.conf",
    "/run/slurm/conf/slurm.conf",
)
_PAIR = re.compile(r'(\w+)\s*=\s*("[^"]*"|\S+)')
_MAX_DEPTH, _MAX_NODES = 4, 1 << 17
# A line has one of these for each of its nodes, in their order.
PER_NODE = ("nodename", "nodehostname", "nodeaddr", "bcastaddr")


def read_slurm(host: Host, hostname: str | None) -> Slurm | None:
    options = "\n".join(host.value(f"/etc/{folder}/slurmd") or "" for folder in ("default", "sysconfig"))
    named = re.findall(r"""(?m)^[^#\n]*(?:SLURM_CONF=["']?|-f *)(/[^\s"']+)""", options)
    path = next(filter(host.exists, (*named, *_FILES)), None)
    if path is None:
        return None
    found = Slurm(node={}, parameters=[], gres_types=[])
    defaults: dict[str, tuple[str, str]] = {}
    cluster = "".join(re.findall(r"(?im)^\s*ClusterName\s*=\s*\"?([\w.-]+)", host.value(path) or "")[-1:]).lower()

    def included(pattern: str) -> list[str]:
        return host.glob(posixpath.join(posixpath.dirname(path), pattern.replace("%c", cluster)))

    for line in _lines(host, path, included, _MAX_DEPTH):
        pairs = {key.lower(): (key, value) for key, value in _PAIR.findall(line)}
        first = next(iter(pairs), "")
        if first == "slurmdparameters":
            found["parameters"] = pairs[first][1].strip('"').split(",")
        elif first == "grestypes":
            found["gres_types"] = pairs[first][1].strip('"').split(",")
        elif first == "nodename" and pairs[first][1].lower() == "default":
            defaults.update(pairs)
        elif first == "nodename" and not found["node"]:
            found["node"] = _own_part({**defaults, **pairs}, hostname)
    return found


def _lines(host: Host, path: str, files: Callable[[str], list[str]], depth: int) -> Iterator[str]:
    text = re.sub(r"(?<!\\)#.*", "", (host.value(path) or "").lstrip("\ufeff"))
    for line in re.sub(r"\\[ \t\r]*\n", " ", text).splitlines():
        if not (included := re.match(r"\s*include\s+(\S+)", line, re.IGNORECASE)):
            yield line
        elif depth:
            for other in files(included[1]):
                yield from _lines(host, other, files, depth - 1)


def _own_part(pairs: dict[str, tuple[str, str]], hostname: str | None) -> dict[str, str]:
    """Empty unless the line has this host."""
    lists = {key: list(islice(expand(pairs[key][1].strip('"')), _MAX_NODES)) for key in PER_NODE if key in pairs}
    for names in lists.values():
        for index in (index for index, name in enumerate(names) if name.partition(".")[0] == hostname):
            own = {key: values[min(index, len(values) - 1)] for key, values in lists.items() if values}
            return {spelling: own.get(key, value) for key, (spelling, value) in pairs.items()}
    return {}


def expand(hostlist: str) -> Iterator[str]:
    """`gpu[01-02,7],login` has four names."""
    for word in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", hostlist):
        if not (parts := re.fullmatch(r"([^\[]*)\[([^\]]*)\](.*)", word)):
            yield word
            continue
        for low, high in re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", parts[2]):
            for number in range(int(low), int(high or low) + 1):
                yield from expand(f"{parts[1]}{number:0{len(low)}}{parts[3]}")
