# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests, services and devices on one host. The fixture `host` keeps cores 0-1 and 8-9 under `auto`."""

import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.workloads import workload_files
from tests.support.domains import define, domain, host_with, run_service, start, stop, stop_service
from tests.support.guests import domain_xml, guest, pins_xml, rome
from tests.support.site import Site, plan, planner, with_state

PINNED = {"reserved": "auto", "hugepages": "guests"}
WITH_NIC = rome(nps=4, devices=[{"kind": "nic", "node": 5}])
DB = [{"name": "cron", "nodes": 1}]


def cpus(planned):
    return {one["name"]: one["cpus"] for one in planned["guests"]}


def held(planned, kind):
    return {one["name"]: one["cpus"] for one in planned["map"] if one["kind"] == kind and not one["until_restart"]}


def pages(planned):
    return {pool["size_kb"]: pool["nodes"] for pool in planned["hugepages"]}


def said(planned, words):
    return [note for note in planned["notes"] if words in note]


def dpdk_cpus(facts, **settings):
    return parse(re.findall(r" -l (\S+)", workload_files(planner(facts, **settings))["dpdk.env"]))


@pytest.mark.parametrize("dpdk", [{"workloads": ["dpdk"]}, {"device_cores": {"devices": ["eth0"], "cores": 4}}])
def test_guests_near_a_nic_and_its_dpdk_cores_are_apart_and_all_have_pages(dpdk):
    settings = {"profile": "virtualization", "guests": [guest(count=2, near="eth0")], **dpdk}
    planned = plan(WITH_NIC, **settings)
    # Node 5 has the cores 80-95.
    assert dpdk_cpus(WITH_NIC, **settings) == parse("80-83")
    assert cpus(planned) == {"db-1": "84-87,212-215", "db-2": "88-91,216-219"}
    assert pages(planned) == {1 << 20: {"5": 8}, 2048: {"5": 512}}
    assert not said(planned, "DPDK needs")


def test_suggested_cores_avoid_guests_but_hold_nothing():
    settings = {"profile": "virtualization", "guests": [guest(count=2, near="eth0")]}
    planned = plan(WITH_NIC, **settings)
    assert cpus(planned) == {"db-1": "80-83,208-211", "db-2": "84-87,212-215"}
    assert dpdk_cpus(WITH_NIC, **settings) == parse("88-91")
    assert (held(planned, "device"), list(pages(planned))) == ({}, [1 << 20])


def test_a_default_number_of_cores_gives_way_to_guests_and_an_asked_one_does_not():
    settings = {"profile": "virtualization", "guests": [guest(count=4, near="eth0")], "workloads": ["dpdk"]}
    planned = plan(WITH_NIC, **settings)
    assert parse(list(cpus(planned).values())) == parse("80-95,208-223")
    assert said(planned, "eth0 is on node 5, which has too few free cores")
    with pytest.raises(EpycError, match=r"db-4 .* Also held: 80-81,208-209 \(the threads of eth0\)"):
        plan(WITH_NIC, **settings, device_cores={"cores": 2})


def test_dpdk_is_told_when_no_pool_is_planned_for_it():
    assert said(plan(WITH_NIC, workloads=["dpdk"]), "DPDK needs 1G of huge pages on node 5 for eth0")


def test_a_devices_cores_stand_and_another_play_respects_them(simulated):
    host = Site(simulated(sockets=2, devices=[{"kind": "nic", "node": 1}]))
    host.role("workloads", workloads="dpdk", device_cores={"cores": 2})
    text = host.read("/etc/epyc/dpdk.env")
    assert " -l 8-9 " in text
    host.role("guests", guests=[guest(vcpus=4, near=1)])
    both = {"workloads": "dpdk", "device_cores": {"cores": 2}, "guests": [guest(vcpus=4, near=1)]}
    assert cpus(host.plan(**both)) == {"db": "10-11,26-27"}
    host.site(**both)
    assert host.read("/etc/epyc/dpdk.env") == text


def test_guests_keep_off_a_services_node_while_they_fit_elsewhere_and_it_gets_the_rest():
    planned = plan(rome(), reserved="auto", services=DB, guests=[guest(count=2), guest("near", near=1)])
    assert [one["nodes"] for one in planned["guests"]] == [[0], [0], [1]]
    assert (cpus(planned)["near"], held(planned, "service")) == ("68-71,196-199", {"cron.service": "72-127,200-255"})


