# SPDX-License-Identifier: GPL-3.0-or-later
"""Devices: where their interrupts land, and how wide their links are."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.cpuset import CpuSet, parse, to_list
from ....module_utils.irq.inventory import Source
from ....module_utils.irq.policy import placing_rule
from ....module_utils.topology.model import Device
from .model import AuditedHost, Finding, device_label


def far_irqs(host: AuditedHost) -> Iterator[Finding]:
    """Far is another socket: a driver and irqbalance both spread queues past a node by design."""
    sockets = {socket["id"]: parse(socket["cpus"]) for socket in host.facts["sockets"]}
    homes = {node["id"]: node["socket"] for node in host.facts["nodes"]}
    for device in host.facts["devices"]:
        socket = None if device["node"] is None else homes.get(device["node"])
        if socket is None or host.facts["virtual"] or host.is_dom0:
            continue
        irqs = list(map(parse, host.readings["irqs"].get(device["address"], [])))
        allowed = sockets[socket] | _planned_cpus(host, device)
        far = [cpus for cpus in irqs if cpus.isdisjoint(allowed)]
        # A device with a queue for every CPU of the host has to use the other socket.
        if len(far) > max(len(irqs) - len(sockets[socket]), 0):
            yield Finding(
                "far_irqs",
                "medium",
                "IRQs far from their device",
                f"{device_label(device)} is on node {device['node']} of socket {socket}, but {len(far)} of its "
                f"{len(irqs)} IRQs go to CPUs {to_list(frozenset().union(*far))} of another socket",
                "Each interrupt and its data cross between sockets. On Naples, Dell measured "
                "6.8 GB/s over InfiniBand from the far socket, and 12.3 from the adapter's node.",
                "Set `epyc_irq_mode: local`, or `reserved`.",
            )


def _planned_cpus(host: AuditedHost, device: Device) -> CpuSet:
    """Where our own rules, or our reserved cores, may have put this device's IRQs."""
    if not host.facts["state"]["applied"]:
        return frozenset()
    source = Source(device["address"], device["names"], device["driver"], device["node"], [])
    rule = placing_rule(host.planner.settings.get("irq_rules") or [], source)
    return host.layout.parse(rule["cpus"]) if rule and "cpus" in rule else parse(host.plan["reserved_cpus"])


def narrow_links(host: AuditedHost) -> Iterator[Finding]:
    labels = {device["address"]: device_label(device) for device in host.facts["devices"]}
    for link in host.readings["links"]:
        if link["width"] >= link["max_width"] or host.facts["virtual"]:
            continue
        name = labels.get(link["device"], link["device"])
        name = name if link["address"] == link["device"] else f"the switch {link['address']} above {name}"
        slot = f"; its slot offers x{link['port_width']}" if link["port_width"] else ""
        yield Finding(
            "narrow_link",
            "medium",
            "PCIe link below its width",
            f"{name} runs at x{link['width']} of x{link['max_width']}{slot}",
            "The device's peak bandwidth falls by the share of lanes that are missing.",
            "No setting helps: move the card to a wider slot or, if its slot is wide enough, reseat it and check the "
            "slot's bifurcation in the BIOS.",
        )
