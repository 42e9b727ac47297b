import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout, random_layout
from tests.support.site import plan, with_state


def host(*node_gb, **description):
    facts = layout(**{"ccxs": 4, "nps": len(node_gb), **description})
    for node, gb in zip(facts["nodes"], node_gb, strict=False):
        node["memory_mb"] = gb * 1024
    return facts


def counts(facts, *pools, **values):
    return [pool["nodes"] for pool in plan(facts, hugepages=list(pools), **values)["hugepages"]]


@pytest.mark.parametrize(
    ("nodes", "pool", "expected"),
    [
        ((100, 100), {"total": "80%"}, {"0": 80, "1": 80}),
        ((50, 100), {"total": "50%"}, {"0": 25, "1": 50}),
        ((100, 100), {"total": "7G"}, {"0": 3, "1": 4}),
        ((100, 100), {"count": 8}, {"0": 4, "1": 4}),
        ((10, 100), {"total": "60G"}, {"0": 9, "1": 51}),
        ((100, 0, 100, 0), {"total": "60G"}, {"0": 30, "2": 30}),
        ((100, 100), {"nodes": {1: 5}}, {"1": 5}),
    ],
)
def test_division_over_nodes(nodes, pool, expected):
    assert counts(host(*nodes), {"size": "1G", **pool}) == [expected]


def test_nodes_without_workload_cpus_get_none():
    facts = host(64, 64, 64, 64, cpuless_nodes=1)
    assert counts(facts, {"size": "1G", "total": "30G"}, reserved={"ccxs": 1}) == [{"1": 10, "2": 10, "3": 10}]


def test_each_count_follows_its_size():
    pools = [{"size": "1G", "count": 32, "default": True}, {"size": "2M", "nodes": {0: 1024, 1: 0}}]
    line = " ".join(plan(host(64, 64), hugepages=pools)["kernel_args"])
    assert line == "default_hugepagesz=1G hugepagesz=1G hugepages=0:16,1:16 hugepagesz=2M hugepages=0:1024"


def test_kernels_without_the_per_node_syntax_get_a_plain_count():
    facts = host(64, 64, kernel="4.18.0-553.el8_10.x86_64")
    assert plan(facts, hugepages=[{"size": "1G", "count": 32}])["kernel_args"] == ["hugepagesz=1G", "hugepages=32"]


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ({"size": "1G", "total": "199G"}, r"the most that fits is 190G \(190 pages\)"),
        ({"size": "1G", "total": "100%"}, "the most that fits is 190G"),
        ({"size": "1G", "nodes": {0: 100}}, "node 0 too little memory; at most 97"),
        ({"size": "1G", "nodes": {0: 97, 1: 97}}, "host too little memory; at most 190"),
        ({"size": "1G", "nodes": {2: 1}}, "node 2 does not exist; the nodes with memory are 0, 1"),
        ({"size": "1G", "total": "512M"}, "less than one page"),
        ({"size": "4M", "count": 1}, "no pages of 4M; it has 2M and 1G"),
    ],
)
def test_refusals_say_what_fits(pool, message):
    with pytest.raises(EpycError, match=f"epyc_hugepages: .*{message}"):
        counts(host(100, 100), pool)


def test_pools_share_the_room():
    with pytest.raises(EpycError, match="the most that fits is 10G"):
        counts(host(100, 100), {"size": "2M", "total": "20G"}, {"size": "1G", "total": "180G"})


@pytest.mark.parametrize("seed", range(40))
def test_the_amount_that_a_refusal_names_fits_and_is_the_most(seed):
    facts = random_layout(seed)
    with pytest.raises(EpycError) as refusal:
        counts(facts, {"size": "2M", "total": "100%"})
    most = int(re.search(r"\((\d+) pages", str(refusal.value))[1])
    (nodes,) = counts(facts, {"size": "2M", "count": most})
    assert sum(nodes.values()) == most
    assert all(nodes.get(str(node["id"]), 0) * 2 < node["memory_mb"] for node in facts["nodes"] if node["memory_mb"])
    with pytest.raises(EpycError):
        counts(facts, {"size": "2M", "count": most + 1})


def test_pools_that_would_starve_ordinary_guests_are_refused_unless_forced():
    guests = [{"name": f"vm{n}", "memory_mb": 16384, "hugepage_kb": None, "pinned": False} for n in range(10)]
    facts = with_state(host(100, 100), work={"guests": guests})
    with pytest.raises(EpycError, match=r"would starve the 10 guests.* at most 30G fits"):
        counts(facts, {"size": "1G", "total": "80%"})
    assert counts(facts, {"size": "1G", "total": "30G"}) == [{"0": 15, "1": 15}]
    assert counts(facts, {"size": "1G", "total": "80%"}, force_hugepages=True) == [{"0": 80, "1": 80}]


