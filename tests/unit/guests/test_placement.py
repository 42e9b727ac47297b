# SPDX-License-Identifier: GPL-3.0-or-later
"""What a guest can ask for, and what it is told when it cannot have it."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.guests import guest, placed, rome
from tests.support.layouts import layout
from tests.support.site import plan, settings


def cpus(guests):
    return [one["cpus"] for one in guests]


def test_small_guests_fill_a_ccx_before_opening_another():
    guests = placed(rome(), guest("a", 4), guest("b", 6), guest("c", 2), guest("d", 4))
    assert cpus(guests) == ["4-5,132-133", "68-70,196-198", "71,199", "6-7,134-135"]


def test_a_guest_added_at_the_end_moves_no_other_even_without_a_record():
    first = [guest("a", 2), guest("b", 12), guest("c", 8)]
    assert placed(rome(), *first, guest("d", 56))[:3] == placed(rome(), *first)


def test_a_guest_takes_equal_parts_of_its_ccxs_where_it_can():
    (one,) = placed(rome(), guest(vcpus=12))
    assert (one["cpus"], one["topology"]) == (
        "4-6,8-10,132-134,136-138",
        {"sockets": 1, "dies": 2, "cores": 3, "threads": 2},
    )


def test_equal_parts_give_way_where_the_guests_would_not_fit_otherwise():
    guests = placed(layout(ccxs=2, cores_per_ccx=4, smt=False), guest("a", 6), guest("b", 2), reserved="none")
    assert cpus(guests) == ["0-5", "6-7"]
    assert "(4+2)" in guests[0]["warnings"][0]


@pytest.mark.parametrize(("count", "least_true"), [(14, 14), (16, 10), (20, 0)])
def test_guests_of_a_ccx_and_a_half_can_fill_the_host(count, least_true):
    guests = placed(rome(), guest(vcpus=12, count=count))
    assert [len(one["ccxs"]) for one in guests] == [2] * count
    assert sum(not one["warnings"] for one in guests) >= least_true


def test_an_exclusive_guest_shares_no_l3_with_guests_or_the_host():
    guests = placed(rome(), guest("a", 2, exclusive_l3=True), guest("b", 2, near=0), reserved={"cpus": "0,128"})
    assert [one["ccxs"] for one in guests] == [[16], [0]]


@pytest.mark.parametrize("near", ["eth0", "0000:01:00.0", "01:00.0", 5, "5"])
def test_a_guest_runs_near_its_device(near):
    assert placed(rome(nps=4, devices=[{"kind": "nic", "node": 5}]), guest(near=near))[0]["nodes"] == [5]


@pytest.mark.parametrize("near", ["nvme0", "nvme0n1", "/dev/nvme0n1p2"])
def test_a_drive_goes_by_its_block_device_too(near):
    assert placed(rome(nps=4, devices=[{"kind": "nvme", "node": 5}]), guest(near=near))[0]["nodes"] == [5]


def test_a_guest_that_spans_nodes_stays_in_the_socket_of_its_device():
    (one,) = placed(rome(nps=4, devices=[{"kind": "nic", "node": 6}]), guest(vcpus=64, near="eth0"))
    assert one["nodes"] == [5, 6]


def test_memory_larger_than_a_node_takes_cores_on_each():
    (one,) = placed(rome(), guest(vcpus=10, memory="150G"))
    assert [(cell["vcpus"], cell["memory_mb"] >> 10) for cell in one["cells"]] == [("0-5", 90), ("6-9", 60)]


def test_memory_of_a_node_without_any_comes_from_the_nearest():
    planned = plan(rome(nps=4, memoryless_nodes=[5]), profile="virtualization", guests=[guest(near=5)])
    assert [(cell["node"], cell["memory_node"]) for cell in planned["guests"][0]["cells"]] == [(5, 4)]
    assert planned["hugepages"] == [{"size_kb": 1 << 20, "nodes": {"4": 4}}]


def test_guests_are_planned_for_the_layout_after_nosmt():
    (one,) = placed(rome(), guest(vcpus=4), kernel_args=["nosmt"])
    assert (one["pins"], one["topology"]["threads"]) == ([4, 5, 6, 7], 1)


def test_emulator_threads_can_go_to_the_nearest_reserved_cores():
    assert placed(rome(), guest(near=1, emulator="reserved"))[0]["emulator_cpus"] == "64-67,192-195"


def test_a_refusal_says_what_is_free_and_what_would_fit():
    with pytest.raises(EpycError) as refusal:
        placed(rome(), guest(vcpus=6, memory="1G", count=31), hugepages=[{"size": "1G", "total": "40G"}])
    assert str(refusal.value) == (
        "epyc_guests: db-31 (6 vCPUs, 1G) does not fit in 1 CCX of 1 node. Free beside the other guests: 15 cores (at "
        "most 1 in one CCX) and 5G on each of nodes 0-1, counting the pool of 1G pages. The largest guest that would "
        "fit has 2 vCPUs and 5G. With `scatter: true` it would fit, on more CCXs or nodes."
    )


def test_scatter_uses_what_is_left():
    guests = placed(rome(), guest(vcpus=6, memory="1G", count=30), guest("last", 6, "1G", scatter=True))
    assert (len(guests[-1]["ccxs"]), len(guests[-1]["nodes"])) == (3, 1)


def test_a_shared_guest_has_no_more_vcpus_than_the_host_has_cpus():
    assert placed(rome(), guest(vcpus=256), profile="consolidation")[0]["nodes"] == [0, 1]
    with pytest.raises(EpycError, match="would fit has 256 vCPUs"):
        placed(rome(), guest(vcpus=257), profile="consolidation")


@pytest.mark.parametrize(
    ("spec", "more", "message"),
    [
        (guest(near="eht0"), {}, r"no device eht0 \(did you mean eth0"),
        (guest(near=2), {}, "no node 2; give `near` one of the nodes 0-1"),
        (guest(near="nvme0"), {}, "the firmware names no node for nvme0"),
        (guest(near=2460.0), {}, "put it in quotes"),
        (guest(memory="1536M", hugepages="1G"), {}, "no multiple of its pages; 2G is"),
        (guest(hugepages="4M"), {}, "no 4M pages; it has 1G and 2M|no 4M pages; it has 2M and 1G"),
        (guest(hugepages="1G"), {"profile": "none"}, "no pool of 1G pages; set epyc_hugepages: guests"),
        (guest(memory=4096), {}, "size with its unit"),
        (guest(memory="0.1G"), {}, "whole number of MiB, such as 102M"),
        (guest(memory="250G"), {}, "does not fit on this host"),
        (guest("../x"), {}, "a name of letters"),
        (guest("a\nb"), {}, "a name of letters"),
        ({"name": "db", "vcpu": 2, "memory": "1G"}, {}, "did you mean vcpus"),
        (guest(emulator="reserved"), {"reserved": "none"}, "no cores are"),
        (guest(exclusive_l3=True), {"guest_mode": "shared"}, "needs epyc_guest_mode: pinned"),
        (guest(base_xml="base.xml"), {}, "lookup"),
        (guest(base_xml="<domain><name></domain>"), {}, "not well-formed XML: mismatched tag: line 1"),
        (guest(base_xml="<network/>"), {}, "<domain> is needed"),
        (guest(base_xml='<!DOCTYPE d [<!ENTITY a "b">]><domain/>'), {}, "DOCTYPE"),
        (guest(base_xml="<domain>" + "<a>" * 5000), {}, "past the limit"),
    ],
)
def test_a_bad_guest_is_refused_with_the_way_out(spec, more, message):
    with pytest.raises(EpycError, match=message):
        placed(rome(devices=[{"kind": "nic"}, {"kind": "nvme", "node": -1}]), spec, **more)


@pytest.mark.parametrize(
    ("guests", "message"),
    [
        ([guest(count=2), guest("db-2")], "two guests have the name db-2"),
        ([guest(count=2, vmid=100), guest("web", vmid=101)], "two guests have the vmid 101"),
        ([guest(count=1000), guest("web", count=25)], "1025 guests are past the limit"),
    ],
)
def test_a_bad_list_is_refused(guests, message):
    with pytest.raises(EpycError, match=message):
        settings(guests=guests)


@pytest.mark.parametrize(
    "written",
    [
        {"name": "db", "vcpus": "24", "memory": "20 GiB", "count": "2"},
        [{"Name": " db", "vCPUs": 24.0, "Memory": "20480m", "count": 2, "near": None}],
        "[{name: db, vcpus: 24, memory: 20gb, count: 2}]",
    ],
)
def test_guests_as_people_write_them_give_the_same_plan(written):
    assert plan(rome(), guests=written) == plan(rome(), guests=[guest(vcpus=24, memory="20G", count=2)])
