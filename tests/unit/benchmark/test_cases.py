# SPDX-License-Identifier: GPL-3.0-or-later
"""What is measured where, on layouts in memory and on sysroots."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import cpuset
from ansible_collections.ccx.epyc.plugins.module_utils.benchmark.drives import find_drive
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.cases import plan_agenda
from tests.support.layouts import layout, random_layout
from tests.support.site import plan, planner

# 32 L3s of 16 MiB.
ROME = layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256)


def cases(facts=ROME, drives=(), **settings):
    return {case["name"]: case for case in plan_agenda(planner(facts, **settings), drives).cases}


def test_the_triad_runs_unpinned_per_l3_and_per_core_on_arrays_far_above_the_l3():
    found = [cases()[f"triad, {name}"] for name in ("unpinned", "per L3", "per core")]
    assert [case["env"]["OMP_NUM_THREADS"] for case in found] == ["128", "32", "128"]
    assert [case["env"].get("OMP_PLACES", "").count("{") for case in found] == [0, 32, 128]
    assert {case["argv"][1] for case in found} == {str(3 * 4 * 512)}


def test_arrays_shrink_to_the_memory_limit_but_never_toward_the_l3():
    assert cases(benchmark_memory="3G")["triad, per L3"]["argv"][1] == "2048"
    agenda = plan_agenda(planner(ROME, benchmark_memory="1G", benchmark_tests="bandwidth"))
    assert not agenda.cases and "need 2G" in agenda.skipped["triad, per L3"]


def test_node_pairs_skip_missing_memory_and_thin_out_on_many_nodes():
    def pairs(**host):
        names = cases(layout(**host), benchmark_tests="nodes")
        return [(int(name.split()[2]), int(name.split()[-1])) for name in names]

    assert pairs(sockets=2) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert pairs(sockets=2, memoryless_nodes=[1]) == [(0, 0), (1, 0)]
    assert pairs(sockets=2, nps=4) == [(0, node) for node in range(8)] + [(node, node) for node in range(1, 8)]


@pytest.mark.parametrize("seed", range(20))
def test_every_case_stays_on_workload_cpus_and_latency_pairs_are_what_they_say(seed):
    facts = random_layout(seed)
    found, workload = cases(facts, reserved="auto"), cpuset.parse(plan(facts, reserved="auto")["workload_cpus"])
    assert all(cpuset.parse(case["cpus"]) <= workload for case in found.values())
    shared_levels = {"within a CCX": ["ccxs", "sockets"], "across CCXs": ["sockets"], "across sockets": []}
    for kind, levels in shared_levels.items():
        if case := found.get(f"latency, {kind}"):
            pair = set(map(int, case["argv"][1:3]))
            parts = ((level, part) for level in ("cores", "ccxs", "sockets") for part in facts[level])
            assert [level for level, part in parts if pair <= cpuset.parse(part["cpus"])] == levels


def test_fio_only_reads_from_the_drives_node_and_from_the_farthest():
    facts = layout(sockets=2, nps=2, smt=False)
    found = cases(facts, [{"name": "d", "path": "/dev/nvme3n1", "node": 1}], benchmark_tests="none")
    assert {name: case["cpus"] for name, case in found.items()} == {"fio d, near": "4-7", "fio d, far": "8-11"}
    safe = {"--readonly", "--rw=randread", "--allow_file_create=0", "--filename=/dev/nvme3n1"}
    assert all(safe <= set(case["argv"]) for case in found.values())


def test_drives_are_found_by_any_name_and_under_multipath(tmp_path):
    pci, subsystem = "sys/devices/pci0000:80/0000:81:00.0", "sys/devices/virtual/nvme-subsystem/nvme-subsys1"
    for folder in (f"{pci}/nvme/nvme0/nvme0n1", f"{subsystem}/nvme1n1", "sys/class/block", "dev/disk/by-id"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / pci / "nvme/nvme0/numa_node").write_text("3\n")
    links = {
        "sys/class/block/nvme0n1": f"/{pci}/nvme/nvme0/nvme0n1",
        "sys/class/block/nvme1n1": f"/{subsystem}/nvme1n1",
        f"{subsystem}/nvme0": f"/{pci}/nvme/nvme0",
        "dev/disk/by-id/x": "../../nvme0n1",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    host = Sysroot(str(tmp_path))
    for name in ("nvme0", "nvme0n1", "/dev/nvme0n1", "/dev/disk/by-id/x"):
        assert find_drive(host, name) == {"name": name, "path": "/dev/nvme0n1", "node": 3}
    assert find_drive(host, "nvme1n1")["node"] == 3
    for name in ("sdz", "/srv/nvme0n1"):
        with pytest.raises(EpycError, match="is not a block device"):
            find_drive(host, name)


@pytest.mark.parametrize(
    ("command", "message"),
    [({"pattern": "Gflops"}, "exactly one group"), ({"pattern": "(x"}, "not a regular"), ({"name": "../x"}, "a label")],
)
def test_bad_commands_are_refused(command, message):
    with pytest.raises(EpycError, match=message):
        cases(benchmark_commands=[{"name": "x", "command": "true", **command}])
