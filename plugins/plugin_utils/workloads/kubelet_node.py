# SPDX-License-Identifier: GPL-3.0-or-later
"""What a Kubernetes node is given: our drop-in for kubelet, and a start without stale checkpoints at every boot."""

from __future__ import annotations

import re

from ...module_utils.record.model import Item
from ...module_utils.resources.kubelet import KEY, KubeletItem
from ...module_utils.state.model import State
from ..planning import items
from ..planning.planner import Planner, Subject
from ..rendering import render
from ..settings.setting import Keyword
from . import kubelet
from .host_memory import planned_pools

# Each key of the drop-in, with the flag that overrides it.
_FLAGS = {
    "cpuManagerPolicy": "cpu-manager-policy",
    "reservedSystemCPUs": "reserved-cpus",
    "cpuManagerPolicyOptions": "cpu-manager-policy-options",
    "topologyManagerPolicy": "topology-manager-policy",
    "topologyManagerPolicyOptions": "topology-manager-policy-options",
    "systemReserved": "system-reserved",
    "kubeReserved": "kube-reserved",
    "evictionHard": "eviction-hard",
    "memoryManagerPolicy": "memory-manager-policy",
    "reservedMemory": "reserved-memory",
}


def checkpoint_removal(state: State) -> Item:
    """No container outlasts a boot, so nothing in them is lost."""
    paths = [path.replace("%", "%%") for path in state["work"]["kubelet"]["checkpoints"]]
    return items.file("/etc/tmpfiles.d/epyc-kubelet.conf", "workloads/kubelet-tmpfiles.conf.j2", paths=paths)


def applied(planner: Planner) -> Subject | Keyword | None:
    asked = planner.settings["kubelet"].get("apply")
    if not asked:
        return None if asked is None else Keyword.ABSENT
    values = kubelet.drop_in(planner)
    # kubelet counts huge pages when it starts, so a change of pools must change the file.
    pools = [f"{pool.total_kb >> 10}M in {pool.size_kb}K pages {dict(pool.nodes)}" for pool in planned_pools(planner)]
    content = render(kubelet.TEMPLATE, **values, pools=pools)
    flags = [_FLAGS[key] for key in re.findall(r"(?m)^(\w+):", content) if key in _FLAGS]
    reason = "epyc_kubelet: kubelet is restarted with them, one drained node at a time"
    if planner.facts["state"]["work"]["kubelet"]["unit"]:
        kept = f"topology policy {values['topology_policy']}, {values['system_mb']}M for the system"
        planner.decide("kubelet", f"static CPU policy, reserved CPUs {values['cpus']}, {kept}", reason)
    else:
        planner.note("Warning: epyc_kubelet applies nothing, since kubelet's service is masked or not installed.")
    item = KubeletItem(kind="kubelet", name=KEY.partition(":")[2], content=content, flags=flags)
    at_boot = [checkpoint_removal(planner.facts["state"]), *items.boot_unit(planner, "workloads", "sysinit.target")]
    return Subject([*at_boot, item], per_layout=True)