def test_a_service_keeps_off_other_domains_and_is_refused_where_they_have_all():
    facts = host_with(rome(), [domain("old", 8, cpus="64-67,192-195"), domain("roaming", cpus="64-127,192-255")])
    assert held(plan(facts, services=DB), "service") == {"cron.service": "68-127,196-255"}
    with pytest.raises(EpycError, match=r"no core is left for cron.service .* 64-67,192-195 \(the domain old\)"):
        plan(facts, services=[{"name": "cron", "ccxs": 16}])


def test_a_nic_leaves_a_service_its_last_core_unless_its_own_number_was_given():
    settings = {"workloads": ["dpdk"], "services": [{"name": "shard@", "per": "ccx", "nodes": 5}]}
    planned = plan(WITH_NIC, **settings)
    assert held(planned, "service")["shard@1.service"] == "83,211"
    assert held(planned, "device") == {"eth0": "80-82,84,208-210,212"}
    with pytest.raises(EpycError, match=r"no core is left for shard@1.service .* \(the threads of eth0\)"):
        plan(WITH_NIC, **settings, device_cores={"cores": 4})


def test_a_running_service_keeps_its_cores_until_it_stops_or_may_be_restarted(host):
    host.site(reserved="auto", services=DB)
    run_service(host, "cron.service", "10-15,26-31")
    more = {"reserved": "auto", "guests": [guest(vcpus=4, near=1)]}
    with pytest.raises(EpycError, match=r"Running services hold 10-15,26-31 \(the service cron.service, until"):
        host.plan(**more, services=DB)
    with pytest.raises(EpycError, match="Running services hold"):
        host.plan(**more)
    (move,) = host.plan(**more, services=[{**DB[0], "restart": True}])["moves"]
    assert (move["to"], move["when"]) == ("CPUs 12-15,28-31", "at once")
    stop_service(host, "cron.service")
    host.site(**more, services=DB)
    assert "CPUAffinity=12-15,28-31\n" in host.read("/etc/systemd/system/cron.service.d/70-epyc-binding.conf")


def test_a_service_is_not_moved_when_cores_fall_free(host):
    host.site(services=DB, guests=[guest(vcpus=4, near=1)])
    planned = host.plan(services=DB)
    assert (held(planned, "service"), planned["moves"]) == ({"cron.service": "10-15,26-31"}, [])
    assert said(planned, "though 8-9,24-25 of its place have fallen free")


def test_isolated_cpus_are_used_last_and_that_is_said():
    facts = with_state(rome(), system={"cmdline": "isolcpus=4-127,132-255"})
    assert not said(plan(facts, guests=[guest()]), "isolates")
    assert said(plan(facts, guests=[guest(count=2)]), "which isolcpus isolates, go to db-2")


def test_another_tools_affinity_is_not_given_away(host):
    run_service(host, "feed.service", "3")
    assert cpus(host.plan(**PINNED, guests=[guest(vcpus=4, near=0)])) == {"db": "4-5,20-21"}


@pytest.mark.parametrize(
    "state",
    [
        {"defined": [domain("loose")]},
        {"running": [domain("loose", cpus="4-63,68-127,132-191,196-255")]},
        {"work": {"guests": [{"name": "loose", "memory_mb": 1024, "hugepage_kb": None, "pinned": False}]}},
    ],
    ids=["defined", "off the reserved cores", "started by hand"],
)
def test_unpinned_guests_beside_pinned_ones_are_named(state):
    planned = plan(host_with(rome(), **state), profile="virtualization", guests=[guest()])
    assert said(planned, "Unpinned guests are not kept off the pinned cores: loose.")
    assert not any("cores of its own" in made["reason"] for made in planned["decisions"])


def test_once_they_are_adopted_too_each_has_cores_of_its_own():
    planned = plan(host_with(rome(), [domain("loose")]), profile="virtualization", guests=[guest(), {"name": "*"}])
    assert not said(planned, "Unpinned")
    assert any("cores of its own" in made["reason"] for made in planned["decisions"])


@pytest.fixture
def moved(host):
    """`web` runs on 2-3 with four pages of node 0, and is defined on node 1."""
    define(host, "web", domain_xml("web"))
    host.site(**PINNED, guests=[guest("web", 4, near=0)])
    start(host, "web")
    host.site(**PINNED, guests=[guest("web", 4, near=1)])
    return host


