# SPDX-License-Identifier: GPL-3.0-or-later
"""Online CPUs whose node is offline: the kernel shows no folder for the node, and no other node lists them."""

import shutil
from itertools import cycle
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.irq.inventory import Source
from ansible_collections.ccx.epyc.plugins.module_utils.irq.policy import Policy
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.cases import plan_agenda
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.page import render_page, render_picture
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.irq_affinity import plan_irq_affinity
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import report_files
from tests.support.guests import faults, guest
from tests.support.report import audited, fleet_of
from tests.support.site import CHECKOUT, Site, planner

PROFILES = sorted(path.stem for path in (CHECKOUT / "plugins/plugin_utils/profiles").glob("*.yml"))
NODES = "sys/devices/system/node"
# Each node is two CCXs of two cores.
CPUS = {0: "0-3", 1: "4-7", 2: "8-11", 3: "12-15"}


@pytest.fixture
def without(simulated):
    """`without(0)`: a host of two sockets and four nodes, with node 0 offline. The NIC is on it, the drive on 2."""

    def build(*offline):
        cards = [{"kind": "nic", "node": 0, "queues": 2}, {"kind": "nvme", "node": 2, "queues": 2}]
        root = simulated(sockets=2, nps=2, ccxs=4, cores_per_ccx=2, smt=False, memory_gb=128, devices=cards)
        for node in offline:
            shutil.rmtree(root / NODES / f"node{node}")
        for path in root.glob(f"{NODES}/node*/distance"):
            path.write_text(" ".join(far for node, far in enumerate(path.read_text().split()) if node not in offline))
        return Site(root)

    return build


def test_the_facts_have_a_null_node(without):
    facts = without(1).facts()
    assert (facts["cpus"], facts["nps"], facts["l3_as_numa"]) == ("0-15", None, None)
    assert [(node["id"], node["cpus"]) for node in facts["nodes"]] == [(0, "0-3"), (2, "8-11"), (3, "12-15")]
    assert [ccx["node"] for ccx in facts["ccxs"]] == [0, 0, None, None, 2, 2, 3, 3]
    assert [socket["cpus"] for socket in facts["sockets"]] == ["0-7", "8-15"]
    assert "No online node lists CPUs 4-7, so their node is null." in facts["notes"]


def test_a_capture_that_lacks_a_nodes_cpus_is_still_refused(without):
    host = without()
    for name in ("cpulist", "cpumap"):
        (host.root / NODES / "node1" / name).unlink(missing_ok=True)
    with pytest.raises(EpycError, match=r"lists the online CPUs 4-7.*node1 has neither"):
        host.facts()


@pytest.mark.parametrize(("profile", "offline"), list(zip(PROFILES, cycle([(0,), (1, 2, 3)]))))
def test_every_profile_is_applied_verified_reported_and_reverted(without, tmp_path, profile, offline):
    host = without(*offline)
    original, values = host.tree(), {"profile": profile, "workloads": "all"}
    assert any("have no online node" in note for note in host.plan(**values)["notes"])
    assert host.site(**values).changed
    assert not host.site(**values).changed
    assert not host.verify(**values).having("drift")
    fleet = fleet_of(tmp_path / "report", {"one": audited(host, **values)})
    assert not fleet.rows[0].error
    assert "Node offline" in render_page(fleet, "now")
    host.revert()
    assert host.tree() == original


def test_the_picture_shows_every_core_and_puts_no_device_on_a_wrong_node(without):
    host = without(0, 1, 3)
    words = [text.strip() for text in ElementTree.fromstring(render_picture(host.facts(), host.plan())).itertext()]
    assert set(map(str, range(16))) <= set(words)
    assert (words.count("Node offline"), words.count("Node unknown")) == (2, 1)


