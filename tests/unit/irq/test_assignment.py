# SPDX-License-Identifier: GPL-3.0-or-later
"""The pure parts: which mode a host gets, and which CPU each IRQ."""

import random
from collections import Counter

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.irq.assignment import DeviceIrqs, assign, transmit_groups
from ansible_collections.ccx.epyc.plugins.module_utils.irq.inventory import Source
from ansible_collections.ccx.epyc.plugins.module_utils.irq.policy import Policy
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.irq_affinity import plan_irq_affinity
from tests.support.layouts import layout, random_layout
from tests.support.site import planner, through_json, with_state

ROME = layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256)
ROME_RESERVED = "0-3,64-67,128-131,192-195"


def policy(facts, **settings):
    items = plan_irq_affinity(planner(facts, **settings))["irq_mode"].items
    return Policy(through_json([item for item in items if item["kind"] == "irq"]))


def device(planned, name, node, queues):
    home, spare = planned.pools(Source(name, [], None, node, []))
    return DeviceIrqs([f"{name}/{queue}" for queue in range(queues)], [*home, *spare])


def test_2800_irqs_on_8_reserved_cpus_keep_the_budget_and_overflow_near_their_devices():
    planned = policy(ROME, irq_mode="reserved", reserved={"per": "socket", "cores": 2})
    devices = [device(planned, f"{node}-{card}", node, 100) for node in (0, 1) for card in range(14)]
    pins = assign(devices, planned.ccxs, {})
    load = Counter(pins.values())
    assert len(pins) == 2800
    assert [load[cpu] for cpu in parse("0-1,64-65,128-129,192-193")] == [150] * 8
    assert max(load.values()) == 150
    assert all((cpu % 128) // 64 == int(key[0]) for key, cpu in pins.items())
    assert all(pins[each.keys[0]] % 64 < 2 for each in devices)


def test_the_other_sockets_reserved_cpus_fill_before_workload_cpus():
    planned = policy(ROME, irq_mode="reserved", reserved={"per": "socket", "cores": 1})
    load = Counter(assign([device(planned, "nic", 1, 400)], planned.ccxs, {}).values())
    assert load == {64: 150, 192: 150, 0: 50, 128: 50}


@pytest.mark.parametrize("seed", range(30))
def test_local_pins_are_local_even_and_stable(seed):
    facts, rng = random_layout(seed, cores_per_ccx=2 + seed % 7), random.Random(seed)
    planned = policy(facts, irq_mode="local")
    nodes = [rng.choice(facts["nodes"]) for _ in range(4)]
    devices = [device(planned, f"d{index}", node["id"], rng.randint(1, 64)) for index, node in enumerate(nodes)]
    pins = assign(devices, planned.ccxs, {})
    for node, each in zip(nodes, devices, strict=True):
        own = Counter(pins[key] for key in each.keys)
        assert own.keys() <= parse(node["cpus"])
        per_ccx = [sum(own[cpu] for cpu in parse(ccx["cpus"])) for ccx in facts["ccxs"] if ccx["node"] == node["id"]]
        per_cpu = [own[cpu] for cpu in parse(node["cpus"])]
        assert max(per_ccx) - min(per_ccx) <= 1
        assert max(per_cpu) - min(per_cpu) <= 1
    assert assign(devices, planned.ccxs, pins) == pins
    arrived = assign([device(planned, "new", nodes[0]["id"], 8), *devices[1:]], planned.ccxs, pins)
    assert all(arrived[key] == pins[key] for each in devices[1:] for key in each.keys)


@pytest.mark.parametrize(
    ("queues", "expected"),
    [(0, []), (1, ["0-3"]), (2, ["0,2", "1,3"]), (3, ["0", "2", "1,3"]), (5, ["0", "2", "1", "3", "0"])],
)
def test_every_cpu_gets_a_transmit_queue(queues, expected):
    assert transmit_groups([[parse("0,2")], [parse("1,3")]], queues) == list(map(parse, expected))


def mode(work=None, **settings):
    planning = planner(with_state(ROME, work=work or {}), **settings)
    plan_irq_affinity(planning)
    return planning.decisions["irq_mode"]


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [
        (["throughput", "database", "consolidation"], "irqbalance"),
        (["hpc", "storage", "kubernetes"], "local"),
        (["latency", "virtualization"], "reserved"),
    ],
)
def test_each_profiles_mode(profiles, expected):
    assert {mode(profile=profile)[0] for profile in profiles} == {expected}


@pytest.mark.parametrize("neighbour", ["ceph", "corosync"])
def test_no_profile_gathers_irqs_beside_what_gets_fenced(neighbour):
    work = {"present": [neighbour]}
    value, reason = mode(work, profile="virtualization")
    assert value == "local"
    assert neighbour in reason
    assert mode(work, profile="virtualization", irq_mode="reserved")[0] == "reserved"
    own = {"mine": {"extends": "throughput", "reserved": "auto"}}
    assert ROME_RESERVED not in mode(work, profile="mine", profiles=own)[1]
    assert ROME_RESERVED in mode(work, profile="mine", profiles=own, irq_mode="irqbalance")[1]


@pytest.mark.parametrize(("kubelet", "expected"), [(None, "local"), ("0,128", "local"), (ROME_RESERVED, "reserved")])
def test_kubernetes_waits_for_kubelet(kubelet, expected):
    assert mode({"kubelet_reserved": kubelet}, profile="kubernetes")[0] == expected


def test_a_profile_without_its_reservation_pins_locally():
    assert mode(profile="latency", reserved="none") == ("local", "no cores are reserved; set epyc_irq_mode to decide")