def test_a_moved_guests_cores_and_pages_stay_taken_until_it_restarts(moved):
    guests = [guest("web", 4, near=1), guest("new", 4, "3G", near=0)]
    planned = moved.plan(**PINNED, guests=guests)
    assert cpus(planned) == {"web": "10-11,26-27", "new": "4-5,20-21"}
    assert pages(planned) == {1 << 20: {"0": 7, "1": 4}}
    (old,) = (one for one in planned["map"] if one["until_restart"])
    assert (old["name"], old["cpus"], old["pages"]) == (
        "web",
        "2-3,18-19",
        [{"size_kb": 1 << 20, "node": 0, "count": 4}],
    )
    assert [(one["from"], one["to"]) for one in planned["moves"]] == [("CPUs 2-3,18-19", "CPUs 10-11,26-27")]
    start(moved, "web")
    planned = moved.plan(**PINNED, guests=guests)
    assert (cpus(planned)["new"], pages(planned)) == ("2-3,18-19", {1 << 20: {"0": 3, "1": 4}})


@pytest.mark.parametrize("size", [{"vcpus": 12}, {"vcpus": 2, "memory": "28G"}], ids=["cores", "pages"])
def test_a_guest_that_fits_only_there_waits_for_that_restart(moved, size):
    guests = [guest("web", 4, near=1), guest("new", near=0, **size)]
    with pytest.raises(EpycError, match="The old cores and memory of web stay taken while they run"):
        moved.plan(**PINNED, guests=guests)
    stop(moved, "web")
    assert moved.plan(**PINNED, guests=guests)["guests"][1]["nodes"] == [0]


def test_a_running_guest_grows_into_its_own_cores(host):
    define(host, "web", domain_xml("web"))
    host.site(**PINNED, guests=[guest("web", 8, "20G", near=0)])
    start(host, "web")
    planned = host.plan(**PINNED, guests=[guest("web", 12, "24G", near=0)])
    assert (cpus(planned), pages(planned)) == ({"web": "2-7,18-23"}, {1 << 20: {"0": 24}})


def test_running_guests_may_change_places_and_are_told_to_restart(host):
    for name in "ab":
        define(host, name, domain_xml(name))
    host.site(**PINNED, guests=[guest("a", 12, near=0), guest("b", 12, near=1)])
    for name in "ab":
        start(host, name)
    planned = host.plan(**PINNED, guests=[guest("a", 12, near=1), guest("b", 12, near=0)])
    assert said(planned, "Until it is restarted, a runs on cores that are planned for b.")


def test_no_pool_is_planned_that_a_node_cannot_hold_beside_a_running_guests_old_pages(host):
    define(host, "web", domain_xml("web"))
    host.site(**PINNED, guests=[guest("web", 4, "20G", near=0)])
    start(host, "web")
    with pytest.raises(EpycError, match="node 0 has no room for the guests' 20G of pages beside 20G for the guest web"):
        host.plan(**PINNED, guests=[guest("web", 4, "20G", near=0, hugepages="2M")])


def test_a_guest_that_leaves_the_list_gets_its_own_pins_back_and_nobody_else_gets_them(host):
    define(host, "old", domain_xml("old", inside=pins_xml(2, 18)))
    host.site(**PINNED, guests=[{"name": "old", "near": 1}])
    settings = {**PINNED, "guests": [guest(vcpus=4, near=0)]}
    assert cpus(host.plan(**settings)) == {"db": "4-5,20-21"}
    host.site(**settings)
    assert not host.site(**settings).changed


@pytest.mark.parametrize("vcpus", [2, 16, 24, 32])
def test_the_node_that_a_guest_is_near_fills_first(vcpus):
    facts = rome(nps=4, memory_gb=1536, devices=[{"kind": "gpu", "node": 7}])
    (one,) = plan(facts, profile="virtualization", guests=[guest(vcpus=vcpus, memory="256G", near=7)])["guests"]
    far, near = one["cells"]
    # A node keeps 3% for itself.
    most = facts["nodes"][7]["memory_mb"] * 97 // 100 >> 10
    assert (near["node"], near["memory_mb"] >> 10, far["memory_mb"] >> 10) == (7, most, 256 - most)
    assert len(parse(near["vcpus"])) >= len(parse(far["vcpus"]))


def test_a_guest_that_spans_nodes_for_its_vcpus_keeps_memory_beside_each():
    (one,) = plan(WITH_NIC, profile="virtualization", guests=[guest(vcpus=64, memory="16G", near="eth0")])["guests"]
    assert [cell["memory_mb"] for cell in one["cells"]] == [8192, 8192]
