# SPDX-License-Identifier: GPL-3.0-or-later
"""Settings of the files and bindings that carry the plan to other software."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ....module_utils.errors import EpycError
from .. import kinds, names
from ..setting import Setting, with_the_map

if TYPE_CHECKING:
    from ..generated.values import ServiceSpec

CONSUMERS = ("openmp", "openmpi", "slurm", "kubelet", "fio", "dpdk", "compiler", "launcher")

_ROLES = ("workloads", "plan")
_COMMAS = r"[,\s]+"
_ALIASES = {
    "mpi": "openmpi",
    "gcc": "compiler",
    "omp": "openmp",
    "gpu": "launcher",
    "launch": "launcher",
    "true": "all",
    "yes": "all",
}
_CONSUMER = kinds.choice(*CONSUMERS, "all", "none", aliases=_ALIASES)
_DEVICE = names.device(r"[A-Za-z0-9/][A-Za-z0-9_.:/-]{0,63}", "a device's name or PCI address")
_INSTANCE = names.name(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,99}", "an instance's name")
_IDS = kinds.Kind(kinds.cpus().parse, kinds.cpus().schema, "ids, such as `0,2-3`")
_NOT_SERVICES = ("socket", "timer", "target", "slice", "scope", "mount", "automount", "path", "swap", "device")
_MAX_INSTANCES = 1024


def _consumers(asked: list[str]) -> list[str]:
    return [name for name in CONSUMERS if name in asked or "all" in asked]


def _version(value: object) -> tuple[int, int]:
    if isinstance(value, float) and len(str(value)) == 3:
        raise EpycError(f'YAML drops the last zero of a number; write it in quotes, as "{value}0"')
    match = re.fullmatch(r"v?(1)\.([0-9]{1,3})(?:[.+-]\S*)?", kinds.tidy(value).lower())
    if not match:
        raise EpycError('it must be a Kubernetes version, such as "1.34"')
    return int(match[1]), int(match[2])


def _instances(value: object) -> list[str]:
    value = kinds.structured(value)
    if not isinstance(value, list) and kinds.tidy(value).isdigit():
        return [str(number + 1) for number in range(kinds.integer(1, _MAX_INSTANCES).parse(value))]
    listed: list[str] = kinds.list_of(_INSTANCE, _MAX_INSTANCES, _COMMAS).parse(value)
    return listed


def _service(service: ServiceSpec) -> ServiceSpec:
    name = names.derived(service["name"], service["name"].removesuffix(".service"))
    if "." in name and name.rpartition(".")[2] in _NOT_SERVICES:
        raise EpycError(f"{name} is not a service; name the service that it starts")
    if sum(key in service for key in ("nodes", "ccxs", "device")) > 1:
        raise EpycError("it can have only one of nodes, ccxs and device")
    if name.endswith("@"):
        return {"per": "node", **service, "name": name}
    if "instances" in service:
        raise EpycError(f"only a template has instances; write the name as {name.partition('@')[0]}@")
    if not service.keys() & {"nodes", "ccxs", "device", "per"}:
        raise EpycError("it needs a place: nodes, ccxs, device or per")
    return {**service, "name": name}


def _few_instances(services: list[ServiceSpec]) -> list[ServiceSpec]:
    if (total := sum(len(service.get("instances", ())) for service in services)) > _MAX_INSTANCES:
        raise EpycError(f"its {total} instances are past the limit of {_MAX_INSTANCES}")
    return services


_SERVICE = kinds.fields(
    "ServiceSpec",
    {
        "name": names.name(
            r"[A-Za-z0-9_][A-Za-z0-9_.:\\-]{0,119}(?:@[A-Za-z0-9_.:\\-]{0,119})?", "a service's name, such as redis"
        ),
        "instances": kinds.Kind(_instances, {"type": ["integer", "string", "array"]}, "count or names"),
        "per": kinds.choice("node", "ccx", "gpu", "drive", aliases={"l3": "ccx", "numa": "node", "nvme": "drive"}),
        "nodes": _IDS,
        "ccxs": _IDS,
        "device": _DEVICE,
        "memory": kinds.choice("preferred", "bind", "interleave", "local", "default", aliases={"prefer": "preferred"}),
        "restart": kinds.boolean(),
        "hugepages": kinds.boolean(),
    },
    required=["name"],
)


def _options(name: str, description: str, roles: tuple[str, ...] = _ROLES, /, **fields: kinds.Kind) -> Setting:
    type_name = f"{name.title().replace('_', '')}Options"
    return Setting(name, kinds.fields(type_name, fields), roles, description, default={}, tunes_host=False)


SETTINGS = (
    Setting(
        "workloads",
        kinds.checked(kinds.list_of(_CONSUMER, 32, _COMMAS), _consumers, f"list[{kinds.literal(CONSUMERS)}]"),
        with_the_map(*_ROLES),
        "Whose files to install under `/etc/epyc`. All of them are written under `epyc_report_dir` in any case.",
    ),
    Setting(
        "services",
        kinds.checked(kinds.list_of(kinds.checked(_SERVICE, _service), 256), _few_instances),
        with_the_map(*_ROLES),
        "systemd services to bind to `nodes`, `ccxs` or the node of a `device`. With `per`, each service or each of "
        "a template's `instances` gets the next node, CCX, GPU or drive in turn. `memory` is the NUMA policy, and "
        "`restart: true` restarts a service that runs elsewhere. Huge pages follow it, unless it has "
        "`hugepages: false`.",
    ),
    Setting(
        "acs_redirect",
        kinds.boolean(),
        ("workloads", "plan"),
        "The ACS redirects between each GPU and its NIC. `false` lets the two talk directly and unchecked, which "
        "needs `epyc_iommu: passthrough`; no profile sets it.",
    ),
    _options(
        "openmp",
        "The `preset` that `openmp.env` holds: `bandwidth` (the default) or `compute`.",
        preset=kinds.choice("bandwidth", "compute"),
    ),
    _options(
        "openmpi",
        "`first_rank_near` puts rank 0 on the node of a named device, or with `infiniband` of the first such adapter.",
        first_rank_near=_DEVICE,
    ),
    _options(
        "slurm",
        "The node's `name` (by default the host's), `l3_as_socket` or `node_as_socket`, `reserved_memory` for "
        "`MemSpecLimit`, whether its line gets `gpus`, and `extra` words for it, such as `Features=ib`.",
        name=names.name(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "a node's name"),
        l3_as_socket=kinds.boolean(),
        node_as_socket=kinds.boolean(),
        gpus=kinds.boolean(),
        extra=kinds.text(r"(?:[A-Za-z]+=[\w.,:/@+-]+\s*)+", "Slurm's words for a node, such as Features=ib Weight=10"),
        reserved_memory=kinds.size_or_percent(),
    ),
    _options(
        "kubelet",
        "`apply: true` puts the settings where kubelet or k3s reads them, and restarts it on the drained node. Also: "
        "the `version` to write for (by default the installed one), `reserved_memory`, `topology_policy`, and the "
        "CPU manager's options `l3_alignment`, `strict_reservation` and `full_cores`.",
        (*_ROLES, "kernel_cmdline", "irq_affinity", "reserved_cores"),
        apply=kinds.boolean(),
        version=kinds.Kind(_version, {"type": ["string", "number"]}, "version"),
        reserved_memory=kinds.size_or_percent(),
        topology_policy=kinds.choice("none", "best-effort", "restricted", "single-numa-node"),
        l3_alignment=kinds.boolean(),
        strict_reservation=kinds.boolean(),
        full_cores=kinds.boolean(),
    ),
    _options(
        "device_cores",
        "For fio and DPDK: the `devices` that get cores of their own (by default every drive and NIC), and how many "
        "`cores` each gets (by default up to 4).",
        with_the_map(*_ROLES),
        devices=kinds.list_of(_DEVICE, 256, _COMMAS),
        cores=kinds.integer(1, 128),
    ),
)
