# SPDX-License-Identifier: GPL-3.0-or-later
"""The drain and the undrain of each tool, by name."""

from __future__ import annotations

from typing import Any, TypedDict

from ..errors import EpycError
from ..host import Host
from . import kubernetes, libvirt, slurm
from .tool import Progress, Tool

TOOLS = ("slurm", "kubernetes", "libvirt")
ARGUMENTS: dict[str, Any] = {
    "tool": {"type": "str", "choices": list(TOOLS), "required": True},
    "step": {"type": "str", "choices": ["drain", "undrain"], "required": True},
    "node": {"type": "str"},
    "boot_id": {"type": "str"},
}


class Step(TypedDict):
    tool: str
    step: str
    node: str | None
    boot_id: str | None
    seconds: int
    delete_emptydir: bool


def take(host: Host, step: Step) -> Progress:
    tool, drains = Tool(host), step["step"] == "drain"
    if step["tool"] == "libvirt":
        return libvirt.drain(tool) if drains else libvirt.undrain(tool)
    # With an empty name, the tools would take every node.
    node, boot_id = (step["node"] or "").strip(), step["boot_id"]
    if not node:
        raise EpycError(f"the node has no name; give it in the variable {step['tool']}_node")
    if step["tool"] == "slurm":
        return slurm.drain(tool, node) if drains else slurm.undrain(tool, node)
    if not boot_id:
        raise EpycError("a Kubernetes node needs its boot_id")
    if drains:
        return kubernetes.drain(tool, node, boot_id, step["seconds"], step["delete_emptydir"])
    return kubernetes.undrain(tool, node, boot_id)
