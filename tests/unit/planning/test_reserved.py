import copy

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout, random_layout
from tests.support.site import Site, plan, with_state

ROME = layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256)


def test_virtualization_on_the_real_rome(machine_facts):
    planned = plan(machine_facts("rome-2x7742"), profile="virtualization", hugepages=[{"size": "1G", "total": "200G"}])
    assert planned["reserved_cpus"] == "0-3,64-67,128-131,192-195"
    assert planned["workload_cpus"] == "4-63,68-127,132-191,196-255"
    assert planned["hugepages"] == [{"size_kb": 1048576, "nodes": {"0": 100, "1": 100}}]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ({"sockets": 2, "ccxs": 16, "cores_per_ccx": 4}, "0-3,64-67"),
        ({"ccxs": 8, "cores_per_ccx": 8}, "0-7"),  # exactly an eighth
        ({"ccxs": 4, "cores_per_ccx": 6}, "0-1"),
        ({"ccxs": 6, "cores_per_ccx": 8}, "0-2"),  # one in sixteen
        ({"ccxs": 5, "cores_per_ccx": 7}, "0-2"),  # rounded up
        ({"ccxs": 16, "cores_per_ccx": 1}, "0-1"),  # at least two
        ({"sockets": 2, "ccxs": 2, "cores_per_ccx": 2}, "0-1"),  # a quarter at most, the lowest
        ({"ccxs": 1, "cores_per_ccx": 2}, "0"),
        ({"ccxs": 1, "cores_per_ccx": 1}, ""),
    ],
)
def test_auto(description, expected):
    assert plan(layout(smt=False, **description), reserved="auto")["reserved_cpus"] == expected


def test_auto_on_a_guest_with_invented_sockets(machine_facts):
    assert plan(machine_facts("vm-flat-30-sockets"), reserved="auto")["reserved_cpus"] == "0-6"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"per": "socket", "ccxs": 2}, "0-7,64-71,128-135,192-199"),
        ({"per": "node", "cores": 1}, "0,64,128,192"),
        ({"cpus": "0-3, 128-131"}, "0-3,128-131"),
        ({"cpus": "0-3 128-131"}, "0-3,128-131"),
        ({"cpus": [0, 1, "2-3", "128-131"]}, "0-3,128-131"),
        ({"cpus": "0,127-128,255-N"}, "0,127-128,255"),
        ("0-3,128-131", "0-3,128-131"),
    ],
)
def test_rules(rule, expected):
    assert plan(ROME, reserved=rule)["reserved_cpus"] == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"cpus": "0-3"}, "sibling threads 128-131; 0-3,128-131 would do"),
        ({"cpus": "0,128,300"}, "CPUs 300 are not among this host's online CPUs 0-255; 0,128 would do"),
        ({"cpus": "0-N"}, "0-255 is every CPU.*0-3,64-67,128-131,192-195 would do"),
        ({"cpus": "4,132"}, "lacks CPU 0.*0,4,128,132 would do"),
        ({"per": "socket", "ccxs": 17}, "socket 0 has 16 ccxs"),
        ({"per": "node", "cores": 64}, "every CPU"),
    ],
)
def test_impossible_sets_are_refused_with_one_that_would_do(rule, message):
    with pytest.raises(EpycError, match=f"epyc_reserved: .*{message}"):
        plan(ROME, reserved=rule)


@pytest.mark.parametrize("rule", ["auto", {"cpus": "0-3,64-67,128-131,192-195"}])
def test_nosmt_is_planned_for_the_layout_after_boot(rule):
    after = {
        **layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256, smt=False),
        "offline_cpus": "128-255",
    }
    plans = [plan(facts, profile="latency", reserved=rule, kernel_args=["nosmt"]) for facts in (ROME, after)]
    assert plans[0] == plans[1]
    assert "nohz_full=4-63,68-127" in plans[0]["kernel_args"]


@pytest.mark.parametrize(("vulnerable", "workload"), [(True, "4-63,68-127"), (False, "4-63,68-127,132-191,196-255")])
def test_auto_nosmt_takes_siblings_away_only_on_a_vulnerable_cpu(vulnerable, workload):
    facts = with_state(ROME, system={"smt_vulnerable": vulnerable})
    assert plan(facts, reserved="auto", mitigations="auto,nosmt")["workload_cpus"] == workload
    assert plan(facts, reserved="auto", kernel_args="mitigations=auto,nosmt")["workload_cpus"] == workload


@pytest.mark.parametrize(
    ("values", "reserved"),
    [
        ({"prune": False}, "0-1"),
        ({"prune": False, "kernel_args": "quiet"}, "0-1"),
        ({"kernel_args": "unmanaged"}, "0-1"),
        ({}, "0-1,8-9"),
        ({"prune": False, "kernel_args": "absent"}, "0-1,8-9"),
        ({"prune": False, "kernel_args_absent": "nosmt"}, "0-1,8-9"),
    ],
)
def test_nosmt_from_an_earlier_play_counts_while_it_stays(simulated, values, reserved):
    site = Site(simulated())
    site.role("kernel_cmdline", kernel_args="nosmt")
    assert site.plan(reserved="auto", **values)["reserved_cpus"] == reserved


@pytest.mark.parametrize("seed", range(150))
def test_reserved_and_workload_partition_the_cpus_by_whole_cores(seed):
    facts = random_layout(seed)
    cores = [parse(core["cpus"]) for core in facts["cores"]]
    spare_core = all(len(parse(node["cpus"])) > len(cores[0]) for node in facts["nodes"] if node["cpus"])
    for rule in ["auto", "none", *([{"per": "node", "cores": 1}] if spare_core else [])]:
        planned = plan(facts, reserved=rule)
        reserved, workload = parse(planned["reserved_cpus"]), parse(planned["workload_cpus"])
        assert reserved | workload == parse(facts["cpus"])
        assert workload
        assert all((core <= reserved) != (core <= workload) for core in cores)
        assert (0 in reserved) == (rule != "none" and len(cores) > 1)
        assert rule != "auto" or len(reserved) <= max(len(cores) // 4, 1) * len(cores[0])


@pytest.mark.parametrize("seed", range(60))
def test_the_plan_is_the_same_when_memory_moves_a_little(seed):
    facts = random_layout(seed, memory_gb=512)
    values = {"profile": "latency", "hugepages": [{"size": "1G", "total": "201G"}, {"size": "2M", "count": 1001}]}
    moved = copy.deepcopy(facts)
    for node in moved["nodes"]:
        node["memory_mb"] = int(node["memory_mb"] * (1.005 if (node["id"] + seed) % 2 else 0.995))
    assert plan(moved, **values) == plan(facts, **values)


@pytest.mark.parametrize("typed", ["0,7-8,15", "0, 7-8, N", "0 7-8 15-N", [0, 7, "8", "15-N"]])
def test_tools_get_a_set_written_out_in_full_however_it_is_typed(simulated, typed):
    site = Site(simulated())
    site.site(reserved={"cpus": typed}, confine="slices")
    assert site.read("/etc/systemd/system/system.slice.d/60-epyc.conf").endswith("\nAllowedCPUs=0,7-8,15")
    assert "irqaffinity=0,7-8,15" in site.read("/etc/default/grub.d/zz-epyc.cfg")
