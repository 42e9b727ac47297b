# SPDX-License-Identifier: GPL-3.0-or-later
"""What Proxmox's configuration files say of its QEMU guests."""

from __future__ import annotations

import re

from .. import cpuset
from ..host import Host
from .model import Domain, Memory

FOLDER = "/etc/pve/qemu-server"
_PAGE_KB = {"2": 2 << 10, "1024": 1 << 20, "any": 2 << 10}


def read_domain(host: Host, file: str) -> Domain:
    # Snapshots and pending changes follow in sections of their own.
    current = (host.read(f"{FOLDER}/{file}") or "").partition("\n[")[0]
    options = dict(re.findall(r"^(\w+): *(.*?)\s*$", current, re.MULTILINE))
    page_kb = _PAGE_KB.get(options.get("hugepages", ""))
    cells = [
        dict(re.findall(r"(\w+)=([^,]*)", value)) for key, value in options.items() if re.fullmatch(r"numa\d", key)
    ]
    cells = cells or [{"memory": options.get("memory", "512").rpartition("=")[2]}]
    return Domain(
        name=options.get("name", file.removesuffix(".conf")),
        vcpus=int(options.get("cores", 1)) * int(options.get("sockets", 1)),
        cpus=cpuset.to_list(cpuset.parse(options.get("affinity", ""))),
        helper_cpus="",
        memory=[
            Memory(
                kb=int(cell.get("memory", 0)) << 10,
                nodes=cpuset.to_list(cpuset.parse(cell.get("hostnodes", ""))),
                page_kb=page_kb,
            )
            for cell in cells
        ],
        lacks=[],
    )
