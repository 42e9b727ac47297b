# SPDX-License-Identifier: GPL-3.0-or-later
"""The nodes that a guest must run on: those that its entry names, or else those of the devices that it is given."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.topology.model import Device
from ..planning import memos
from ..planning.devices import find_device, node_of
from ..planning.planner import Planner, decision
from ..planning.reserved import reservation
from ..settings.generated.values import GuestSpec
from .model import Placement
from .needs import domain_of


def asked_nodes(planner: Planner, spec: GuestSpec) -> tuple[int, ...]:
    return tuple(dict.fromkeys(_node_named(planner, word) for word in spec.get("near", ())))


def device_nodes(planner: Planner, spec: GuestSpec) -> tuple[int, ...]:
    """For an entry without `near`. A guest that was placed elsewhere is not moved unasked."""
    if "near" in spec or not (nodes := dict.fromkeys(node for _, node in _devices(planner, spec))):
        return ()
    memo = planner.memo(memos.guest(spec["name"]))
    return tuple(nodes) if not memo or memo["memory_kb"].keys() >= set(map(str, nodes)) else ()


def device_cells(planner: Planner, spec: GuestSpec, placement: Placement) -> dict[str, int]:
    """By address: the cell that is nearest to each device, where the guest has several and can be shown that."""
    domain, nodes = domain_of(planner, spec), placement.nodes
    if (
        not domain
        or not nodes[1:]
        or "vmid" in domain
        or "q35" in domain["lacks"]
        or not spec.get("device_cells", True)
    ):
        return {}
    return {
        device["address"]: nodes.index(min(nodes, key=lambda own: planner.layout.distance(node, own)))
        for device, node in _devices(planner, spec)
    }


def far_devices(planner: Planner, spec: GuestSpec, placement: Placement) -> list[str]:
    devices = () if "near" in spec else _devices(planner, spec)
    return [device["address"] for device, node in devices if node not in placement.nodes]


def sharing_a_group(planner: Planner, spec: GuestSpec) -> list[str]:
    """Its devices that the host's IOMMU cannot tell apart. Functions that the facts do not list go by their card."""
    domain = domain_of(planner, spec)
    addresses = domain.get("devices", []) if domain else []
    known = _by_address(planner)

    def group(address: str) -> int | None:
        device = known.get(address) or known.get(f"{address[:-1]}0")
        return device["iommu_group"] if device else None

    groups = list(map(group, addresses))
    return [
        address for address, own in zip(addresses, groups, strict=True) if own is not None and groups.count(own) > 1
    ]


@decision
def _by_address(planner: Planner) -> dict[str, Device]:
    return {device["address"]: device for device in planner.facts["devices"]}


def _devices(planner: Planner, spec: GuestSpec) -> Iterator[tuple[Device, int]]:
    """The GPUs, adapters and drives that it is given, each with its node."""
    domain = domain_of(planner, spec)
    for device in filter(None, map(_by_address(planner).get, domain.get("devices", []) if domain else ())):
        if (node := node_of(planner, device)) is not None:
            yield device, _with_cores(planner, node)


def _node_named(planner: Planner, word: str) -> int:
    device = None if word.isdecimal() else find_device(planner, word, "near")
    node = int(word) if device is None else node_of(planner, device)
    if node is None or node not in planner.layout.nodes:
        lack = f"there is no node {word}" if device is None else f"the firmware names no node for {word}"
        raise EpycError(f"{lack}; give `near` one of the nodes {to_list(planner.layout.nodes)}")
    return _with_cores(planner, node)


def _with_cores(planner: Planner, node: int) -> int:
    """The node itself, or the nearest that has cores for guests."""
    layout, workload = planner.layout, reservation(planner).workload
    return min((n.id for n in layout.nodes.values() if n.cpus & workload), key=lambda n: (layout.distance(node, n), n))