@pytest.mark.parametrize("running", [0, 4])
def test_the_guests_of_a_drained_host_are_not_starved_either(running):
    memory = [{"kb": 16 << 20, "nodes": "", "page_kb": None}]
    defined = [
        {"name": f"vm{n}", "vcpus": 2, "cpus": "", "helper_cpus": "", "memory": memory, "lacks": []} for n in range(10)
    ]
    guests = [{"name": f"vm{n}", "memory_mb": 16384, "hugepage_kb": None, "pinned": False} for n in range(running)]
    facts = with_state(host(100, 100), work={"guests": guests}, virt={"defined": defined})
    with pytest.raises(EpycError, match=r"would starve the 10 guests.* at most 30G fits"):
        counts(facts, {"size": "1G", "total": "80%"})
    assert counts(facts, {"size": "1G", "total": "30G"}) == [{"0": 15, "1": 15}]


def test_nodes_with_gaps_in_their_ids_and_no_cpus(machine_facts):
    facts = machine_facts("other-power9-cpuless-nodes")
    assert [node["id"] for node in facts["nodes"] if node["cpus"]] == [0, 8]
    assert counts(facts, {"size": "2M", "count": 64}) == [{"0": 32, "8": 32}]


def test_a_pool_does_not_shrink_below_what_is_in_use_on_its_node():
    facts = host(100, 100)
    facts["nodes"][1]["hugepages"] = [{"size_kb": 1048576, "total": 40, "free": 10}]
    with pytest.raises(EpycError, match="30 pages of 1G are in use on node 1, so that pool cannot shrink to 20"):
        counts(facts, {"size": "1G", "total": "40G"})


def beside_2m_pages(gb_per_node, **state):
    facts = host(100, 100)
    for node in facts["nodes"]:
        node["hugepages"] = [
            {"size_kb": 2048, "total": gb_per_node * 512, "free": gb_per_node * 512},
            {"size_kb": 1048576, "total": 0, "free": 0},
        ]
    return with_state(facts, **state)


def test_other_peoples_pools_take_from_the_room():
    with pytest.raises(EpycError, match=r"the most that fits is 110G .*2M: 20480 on each of 2 nodes"):
        counts(beside_2m_pages(40), {"size": "1G", "total": "80%"})
    with pytest.raises(EpycError, match="at most 57 fit there"):
        counts(beside_2m_pages(40), {"size": "1G", "nodes": {0: 58}})
    assert counts(beside_2m_pages(40), {"size": "1G", "total": "110G"}) == [{"0": 55, "1": 55}]


@pytest.mark.parametrize("values", [{"kernel_args_absent": "hugepagesz hugepages"}, {"force_hugepages": True}])
def test_pools_that_will_be_gone_take_no_room(values):
    assert counts(beside_2m_pages(40), {"size": "1G", "total": "80%"}, **values) == [{"0": 80, "1": 80}]


@pytest.mark.parametrize("stale", [False, True])
def test_our_own_pool_of_another_size_gives_way(stale):
    memo = {"request": "", "memory_kb": {}, "pools": [{"size_kb": 2048, "nodes": {"0": 20480, "1": 20480}}]}
    applied = {"memory": {"hugepages": {"memo": memo, "per_layout": True, "stale": stale}}}
    assert counts(beside_2m_pages(40, applied=applied), {"size": "1G", "total": "80%"}) == [{"0": 80, "1": 80}]


def test_other_peoples_pools_do_not_excuse_starving_the_guests():
    guests = [{"name": "vm", "memory_mb": 100 << 10, "hugepage_kb": None, "pinned": False}]
    with pytest.raises(EpycError, match=r"would starve .* at most 10G fits"):
        counts(beside_2m_pages(40, work={"guests": guests}), {"size": "1G", "total": "60G"})


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("hugepagesz=1G hugepages=199", "the most that fits is 190G"),
        ("default_hugepagesz=1G hugepages=1024", "the most that fits is 190G"),
        ("hugepages=102400", "the most that fits is 190G"),
        ("hugepagesz=1G hugepages=0:100", "node 0 too little memory; at most 97"),
    ],
)
def test_pools_written_as_kernel_arguments_must_fit_too(args, message):
    with pytest.raises(EpycError, match=f"epyc_kernel_args: .*{message}"):
        plan(host(100, 100), kernel_args=args)


def test_pools_written_as_kernel_arguments_stay_as_written():
    args = ["hugepagesz=1G", "hugepages=190"]
    assert plan(host(100, 100), kernel_args=args)["kernel_args"] == args
