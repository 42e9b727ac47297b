# SPDX-License-Identifier: GPL-3.0-or-later
"""The facts of captured machines, against what hwloc reads in them."""

import json

import pytest

from tests.support.machines import MACHINES


@pytest.mark.parametrize("name", [name for name in MACHINES if name != "qemu-debian12"])
def test_facts_equal_the_stored_answers(shared, machine_facts, name):
    facts, expected = machine_facts(name), json.loads((shared / "machines/expected.json").read_text())[name]
    device_nodes = {device["address"]: device["node"] for device in facts["devices"]}
    found = {
        "cpus": facts["cpus"],
        "sockets": len(facts["sockets"]),
        "cores": len(facts["cores"]),
        "ccxs": [ccx["cpus"] for ccx in facts["ccxs"]],
        "nodes": {str(node["id"]): node["cpus"] for node in facts["nodes"]},
        "device_nodes": {address: device_nodes[address] for address in expected.get("device_nodes", {})},
        "codename": facts["cpu"]["codename"],
        "nps": facts["nps"],
        "l3_as_numa": facts["l3_as_numa"],
    }
    assert {key: found[key] for key in expected} == expected
    assert len(json.dumps(facts)) < 100_000
    assert len(facts["notes"]) <= 1


@pytest.mark.parametrize(
    ("name", "source", "count"),
    [
        ("naples-2x7451", "inferred", 8),
        ("rome-2x7742", "inferred", 16),
        ("milan-7443p", "inferred", 4),
        ("genoa-2x9354", "kernel", 16),
        ("genoa-9354p", "inferred", 8),
        ("rome-2x7402", None, 0),
        ("vm-milan-aws", None, 0),
        ("other-xeon-irqs", None, 0),
    ],
)
def test_ccds_match_the_product(machine_facts, name, source, count):
    facts = machine_facts(name)
    assert facts["ccd_source"] == source
    assert {ccx["ccd"] for ccx in facts["ccxs"]} == (set(range(count)) or {None})


@pytest.mark.parametrize(
    "name", ["vm-genoax-azure", "threadripper-2990wx", "other-ryzen-1600", "zen4-2x16-no-cpuinfo", "qemu-debian12"]
)
def test_nps_is_not_guessed_off_epyc_hardware(machine_facts, name):
    facts = machine_facts(name)
    assert (facts["nps"], facts["l3_as_numa"]) == (None, None)
    assert "NPS" in facts["notes"][0]


def test_offline_cpus_without_topology(machine_facts):
    assert machine_facts("other-xeon-offline-cpus")["offline_cpus"] == "2,5,13-14"


def test_nodes_without_memory_or_cpus(machine_facts):
    assert [node["memory_mb"] == 0 for node in machine_facts("threadripper-2990wx")["nodes"]] == [False, True] * 2
    nodes = machine_facts("other-power9-cpuless-nodes")["nodes"]
    assert [node["socket"] for node in nodes] == [0, 8] + [None] * 6
    assert nodes[0]["distances"] == [10, 40] + [80] * 6


@pytest.mark.parametrize(("name", "count"), [("rome-2x7402", 8), ("turin-2x9555-nps4-gpu", 4), ("milan-7443p", 0)])
def test_a_management_console_is_not_a_gpu(machine_facts, name, count):
    assert sum(device["kind"] == "gpu" for device in machine_facts(name)["devices"]) == count


def test_a_guest_with_devices_and_memory(machine_facts):
    facts = machine_facts("qemu-debian12")
    keys = ("address", "kind", "names", "driver", "node", "irqs")
    assert [tuple(device[key] for key in keys) for device in facts["devices"]] == [
        ("0000:81:00.0", "nvme", ["nvme0"], "nvme", 1, list(range(39, 48))),
        ("0000:82:00.0", "nic", ["enp130s0"], "e1000e", 1, [26, 27, 28]),
    ]
    node = facts["nodes"][0]
    assert (node["memory_mb"], node["free_mb"], node["reclaimable_mb"]) == (1905, 1776, 60)
    assert (facts["virtual"], facts["kernel"]) == (True, "6.1.0-59-amd64")


def test_every_capture_is_listed(shared):
    assert {path.name.removesuffix(".tar.xz") for path in shared.glob("machines/*.tar.xz")} == set(MACHINES)
