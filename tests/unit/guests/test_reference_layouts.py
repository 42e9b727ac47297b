# SPDX-License-Identifier: GPL-3.0-or-later
"""The published layouts for two EPYC 7742s, on a capture of that machine and on our model of it."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from tests.support.guests import files, guest, placed, rome, sees_the_truth
from tests.support.site import plan

WORKLOAD = parse("4-63,68-127,132-191,196-255")


@pytest.fixture(params=["capture", "model"])
def facts(request):
    return request.getfixturevalue("machine_facts")("rome-2x7742") if request.param == "capture" else rome()


def ccxs_of(one):
    return {cpu % 128 // 4 for cpu in parse(one["cpus"])}


def test_one_guest_has_a_cell_on_each_node(facts):
    xml = files(facts, guest(vcpus=240, memory="200G"))["guests/db.xml"]
    root = ElementTree.fromstring(xml)
    pins = [int(pin.get("cpuset")) for pin in root.iter("vcpupin")]
    assert pins == [cpu for core in [*range(4, 64), *range(68, 128)] for cpu in (core, core + 128)]
    assert [(cell.get("cpus"), cell.get("memory")) for cell in root.iter("cell")] == [
        ("0-119", "104857600"),
        ("120-239", "104857600"),
    ]
    assert [list(node.attrib.values()) for node in root.iter("memnode")] == [["0", "strict", "0"], ["1", "strict", "1"]]
    assert [one.get("value") for one in root.iter("sibling")] == ["10", "32", "32", "10"]
    assert root.find("cpu/topology").attrib == {"sockets": "2", "dies": "15", "cores": "4", "threads": "2"}
    assert root.find("memoryBacking/hugepages/page").attrib == {"size": "1", "unit": "GiB"}
    assert root.find("devices/memballoon").attrib == {"model": "none"}
    assert sees_the_truth(xml, facts)


@pytest.mark.parametrize(
    ("count", "vcpus", "gigabytes", "ccxs"),
    [(2, 120, 100, 15), (4, 56, 50, 7), (10, 24, 20, 3), (30, 8, 6, 1), (60, 4, 3, 1), (120, 2, 1, 1), (120, 1, 1, 1)],
)
def test_equal_guests_divide_the_nodes_and_ccxs_evenly(facts, count, vcpus, gigabytes, ccxs):
    planned = plan(facts, profile="virtualization", guests=[guest(vcpus=vcpus, memory=f"{gigabytes}G", count=count)])
    guests = planned["guests"]
    assert [one["name"] for one in guests] == [f"db-{number}" for number in range(1, count + 1)]
    assert Counter(tuple(one["nodes"]) for one in guests) == {(0,): count // 2, (1,): count // 2}
    assert {len(ccxs_of(one)) for one in guests} == {ccxs}
    used = Counter(cpu for one in guests for cpu in parse(one["cpus"]))
    assert set(used.values()) == {1}
    assert used.keys() <= WORKLOAD
    assert all({cpu ^ 128 for cpu in parse(one["cpus"])} == parse(one["cpus"]) for one in guests)
    assert not any(one["warnings"] for one in guests)
    half = count * gigabytes // 2
    assert planned["hugepages"] == [{"size_kb": 1 << 20, "nodes": {"0": half, "1": half}}]
    assert f"hugepagesz=1G hugepages=0:{half},1:{half}" in " ".join(planned["kernel_args"])


def test_a_single_vcpu_leaves_its_sibling_to_the_io_thread(facts):
    root = ElementTree.fromstring(files(facts, guest(vcpus=1, memory="1G"))["guests/db.xml"])
    assert [(pin.tag, pin.get("cpuset")) for pin in root.find("cputune")] == [
        ("vcpupin", "4"),
        ("emulatorpin", "132"),
        ("iothreadpin", "132"),
    ]


def test_oversubscribed_guests_are_bound_to_nodes_in_turn(facts):
    guests = placed(facts, guest(vcpus=32, count=20), profile="consolidation")
    assert Counter(one["cpus"] for one in guests) == {"0-63,128-191": 10, "64-127,192-255": 10}
    assert not any(one["pins"] or one["hugepage_kb"] for one in guests)


def test_dom0_gets_the_published_line(facts):
    assert plan(facts, profile="virtualization", xen="auto")["xen"] == {
        "args": ["dom0_mem=12288M,max:12288M", "dom0_max_vcpus=16", "cpufreq=xen:performance"],
        "dom0_cpus": "0-3,64-67,128-131,192-195",
    }
