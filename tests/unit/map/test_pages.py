# SPDX-License-Identifier: GPL-3.0-or-later
"""Pages that follow their users."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.domains import domain, host_with
from tests.support.guests import guest, rome
from tests.support.site import plan

DB = [{"name": "postgresql", "nodes": 1}]
POOL = "/sys/devices/system/node/node{}/hugepages/hugepages-1048576kB/{}_hugepages"


def total(amount):
    return [{"size": "1G", "total": amount}]


def counts(planned):
    (pool,) = planned["hugepages"]
    return list(pool["nodes"].values())


def live(host):
    return [int(host.read(POOL.format(node, "nr"))) for node in (0, 1)]


def use(host, node, pages):
    host.write(POOL.format(node, "free"), str(live(host)[node] - pages))


def test_pages_follow_a_bound_service():
    planned = plan(rome(), profile="database", hugepages=total("64G"), services=DB)
    assert counts(planned) == [0, 64]
    assert "hugepages=1:64" in planned["kernel_args"]
    assert any("on the nodes of postgresql.service" in made["reason"] for made in planned["decisions"])


@pytest.mark.parametrize(
    ("pools", "services", "expected"),
    [
        (
            [{"size": "1G", "count": 16}],
            [{"name": "a", "nodes": 2}, {"name": "b", "ccxs": 20}],
            [0, 0, 8, 0, 0, 8, 0, 0],
        ),
        (total("16G"), [{"name": "jvm@"}], [2] * 8),
        (total("16G"), [{**DB[0], "hugepages": False}], [2] * 8),
        ([{"size": "1G", "nodes": {0: 3}}], DB, [3]),
    ],
    ids=["two services", "one on each node", "one that uses none", "counts by node"],
)
def test_which_pages_follow(pools, services, expected):
    assert counts(plan(rome(nps=4), hugepages=pools, services=services)) == expected


def test_a_service_keeps_a_tenth_of_its_node_and_the_rest_is_said_to_be_out_of_reach():
    planned = plan(rome(), hugepages=total("160G"), services=DB)
    most = rome()["nodes"][1]["memory_mb"] * 9 // 10 >> 10
    assert counts(planned) == [160 - most, most]
    assert any(f"{160 - most}G of the 1G pages lie out of reach of postgresql" in note for note in planned["notes"])


def test_pages_follow_a_guest_that_would_otherwise_span_nodes():
    planned = plan(rome(), hugepages=total("64G"), guests=[guest(memory="48G", near=1)])
    assert (counts(planned), planned["guests"][0]["nodes"]) == ([16, 48], [1])


def test_pages_stay_even_where_that_suits_the_guests():
    assert counts(plan(rome(), hugepages=total("64G"), guests=[guest(memory="20G", count=2)])) == [32, 32]


def test_a_guest_gets_its_pages_and_a_service_the_rest():
    assert counts(plan(rome(), hugepages=total("64G"), services=DB, guests=[guest(memory="20G")])) == [20, 44]


def test_another_domain_keeps_the_pages_that_it_is_bound_to():
    facts = host_with(rome(), [domain("old", memory_gb=6, nodes="0", page_kb=1 << 20)])
    assert counts(plan(facts, hugepages=total("64G"), services=DB)) == [6, 58]


def test_pages_follow_dpdk():
    facts = rome(nps=4, devices=[{"kind": "nic", "node": 2}])
    found = counts(plan(facts, hugepages=[{"size": "2M", "total": "1G"}], workloads="dpdk"))
    assert found == [0, 0, 512, 0, 0, 0, 0, 0]


def test_pages_come_and_go_with_a_binding_from_any_play(host):
    before = host.tree()
    host.site(hugepages=total("8G"))
    host.role("workloads", services=DB)
    host.role("memory", hugepages=total("8G"))
    assert live(host) == [0, 8]
    host.site(hugepages=total("8G"), services=DB)
    assert not host.site(hugepages=total("8G"), services=DB).changed
    assert host.plan(hugepages=total("8G"))["moves"][0]["to"] == "4 on each of 2 nodes"
    host.site(hugepages=total("8G"))
    assert live(host) == [4, 4]
    host.revert()
    assert host.tree() == before


def test_pages_that_a_service_uses_on_its_old_node_stay_until_it_restarts(host):
    host.site(hugepages=total("8G"))
    use(host, 0, 3)
    settings = {"hugepages": total("8G"), "services": DB}
    assert any("keep 3G of 1G pages beyond the total" in note for note in host.plan(**settings)["notes"])
    host.site(**settings)
    assert live(host) == [3, 8]
    use(host, 0, 0)
    host.site(**settings)
    assert live(host) == [0, 8]


def test_a_new_guest_moves_only_the_pages_that_it_lacks_and_they_stay_when_it_goes(host):
    host.site(hugepages=total("20G"), guests=[guest("a", 4, "4G", near=0)])
    host.site(hugepages=total("20G"), guests=[guest("a", 4, "4G", near=0), guest("b", 4, "13G", near=1)])
    assert live(host) == [7, 13]
    host.site(hugepages=total("20G"), guests=[guest("a", 4, "4G", near=0)])
    assert live(host) == [7, 13]


def test_pages_that_a_program_uses_go_to_no_new_guest(host):
    pools = [{"size": "1G", "nodes": {0: 8}}]
    host.site(hugepages=pools)
    use(host, 0, 6)
    with pytest.raises(EpycError, match="that other programs use, are not free"):
        host.plan(hugepages=pools, guests=[guest(vcpus=2, memory="4G")])
