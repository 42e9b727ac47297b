# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `irq_affinity`. It plans the policy; the host applies that to whatever IRQs it has at the time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from ...module_utils.cpuset import to_list
from ...module_utils.errors import EpycError
from ...module_utils.irq import irqbalance
from ...module_utils.irq.policy import CcxCores, PolicyFields, Rule
from ...module_utils.record.model import Item, merged
from ...module_utils.record.store import FOLDER
from ...module_utils.resources.irq import IrqItem
from ...module_utils.resources.irqbalance import IrqbalanceItem
from ...module_utils.resources.steering import SteeringItem
from ...module_utils.systemd import DAEMON_RELOAD, UNIT_DIR
from ..planning import items
from ..planning.housekeeping import crowding_risk, housekeeping_cpus, kubelet_obstacle
from ..planning.isolated import chosen_cpus
from ..planning.planner import Planner, RolePlan, Subject, decision
from ..planning.reserved import reservation
from ..settings.generated.values import IrqRule

_ROLE = "irq_affinity"
_TIMER = "epyc-irq-affinity.timer"
_CHECK = "epyc-irq-check.service"
_CHECK_SCRIPT = f"{FOLDER}/irq-check.sh"
_ENVIRONMENT = irqbalance.OUR_ENVIRONMENT
_PACKAGES = {manager: ["irqbalance"] for manager in ("apt-get", "dnf", "yum", "zypper")}


@decision
def plan_irq_affinity(planner: Planner) -> RolePlan:
    return {
        "irq_mode": planner.subject("irq_mode", lambda mode: _mode(planner, mode)),
        "irq_rules": planner.subject("irq_rules", lambda rules: _rules(planner, rules)),
    }


def serving_policy(planner: Planner) -> PolicyFields:
    """Which CPUs serve each device. Left to irqbalance or the kernel, that is those that it may use, or the node's."""
    subjects = plan_irq_affinity(planner).values()
    found = (item for one in subjects if isinstance(one, Subject) for item in one.items)
    planned: Mapping[str, Any] = merged(item for item in found if item["kind"] in ("irq", "irqbalance"))
    reserved = planned.get("reserved") or planned.get("allowed", "")
    return PolicyFields(
        kind="irq",
        name="pins",
        mode="reserved" if reserved else "local",
        reserved=reserved,
        rules=[rule for rule in planned.get("rules", []) if rule.get("mode") != "unmanaged"],
        ccxs=_ccxs(planner),
        distances=_distances(planner),
    )


def _mode(planner: Planner, mode: str) -> Subject:
    if len(planner.layout.cpus) < 2:
        return Subject([items.inapplicable("irq_mode", "there is only one CPU")])
    if mode == "irqbalance":
        return _balanced(planner)
    explicit, source = planner.settings.is_explicit("irq_mode"), planner.settings.source("irq_mode")
    if mode == "reserved" and not explicit and (obstacle := _obstacle(planner)):
        mode = "local"
        planner.decide("irq_mode", mode, f"{obstacle}; set epyc_irq_mode to decide")
    elif mode == "local":
        planner.decide("irq_mode", mode, f"{source}: each device's IRQs spread over the CCXs of its node")
    else:
        planner.decide("irq_mode", mode, f"{source}: each IRQ on one of the nearest reserved CPUs")
    reserved = _reserved(planner, "epyc_irq_mode") if mode == "reserved" else ""
    ccxs, distances = _ccxs(planner), _distances(planner)
    pins = IrqItem(kind="irq", name="pins", mode=mode, reserved=reserved, ccxs=ccxs, distances=distances)
    return Subject([items.masked_unit(irqbalance.UNIT), pins, *_repinning(planner)], per_layout=True)


def _obstacle(planner: Planner) -> str:
    """Why a profile does not gather IRQs here; empty if it does."""
    if not reservation(planner).reserved:
        return "no cores are reserved"
    return crowding_risk(planner) or kubelet_obstacle(planner)


def _balanced(planner: Planner) -> Subject:
    explicit = planner.settings.is_explicit("irq_mode")
    allowed = to_list(reservation(planner).reserved if explicit else housekeeping_cpus(planner))
    how = f"grouped by L3, on the reserved CPUs {allowed}" if allowed else "grouped by L3"
    planner.decide("irq_mode", "irqbalance", f"{planner.settings.source('irq_mode')}: {how}")
    return Subject(
        [
            *items.package(planner, "irqbalance", _PACKAGES),
            *items.boot_unit(planner, _ROLE),
            *_with_drop_in(IrqbalanceItem(kind="irqbalance", name=_ENVIRONMENT, by_l3=True, allowed=allowed)),
            items.unit(irqbalance.UNIT, "enabled" if planner.facts["state"]["irqbalance_oneshot"] else "running"),
        ],
        per_layout=bool(allowed),
    )