@pytest.mark.parametrize("mode", ["pinned", "shared"])
def test_guests_and_huge_pages_keep_off_them(without, mode):
    host = without(1)
    values = {"guests": [guest(vcpus=4, count=3)], "hugepages": "guests", "guest_mode": mode}
    plan = host.plan(**values)
    assert sorted(one["cpus"] for one in plan["guests"]) == sorted(CPUS[node] for node in (0, 2, 3))
    assert plan["hugepages"] == [{"size_kb": 1 << 20, "nodes": {"0": 4, "2": 4, "3": 4}}]
    assert faults(report_files(planner(host.facts(), **values))["guests/db-1.xml"], host.facts()) == []
    assert "=0-3,8-15\n" in report_files(planner(host.facts(), guest_mode=mode))["nova.conf"].replace(" ", "")
    assert host.plan(hugepages=[{"size": "1G", "total": "6G"}])["hugepages"][0]["nodes"] == {"0": 2, "2": 2, "3": 2}
    with pytest.raises(EpycError, match="largest guest that would fit has 12 vCPUs"):
        host.plan(guests=[guest(vcpus=13)], guest_mode=mode)


def test_guests_are_refused_where_no_workload_cpu_has_a_node(without):
    with pytest.raises(EpycError, match="workload CPUs 4-15 have no online node"):
        without(1, 2, 3).plan(guests=[guest(vcpus=1)], reserved={"cpus": "0-3"})


def test_they_can_be_reserved_and_run_a_guests_emulator(without):
    host = without(0)
    assert host.plan(reserved={"per": "node", "cores": 1})["reserved_cpus"] == "0,4,8,12"
    [one] = host.plan(reserved={"cpus": "0-1"}, guests=[guest(vcpus=2, emulator="reserved")])["guests"]
    assert one["emulator_cpus"] == "0-1"
    with pytest.raises(EpycError, match="the offline node has 4 cores, fewer than 5"):
        host.plan(reserved={"per": "node", "cores": 5})


def test_launch_files_use_them_but_bind_no_memory_for_them(without):
    files = report_files(planner(without(1).facts(), device_cores={"cores": 6}))
    assert "OMP_NUM_THREADS=16" in files["openmp-compute.env"]
    assert [line.rpartition("=")[2] for line in files["rankfile.node"].splitlines() if "slot=" in line] == list(
        CPUS.values()
    )
    assert "cpus_allowed=8-11,14-15\n" in files["drives.fio"]
    assert not [name for name, text in files.items() if "None" in text and name != "bin/epyc-launch"]


def test_a_service_on_them_gets_local_memory_or_is_refused(without):
    host = without(1)
    made = {one["subject"]: one["value"] for one in host.plan(services=[{"name": "db@"}])["decisions"]}
    assert made["db@2.service"] == "CPUs 4-7, memory local"
    assert made["db@3.service"] == "CPUs 8-11, memory preferred 2"
    with pytest.raises(EpycError, match="CPUs 4-7, which have no online node for `bind`"):
        host.plan(services=[{"name": "db@", "memory": "bind"}])
    with pytest.raises(EpycError, match="choose among 0,2-3"):
        host.plan(services=[{"name": "db", "nodes": 1}])


def test_they_are_the_last_choice_for_irqs_and_no_unknown_devices_home(without):
    planned = plan_irq_affinity(planner(without(1).facts(), irq_mode="local"))["irq_mode"]
    policy = Policy([item for item in planned.items if item["kind"] == "irq"])

    def pools(node):
        return policy.pools(Source("0000:01:00.0", ["eth0"], "mlx5_core", node, []))

    assert pools(2) == ([parse("8-11")], [parse("12-15"), parse("0-3"), parse("4-7")])
    assert pools(None) == pools(1) == ([parse("0-15")], [])


def test_the_benchmark_measures_between_online_nodes_only(without):
    drive = {"name": "nvme0n1", "path": "/dev/nvme0n1", "node": 2}
    cases = {case["name"]: case["cpus"] for case in plan_agenda(planner(without(1).facts()), [drive]).cases}
    assert {name for name in cases if "on memory" in name} == {
        f"triad, node {node} on memory {memory}" for node in (0, 2, 3) for memory in (0, 2, 3)
    }
    assert (cases["fio nvme0n1, near"], cases["fio nvme0n1, far"]) == ("8-11", "0-3")
