# SPDX-License-Identifier: GPL-3.0-or-later
"""systemd services bound to nodes or CCXs."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils import cpuset
from ...module_utils.cgroups import WORKLOAD_SLICE
from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item
from ...module_utils.resources.binding import BindingItem, Bound
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR, quoted
from ...module_utils.topology.model import Device
from ..allocation import service_cores
from ..planning import items, memos
from ..planning.pairs import driven_gpus
from ..planning.places import Place, cpu_list
from ..planning.planner import Planner, RolePlan, Subject
from ..planning.reserved import reservation
from ..planning.service_places import SUFFIX, memo_of, recorded_units, service_places
from ..settings import names
from ..settings.generated.values import ServiceSpec
from ..settings.setting import Keyword
from .gpus import SELECTORS, rdma_ports


def plan_services(planner: Planner) -> RolePlan:
    """A subject for each unit, so that two plays can each bind their own."""
    asked = planner.settings["services"]
    if isinstance(asked, Keyword):
        return dict.fromkeys(recorded_units(planner), asked)
    plan: RolePlan = {}
    for unit, place in service_places(planner).items():
        cores = service_cores(planner)[unit]
        memo = memos.service(unit).write(memo_of(planner, place, cores))
        plan[unit] = replace(_bound(planner, unit, cores, place.spec, place.device), memo=memo)
    given = (name for service in asked or [] for name in (service["name"], *service.get("instances", ())))
    for note in names.doubt("epyc_services", given):
        planner.note(note)
    return plan


def _bound(planner: Planner, unit: str, place: Place, service: ServiceSpec, device: Device | None) -> Subject:
    nodes = planner.layout.memory_nodes(place)
    # Unlike `bind`, these two spill over to another node, rather than kill the service, when their own is full.
    policy = service.get("memory", "preferred" if len(nodes) == 1 else "local")
    if policy == "preferred" and len(nodes) > 1:
        raise EpycError(
            f"epyc_services: {unit} spans the nodes {cpuset.to_list(nodes)}, and `preferred` takes only one; "
            "use local, bind or interleave"
        )
    if not nodes and policy not in ("local", "default"):
        raise EpycError(
            f"epyc_services: {unit} would run on CPUs {cpu_list(place)}, which have no online node for `{policy}`; "
            "use local, or give it other nodes or ccxs"
        )
    binding: Bound = {
        "cpus": cpu_list(place),
        "policy": policy,
        "nodes": "" if policy in ("local", "default") else cpuset.to_list(nodes),
        "slice": WORKLOAD_SLICE if reservation(planner).reserved else "",
    }
    if device:
        binding["environment"] = _environment(planner, device)
    memory = f"memory {policy} {binding['nodes']}".strip()
    beside = f", for {device['address']}" if device else ""
    workers = _units_to_bind(planner, unit)
    through = "" if workers == [unit] else f"; it only stands for {', '.join(workers)}"
    planner.decide(unit, f"CPUs {binding['cpus']}, {memory}{beside}", planner.settings.source("services") + through)
    bound = [item for worker in workers for item in _items(worker, binding, service.get("restart", False))]
    return Subject([*bound, *items.boot_unit(planner, "workloads", "sysinit.target")], per_layout=True)


def _environment(planner: Planner, device: Device) -> dict[str, str]:
    """How the service learns which device is its own. A drive's name can change at a boot, and its address does not."""
    if device["kind"] != "gpu":
        return {"EPYC_DRIVE": f"/dev/disk/by-path/pci-{device['address']}-nvme-1"}
    index, ports = driven_gpus(planner).index(device), ",".join(rdma_ports(planner, device))
    return {
        "EPYC_GPU": device["address"],
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        SELECTORS[device["vendor"] or ""]: str(index),
        **({"UCX_NET_DEVICES": ports, "NCCL_IB_HCA": f"={ports}"} if ports else {}),
    }


def working_units(planner: Planner, unit: str) -> list[str]:
    """The unit itself, or the services and templates that a wrapper such as Debian's postgresql.service stands for."""
    return planner.facts["state"]["work"]["wrappers"].get(unit) or [unit]


def _units_to_bind(planner: Planner, unit: str) -> list[str]:
    if planner.facts["state"]["work"]["wrappers"].get(unit) == []:
        raise EpycError(
            f"epyc_services: {unit} runs no program, so a binding would move nothing; name the service that does "
            f"the work, which `systemctl list-dependencies {unit}` may show"
        )
    listed = {service["name"] + SUFFIX for service in planner.settings.get("services") or []}
    return [one for one in working_units(planner, unit) if one == unit or "@." in one or one not in listed]


def _items(unit: str, binding: Bound, restart: bool) -> list[Item]:
    # After the confinement's 60-epyc.conf. An instance's file hides its template's, since they have one name.
    path = f"{UNIT_DIR}/{unit}.d/70-epyc-binding.conf"
    variables = [quoted(f"{name}={value}") for name, value in binding.get("environment", {}).items()]
    drop_in = items.file(path, "workloads/binding.conf.j2", then=[DAEMON_RELOAD], binding=binding, variables=variables)
    return [drop_in, BindingItem(kind="binding", name=unit, binding=binding, restart=restart)]