def _rules(planner: Planner, given: list[IrqRule]) -> Subject:
    rules = [_resolved(planner, rule, f"epyc_irq_rules: entry {number}") for number, rule in enumerate(given, 1)]
    shown = "; ".join(" ".join(f"{key}={value}" for key, value in rule.items()) for rule in rules)
    planner.decide("irq_rules", shown or "none", planner.settings.source("irq_rules"))
    if not rules:
        return Subject([])
    ccxs, distances = _ccxs(planner), _distances(planner)
    planned: list[Item] = [
        IrqItem(kind="irq", name="pins", rules=rules, ccxs=ccxs, distances=distances),
        *_repinning(planner),
        *_with_drop_in(IrqbalanceItem(kind="irqbalance", name=_ENVIRONMENT, rules=rules)),
    ]
    if any(rule.keys() & {"xps", "rps"} for rule in rules):
        planned.append(SteeringItem(kind="steering", name="queues", rules=rules, ccxs=ccxs, distances=distances))
    return Subject(planned, per_layout=True)


def _resolved(planner: Planner, rule: IrqRule, place: str) -> Rule:
    # A rule goes to the host as it was written, except for `cpus`, which is replaced below.
    same = cast(Rule, rule)
    if "cpus" not in rule:
        return {**same, "reserved": _reserved(planner, place)} if rule.get("mode") == "reserved" else same
    layout = planner.layout
    try:
        cpus = layout.parse(rule["cpus"]) - layout.going_offline
    except EpycError as error:
        raise EpycError(f"{place}: {error}") from None
    if not cpus or cpus - layout.cpus:
        raise EpycError(
            f"{place}: cpus is {to_list(cpus) or 'empty'}; choose among this host's online CPUs {to_list(layout.cpus)}"
        )
    return {**same, "cpus": to_list(cpus)}


def _reserved(planner: Planner, place: str) -> str:
    if not reservation(planner).reserved:
        raise EpycError(f"{place}: the mode is reserved, but no cores are; set epyc_reserved: auto, or use local")
    return to_list(reservation(planner).reserved)


def _ccxs(planner: Planner) -> list[CcxCores]:
    """Without the cores of `epyc_isolated`, which get an IRQ only from a rule that names them."""
    isolated = chosen_cpus(planner)
    return [
        {
            "node": ccx.node,
            "cores": " ".join(to_list(core.threads) for core in ccx.cores if core.threads[0] not in isolated),
        }
        for ccx in planner.layout.ccxs
    ]


def _distances(planner: Planner) -> dict[str, dict[str, int]]:
    layout = planner.layout
    return {str(node): {str(other): layout.distance(node, other) for other in layout.nodes} for node in layout.nodes}


def _with_drop_in(environment: IrqbalanceItem) -> list[Item]:
    path = f"{UNIT_DIR}/{irqbalance.UNIT}.d/zz-epyc.conf"
    return [
        items.file(path, f"{_ROLE}/irqbalance.conf.j2", then=[DAEMON_RELOAD], environment=_ENVIRONMENT),
        environment,
    ]


def _repinning(planner: Planner) -> list[Item]:
    """Pins return at boot, when udev sees a device, and by timer: link changes raise no udev event."""
    command, cpus = f"{items.program_command(planner)} restore {_ROLE}", to_list(reservation(planner).reserved)
    return [
        *items.boot_unit(planner, _ROLE),
        items.file(_CHECK_SCRIPT, f"{_ROLE}/irq-check.sh.j2", command=command, is_confined=bool(cpus)),
        items.file(
            f"{UNIT_DIR}/{_CHECK}", f"{_ROLE}/{_CHECK}.j2", then=[DAEMON_RELOAD], script=_CHECK_SCRIPT, cpus=cpus
        ),
        *items.not_in_initramfs(planner),
        items.file("/etc/udev/rules.d/99-epyc-irq-affinity.rules", f"{_ROLE}/udev.rules.j2"),
        items.file(f"{UNIT_DIR}/{_TIMER}", f"{_ROLE}/{_TIMER}.j2", then=[DAEMON_RELOAD], unit=_CHECK),
        items.unit(_TIMER, "running", wanted_by="timers.target"),
    ]
