# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's own cores, beside what is pinned already."""

import pytest

from tests.support.domains import define, domain, host_with, start
from tests.support.guests import domain_xml, guest, pins_xml, rome
from tests.support.layouts import layout
from tests.support.site import plan, with_state

USUAL = "0-3,64-67,128-131,192-195"


def warnings(planned):
    return [note for note in planned["notes"] if note.startswith("Warning")]


@pytest.mark.parametrize("where", ["defined", "running"])
def test_the_host_keeps_off_an_unlisted_guests_cores(where):
    planned = plan(host_with(rome(), **{where: [domain("old", 4, cpus="2-3,130-131")]}), profile="virtualization")
    assert planned["reserved_cpus"] == "0-1,4-5,64-67,128-129,132-133,192-195"
    assert f"irqaffinity={planned['reserved_cpus']}" in planned["kernel_args"]
    assert not warnings(planned)


def test_a_socket_without_cpu_0_gives_its_next_whole_ccx():
    planned = plan(host_with(rome(), [domain("old", 1, cpus="193")]), reserved="auto")
    assert planned["reserved_cpus"] == "0-3,68-71,128-131,196-199"


def test_cpu_0s_core_is_reserved_whoever_has_it_with_a_warning():
    planned = plan(host_with(rome(), [domain("old", 4, cpus="0-1,128-129")]), profile="virtualization")
    assert planned["reserved_cpus"] == "0,2-4,64-67,128,130-132,192-195"
    (warning,) = warnings(planned)
    assert "share CPUs 0,128 with the domain old, since CPU 0's core is always reserved" in warning


def test_a_rule_of_the_operators_stands_with_a_warning():
    planned = plan(host_with(rome(), [domain("old", 2, cpus="2,130")]), reserved={"ccxs": 1})
    assert planned["reserved_cpus"] == USUAL
    assert "share CPUs 2,130 with the domain old, since epyc_reserved names them" in warnings(planned)[0]


@pytest.mark.parametrize(
    "other",
    [
        domain("anywhere"),
        domain("on a node", cpus="0-63,128-191"),
        domain("elsewhere", cpus="8,136"),
        {**domain("emulator on the host's", cpus="8,136"), "helper_cpus": "1-2"},
    ],
    ids=lambda other: other["name"],
)
def test_what_is_not_pinned_to_the_usual_cores_changes_nothing(other):
    assert plan(host_with(rome(), [other]), reserved="auto")["reserved_cpus"] == USUAL


@pytest.mark.parametrize(
    ("state", "more", "expected"),
    [
        ({"system": {"cmdline": "isolcpus=2-127,130-255"}}, {}, "0-1,128-129"),
        ({"system": {"cmdline": "nohz_full=3,131"}}, {}, "0-2,4,64-67,128-130,132,192-195"),
        ({"system": {"cmdline": "isolcpus=managed_irq,2-127"}}, {}, USUAL),
        ({"system": {"cmdline": "isolcpus=2-127"}}, {"kernel_args_absent": ["isolcpus"]}, USUAL),
        ({"work": {"pinned_services": {"feed.service": "3"}}}, {}, "0-2,4,64-67,128-130,132,192-195"),
        ({"work": {"pinned_services": {"rsyslog.service": "0-1"}}}, {}, USUAL),
        ({"affinity": {"services": {"feed.service": "3"}}}, {}, "0-2,4,64-67,128-130,132,192-195"),
        ({"affinity": {"guests": {"by hand": "3,131"}}}, {}, "0-2,4,64-67,128-130,132,192-195"),
    ],
)
def test_isolated_cpus_and_other_tools_affinities_count_as_pinned(state, more, expected):
    assert plan(with_state(rome(), **state), reserved="auto", **more)["reserved_cpus"] == expected


def test_the_cores_stand_when_the_domain_goes_and_move_when_one_takes_them(host):
    define(host, "old", domain_xml("old", 1, inside=pins_xml(1)))
    host.site(reserved="auto")
    assert host.plan(reserved="auto")["reserved_cpus"] == "0,2,8-9,16,18,24-25"
    (host.root / "etc/libvirt/qemu/old.xml").unlink()
    assert not host.site(reserved="auto").changed
    define(host, "new", domain_xml("new", 1, inside=pins_xml(2)))
    (move,) = host.plan(reserved="auto")["moves"]
    assert (move["what"], move["from"], move["to"]) == (
        "the host",
        "CPUs 0,2,8-9,16,18,24-25",
        "CPUs 0-1,8-9,16-17,24-25",
    )


def test_a_running_guest_that_is_adopted_keeps_its_cores_from_the_host(host):
    define(host, "web", domain_xml("web", 4, inside=pins_xml(8, 24, 9, 25)))
    start(host, "web")
    planned = host.plan(reserved="auto", guests=[guest("web", 4, "1G")])
    assert (planned["reserved_cpus"], planned["guests"][0]["cpus"]) == ("0-1,10-11,16-17,26-27", "8-9,24-25")
    assert planned["moves"] == []


TURIN = {"generation": "turin", "sockets": 2, "ccxs": 8, "cores_per_ccx": 8, "nps": 4}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [([], "0,128"), ([0], "0,128"), ([0, 2, 2, 5], "0,32,80,128,160,208"), ([7, -1], "0,112,128,240")],
)
def test_minimal_takes_a_core_on_each_node_with_devices(nodes, expected):
    """Each node has 16 cores."""
    facts = layout(**TURIN, devices=[{"kind": "nvme", "node": node} for node in nodes])
    assert plan(facts, profile="hpc", reserved=" Minimal")["reserved_cpus"] == expected


def test_minimal_also_goes_around_what_is_pinned():
    facts = host_with(layout(**TURIN, devices=[{"kind": "nic", "node": 2}]), [domain("old", cpus="32,160")])
    assert plan(facts, reserved="minimal")["reserved_cpus"] == "0,33,128,161"


def test_auto_gives_way_to_minimal_and_a_second_run_changes_nothing(host):
    host.site(reserved="auto")
    host.site(reserved="minimal")
    assert host.read("/etc/systemd/system/workload.slice.d/60-epyc.conf").endswith("AllowedCPUs=1-15,17-31")
    assert not host.site(reserved="minimal").changed
