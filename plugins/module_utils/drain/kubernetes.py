# SPDX-License-Identifier: GPL-3.0-or-later
"""Cordons and drains a Kubernetes node, and returns it.

An annotation marks our cordon. It outlives an uncordon by hand, and would claim the next person's cordon, so the API
server's managed fields have the last word where it keeps them.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from ..errors import EpycError
from .tool import Progress, Tool

MANAGER = "ccx.epyc"
# The host's boot id when we cordoned it.
ANNOTATION = "ccx.epyc/cordoned-in-boot"


class Node(NamedTuple):
    is_cordoned: bool
    is_our_cordon: bool
    cordoned_in: str | None
    # The boot whose kubelet says that it is ready. For a while after a reboot, that is still the one before.
    ready_in: str | None


def drain(tool: Tool, name: str, boot_id: str, seconds: int, delete_emptydir: bool) -> Progress:
    if not _node(tool, name).is_cordoned:
        _set_cordon(tool, name, boot_id)
    options = ["--ignore-daemonsets", f"--timeout={seconds}s", *(["--delete-emptydir-data"] if delete_emptydir else [])]
    try:
        said = tool.ask("kubectl", "drain", name, *options, timeout=seconds + 300)
    except EpycError as error:
        if "use --delete-emptydir-data" not in str(error):
            raise
        hint = "To evict pods with an emptyDir, which loses its data, set epyc_reboot_delete_emptydir: true"
        raise EpycError(f"{error}\n{hint}") from None
    tool.changed |= bool(re.search(r"^pod/", said, re.MULTILINE))
    return tool.progress()


def undrain(tool: Tool, name: str, boot_id: str) -> Progress:
    node = _node(tool, name)
    if node.is_cordoned and not node.is_our_cordon:
        return tool.progress(notices=[f"the Kubernetes node {name} stays cordoned, since someone else cordoned it"])
    # Without a reboot in between, the node goes back to how it was, ready or not.
    if node.is_cordoned and boot_id not in (node.cordoned_in, node.ready_in):
        return tool.progress(f"the node {name} has not become ready since its reboot, and stays cordoned")
    if node.is_cordoned or node.cordoned_in:
        _set_cordon(tool, name, None)
    return tool.progress()


def _set_cordon(tool: Tool, name: str, boot_id: str | None) -> None:
    """None removes both fields."""
    patch = {"metadata": {"annotations": {ANNOTATION: boot_id}}, "spec": {"unschedulable": True if boot_id else None}}
    tool.change("kubectl", "patch", "node", name, f"--field-manager={MANAGER}", "--type=merge", "-p", json.dumps(patch))


def _node(tool: Tool, name: str) -> Node:
    node = json.loads(tool.ask("kubectl", "get", "node", name, "--output=json", "--show-managed-fields"))
    metadata, status = node["metadata"], node.get("status", {})
    others = (one.get("fieldsV1", {}) for one in metadata.get("managedFields", []) if one.get("manager") != MANAGER)
    is_anothers = any("f:unschedulable" in fields.get("f:spec", {}) for fields in others)
    cordoned_in = metadata.get("annotations", {}).get(ANNOTATION)
    is_ready = any((one["type"], one["status"]) == ("Ready", "True") for one in status.get("conditions", []))
    return Node(
        is_cordoned=bool(node.get("spec", {}).get("unschedulable")),
        is_our_cordon=bool(cordoned_in) and not is_anothers,
        cordoned_in=cordoned_in,
        ready_in=status.get("nodeInfo", {}).get("bootID") if is_ready else None,
    )
