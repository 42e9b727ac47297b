# SPDX-License-Identifier: GPL-3.0-or-later
"""An ESXi host's power policy, and VMs that fit its nodes or CCXs badly."""

from __future__ import annotations

from collections.abc import Iterator

from ...bios.advice import Advice, advised_nps
from ...esxi.host import EsxiHost
from ...esxi.model import LEAST_VCPUS, POLICIES, USUAL_LEAST_VCPUS, Vm
from ...settings.resolve import Settings
from ...wording import count
from . import nps
from .model import Finding

_RESTART = "run the playbook `bios` and restart the host from maintenance mode"


def find(host: EsxiHost, settings: Settings) -> Iterator[Finding]:
    yield from nps.against(host.topology, host.topology["nps"], settings, _advice(host, settings), _RESTART)
    yield from _l3_as_numa(host, settings)
    yield from _power_policy(host, settings)
    listed = {vm.id for vm in host.listed(settings)}
    for vm in host.readings.vms:
        if not vm.obstacle:
            yield from _of_vm(host, vm, vm.id in listed)


def not_checked(host: EsxiHost) -> list[str]:
    unknown = {
        "the power policy (the BIOS keeps power management to itself)": host.readings.policy not in POLICIES.values(),
        "VMs whose configuration ESXi cannot read": host.readings.unreadable,
    }
    return [what for what, is_unknown in unknown.items() if is_unknown]


def _advice(host: EsxiHost, settings: Settings) -> Advice | None:
    if settings["advised_nps"] != "guests":
        return advised_nps(settings, None)
    wide = [vm.name for vm in host.listed(settings) if not host.room.holds(vm)]
    return Advice(1, f"{settings.source('advised_nps')}: {wide[0]} spans nodes") if wide else None


def _l3_as_numa(host: EsxiHost, settings: Settings) -> Iterator[Finding]:
    found, chosen = host.topology["l3_as_numa"], settings["bios_l3_as_numa"]
    if found is not None and found != bool(chosen):
        reason = "Broadcom advises off" if chosen is None else "epyc_bios_l3_as_numa says otherwise"
        yield Finding(
            "unsuited_l3_as_numa",
            "medium",
            "L3 as NUMA does not suit the host",
            f"it is {'on' if found else 'off'}, and {reason}",
            "With it, pages are not shared across nodes: on Rome, VMware measured virtual desktops 7% slower. "
            "ESXi 8 and later schedule by L3 without it.",
            f"Set `epyc_bios_l3_as_numa: {'false' if found else 'true'}`, then {_RESTART}.",
        )


def _power_policy(host: EsxiHost, settings: Settings) -> Iterator[Finding]:
    policy = host.readings.policy
    if policy in ("balanced", "low_power") and policy != settings.get("esxi_power_policy"):
        yield Finding(
            "slow_power_policy",
            "medium" if policy == "low_power" else "low",
            "Power policy saves power",
            f"the policy is {policy}",
            "Cores speed up and wake only after work has arrived, which costs short and bursty work the most.",
            "Run the playbook `esxi`."
            if settings.get("esxi_power_policy") == "high_performance"
            else "Set `epyc_esxi_power_policy: high_performance`, as every profile does, and run the playbook `esxi`.",
        )


def _of_vm(host: EsxiHost, vm: Vm, is_listed: bool) -> Iterator[Finding]:
    room, size = host.room, f"{vm.name} has {vm.size}"
    if not room.holds(vm) and room.nodes > 1:
        yield Finding(
            "vm_wider_than_node",
            "low",
            "VMs are wider than a node",
            f"{size}; {room}",
            "Some of its memory is remote, unless the guest sees its nodes and its programs keep to them.",
            "Make it smaller, or choose a lower NPS."
            + ("" if is_listed else " If it must be wide, list it in `epyc_guests` for virtual nodes."),
        )
        if vm.hot_add_hides_nodes:
            yield Finding(
                "hot_add_hides_vnuma",
                "medium",
                "CPU hot-add hides vNUMA",
                f"{size}, and sees one node",
                "The guest cannot keep a program near its memory.",
                "Turn CPU hot-add off. From hardware version 20, `exposeVnumaOnCpuHotadd` is another way.",
            )
    if faults := list(_topology_faults(host, vm)):
        yield Finding(
            "vm_topology",
            "low",
            "Virtual topology does not follow the CCXs",
            f"{vm.name} has {' and '.join(faults)}",
            "The guest misjudges which vCPUs share an L3 or a node. "
            "VMware's STREAM runs on Rome had a CCX's cores in each virtual socket.",
            "Power the VM off, and run the playbook `esxi`."
            if is_listed
            else "List the VM in `epyc_guests`, power it off, and run the playbook `esxi`.",
        )


def _topology_faults(host: EsxiHost, vm: Vm) -> Iterator[str]:
    if (shape := host.room.shape(vm)) is None:
        return
    if shape.cores_per_socket and vm.cores_per_socket not in (None, shape.cores_per_socket):
        yield f"{count(vm.cores_per_socket or 1, 'core')} a socket, not {shape.cores_per_socket}"
    has_nodes = vm.vcpus >= USUAL_LEAST_VCPUS or vm.values[LEAST_VCPUS]
    if has_nodes and vm.vcpus_per_node and min(vm.vcpus_per_node, vm.vcpus) != shape.vcpus_per_node:
        yield f"{count(vm.vcpus_per_node, 'vCPU')} a virtual node, not {shape.vcpus_per_node}"
