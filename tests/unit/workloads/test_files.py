# SPDX-License-Identifier: GPL-3.0-or-later
"""The files for other software, from layouts in memory."""

import copy
import re
import shutil
import subprocess

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils import cpuset
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from ansible_collections.ccx.epyc.plugins.module_utils.state.software import read_software
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import report_files
from tests.support.layouts import layout, random_layout
from tests.support.site import plan, planner, with_state

ROME = layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256)


def files(facts=ROME, software=None, **settings):
    return report_files(planner(with_state(facts, software=software or {}), **settings))


def sourced(text):
    """The variables as a shell reads them."""
    shown = subprocess.run(["sh", "-aec", f"{text}\nenv"], env={}, capture_output=True, text=True, check=True).stdout
    return dict(line.split("=", 1) for line in shown.splitlines())


def node_line(text):
    return dict(word.split("=") for word in text.splitlines()[-1].split())


def omp_places(text):
    def cpus(interval):
        start, _, length = interval.partition(":")
        return range(int(start), int(start) + int(length or 1))

    return [{cpu for part in place.split(",") for cpu in cpus(part)} for place in re.findall(r"\{(.*?)\}", text)]


def fio_cpus(text):
    return [cpuset.parse(listed) for listed in re.findall(r"^cpus_allowed=(.*)", text, re.MULTILINE)]


def test_openmp_has_the_published_places_for_rome():
    made = files()
    published = ",".join(f"{{{cpu}:4,{cpu + 128}:4}}" for cpu in range(0, 128, 4))
    for name, threads in (("openmp.env", "32"), ("openmp-bandwidth.env", "32"), ("openmp-compute.env", "128")):
        found = sourced(made[name])
        assert (found["OMP_PLACES"], found["OMP_PROC_BIND"], found["OMP_NUM_THREADS"]) == (published, "spread", threads)
    assert files(openmp={"preset": "Compute"})["openmp.env"] == made["openmp-compute.env"]


def test_the_compute_preset_does_not_crowd_a_partly_reserved_l3():
    found = sourced(files(layout(ccxs=2), reserved={"cores": 1})["openmp-compute.env"])
    assert (found["OMP_PLACES"], found["OMP_NUM_THREADS"]) == ("{1,5},{2,6},{3,7}", "3")


@pytest.mark.parametrize("seed", range(30))
def test_no_file_uses_a_reserved_cpu_or_gives_a_core_to_two_devices(seed):
    facts = random_layout(seed)
    made, workload = files(facts, reserved="auto"), cpuset.parse(plan(facts, reserved="auto")["workload_cpus"])
    for name in ("openmp-bandwidth.env", "openmp-compute.env"):
        assert sorted(cpu for place in omp_places(made[name]) for cpu in place) == sorted(workload)
    nic = cpuset.parse(re.findall(r"-l (\S+)", made["dpdk.env"]) + re.findall(r"@(\d+)", made["dpdk.env"]))
    drive = frozenset().union(*fio_cpus(made["drives.fio"]))
    assert nic and nic | drive <= workload
    assert not any(cpuset.parse(core["cpus"]) & nic and cpuset.parse(core["cpus"]) & drive for core in facts["cores"])


def test_slurm_gets_the_reference_reservation_in_its_own_numbering():
    line = node_line(files(software={"hostname": "n07"}, reserved="auto")["slurm.conf"])
    memory, kept = int(line.pop("RealMemory")), int(line.pop("MemSpecLimit"))
    shape = {"NodeName": "n07", "CPUs": "256", "Sockets": "2", "CoresPerSocket": "64", "ThreadsPerCore": "2"}
    assert line == {**shape, "CpuSpecList": "0-7,128-135"}
    total = sum(node["memory_mb"] for node in ROME["nodes"])
    assert 0.98 * total < memory < 0.995 * total
    assert kept == pytest.approx(0.05 * total, abs=2)


def test_slurm_options_and_huge_pages_reach_the_node_line():
    asked = {"name": "c1", "l3_as_socket": "yes", "reserved_memory": "8 GiB"}
    text = files(slurm=asked, hugepages=[{"size": "1G", "total": "100G"}])["slurm.conf"]
    line, plain = node_line(text), node_line(files()["slurm.conf"])
    assert "\nSlurmdParameters=l3cache_as_socket\n" in text
    assert [line[key] for key in ("NodeName", "Sockets", "CoresPerSocket", "MemSpecLimit")] == ["c1", "32", "4", "8192"]
    assert int(plain["RealMemory"]) - int(line["RealMemory"]) == 102400
    assert "CpuSpecList" not in line


def test_unequal_l3s_cannot_be_sockets(machine_facts):
    with pytest.raises(EpycError, match="l3_as_socket needs equal L3s"):
        plan(machine_facts("vm-genoax-azure"), slurm={"l3_as_socket": True})


@pytest.mark.parametrize("name", ["other-xeon-offline-cpus", "other-power9-cpuless-nodes", "naples-2x7451"])
def test_odd_machines_get_every_file(machine_facts, name):
    made = files(machine_facts(name), reserved="auto")
    assert made.keys() == files().keys()
    assert not any("None" in text for name, text in made.items() if name != "bin/epyc-launch")
    assert ("NodeName" in made["slurm.conf"]) == ("offline" not in name)


def test_files_are_for_the_layout_after_nosmt():
    made = files(reserved="auto", kernel_args=["nosmt"])
    assert node_line(made["slurm.conf"])["CpuSpecList"] == "0-3,64-67"
    assert omp_places(made["openmp.env"])[0] == {4, 5, 6, 7}


@pytest.mark.parametrize("near", ["infiniband", "0000:01:00.0", "01:00.0"])
def test_rank_0_goes_to_the_adapter(near):
    facts = layout(sockets=2, ccxs=2, nps=2, devices=[{"kind": "infiniband", "node": 2}])
    facts["devices"][0]["address"] = "0000:01:00.0"
    made = files(facts, openmpi={"first_rank_near": near})
    assert re.findall(r"rank (\d)=localhost slot=(\S+)", made["rankfile.l3"]) == list(
        zip("0123", ["4-5", "6-7", "0-1", "2-3"], strict=True)
    )


def test_a_host_without_infiniband_keeps_its_order_and_says_so():
    assert "rank 0=localhost slot=0\n" in files(openmpi={"first_rank_near": "infiniband"})["rankfile.core"]
    assert any("infiniband" in note for note in plan(ROME, openmpi={"first_rank_near": "infiniband"})["notes"])


def test_each_open_mpi_gets_its_own_rankfile_option():
    made = files(reserved="auto")
    assert sourced(made["openmpi4.env"])["EPYC_MPI_PER_L3"] == "-np 30 --rankfile /etc/epyc/rankfile.l3"
    assert sourced(made["openmpi5.env"])["EPYC_MPI_PER_NODE"] == "-np 2 --map-by rankfile:file=/etc/epyc/rankfile.node"


def test_no_rankfile_has_the_dash_that_open_mpi_5_rejects():
    paths = re.findall(r"file=([^']+)'", files()["openmpi5.env"])
    assert len(paths) == 3 and not any("-" in path for path in paths)


L3, STRICT = "prefer-align-cpus-by-uncorecache", "strict-cpu-reservation"


@pytest.mark.parametrize(
    ("version", "options", "gated"),
    [
        (None, [], False),
        ([1, 31], [], False),
        ([1, 32], [L3], True),
        ([1, 33], [L3, STRICT], True),
        ([1, 34], [L3, STRICT], False),
    ],
)
def test_kubelet_gets_only_the_options_that_it_has(version, options, gated):
    config = yaml.safe_load(files(software={"kubelet": version}, profile="kubernetes")["kubelet.yaml"])
    assert (config["cpuManagerPolicy"], config["reservedSystemCPUs"]) == ("static", "0-3,64-67,128-131,192-195")
    assert config.get("cpuManagerPolicyOptions", {}) == dict.fromkeys(options, "true")
    assert config.get("featureGates") == ({"CPUManagerPolicyAlphaOptions": True} if gated else None)


@pytest.mark.parametrize("version", ["1.34", 1.34, "v1.34.3", "1.34.1+rke2r1", " V1.34 "])
def test_kubelet_versions_as_people_write_them(version):
    assert "Written for kubelet 1.34." in files(kubelet={"version": version})["kubelet.yaml"]


def test_kubelet_reserved_memory_adds_up_on_nodes_that_have_some():
    facts = layout(nps=4, memoryless_nodes=[1])
    config = yaml.safe_load(files(facts, kubelet={"reserved_memory": "1000M"})["kubelet.yaml"])
    shares = {entry["numaNode"]: entry["limits"]["memory"] for entry in config["reservedMemory"]}
    assert shares == {0: "367Mi", 2: "367Mi", 3: "366Mi"}
    parts = config["systemReserved"]["memory"], config["kubeReserved"]["memory"]
    assert (*parts, config["evictionHard"]["memory.available"]) == ("1000Mi", "0Mi", "100Mi")
    assert config["reservedSystemCPUs"] == "0,8"


def test_kubelet_gets_no_topology_policy_past_eight_nodes_unless_asked():
    facts = layout(ccxs=12, l3_as_numa=True)
    config = yaml.safe_load(files(facts)["kubelet.yaml"])
    assert config["topologyManagerPolicy"] == "none" and "memoryManagerPolicy" not in config
    config = yaml.safe_load(files(facts, kubelet={"topology_policy": "restricted", "version": "1.31"})["kubelet.yaml"])
    assert config["topologyManagerPolicyOptions"] == {"max-allowable-numa-nodes": "12"}


def test_each_drive_gets_an_l3_of_its_own_node():
    facts = layout(sockets=2, ccxs=4, cores_per_ccx=4, devices=[{"kind": "nvme", "node": 1, "count": 3}])
    text = files(facts, reserved={"ccxs": 1})["drives.fio"]
    assert list(map(cpuset.to_list, fio_cpus(text))) == ["20-23", "24-27", "28-31"]
    assert text.count("numa_mem_policy=prefer:1\n") == 3


def test_a_crowded_node_spills_over_and_devices_past_the_cores_are_named():
    facts = layout(sockets=2, ccxs=1, devices=[{"kind": "nvme", "node": 1, "count": 5}])
    text = files(facts)["drives.fio"]
    assert fio_cpus(text) == [{2}, {3}, {0}, {1}]
    assert f"No core is left for {facts['devices'][4]['address']}" in text


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
def test_fio_parses_the_job_file(tmp_path):
    # fio checks CPU numbers against this machine, so the drive gets CPU 0 alone.
    (tmp_path / "job").write_text(files(layout(), device_cores={"devices": "nvme0", "cores": 1})["drives.fio"])
    done = subprocess.run(["fio", "--readonly", "--parse-only", tmp_path / "job"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_dpdk_maps_cpus_past_its_highest_lcore_id():
    nics = [{"kind": "nic", "node": 0}, {"kind": "nic", "node": 1}]
    facts = layout(generation="turin_dense", sockets=2, ccxs=8, cores_per_ccx=16, devices=nics)
    found = sourced(files(facts, device_cores={"cores": 2})["dpdk.env"])
    first, second = (value for name, value in sorted(found.items()) if name.startswith("EPYC_DPDK"))
    assert " -l 0-1 --socket-mem 1024 " in first
    assert " --lcores 0@128,1@129 --socket-mem 0,1024 " in second


@pytest.mark.parametrize(
    ("generation", "software", "march"),
    [
        ("genoa", {"gcc": [12, 2]}, "znver3"),
        ("genoa", {"gcc": [12, 3]}, "znver4"),
        ("turin", {"gcc": [13, 2]}, "znver4"),
        ("rome", {"gcc": [14, 1]}, "znver2"),
        ("rome", {"gcc": [4, 8]}, "native"),
        ("genoa", {"gcc": [11, 4], "gcc_marches": ["znver1", "znver2", "znver3", "znver4"]}, "znver4"),
        ("turin", {}, "znver5"),
    ],
)
def test_march_is_the_best_that_gcc_accepts(generation, software, march):
    assert sourced(files(layout(generation=generation), software)["compiler.env"])["CFLAGS"] == f"-O2 -march={march}"


@pytest.mark.skipif(not shutil.which("gcc") or "x86_64" not in Host().query(["uname", "-m"]).out, reason="no x86 gcc")
def test_the_installed_gcc_accepts_its_march_and_no_better_one():
    def accepts(march):
        return not subprocess.run(["gcc", f"-march={march}", "-E", "-xc", "/dev/null"], capture_output=True).returncode

    march = sourced(files(layout(generation="turin"), read_software(Host()))["compiler.env"])["EPYC_MARCH"]
    assert march == next(f"znver{zen}" for zen in (5, 4, 3, 2, 1) if accepts(f"znver{zen}"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workloads": ["slrum"]}, "did you mean slurm"),
        ({"slurm": {"name": "a b=c"}}, "a node's name"),
        ({"slurm": {"reserved_memory": "1T"}}, "must be less than 2"),
        ({"kubelet": {"version": 1.30}}, 'in quotes, as "1.30"'),
        ({"kubelet": {"version": "1.31", "l3_alignment": True}}, "needs kubelet 1.32 or later; this host's is 1.31"),
        ({"kubelet": {"strict_reservation": True}}, "give its version"),
        ({"openmpi": {"first_rank_near": "ib9"}}, "no device ib9; it has eth0, nvme0"),
        ({"device_cores": {"cores": 65}}, "ask for 64"),
        ({"services": [{"name": f"{name}@", "instances": 600} for name in "ab"]}, "1200 instances are past the limit"),
    ],
)
def test_bad_settings_are_refused_in_the_plan(settings, message):
    with pytest.raises(EpycError, match=message):
        plan(copy.deepcopy(ROME), **settings)


def test_true_installs_every_consumers_files():
    assert plan(copy.deepcopy(ROME), workloads=True) == plan(copy.deepcopy(ROME), workloads="all")


@pytest.mark.parametrize(
    ("pages", "asked", "nodes"),
    [({0: 60, 1: 60}, "12G", [0, 1]), ({0: 120}, "12G", [1]), ({0: 100, 1: 60}, "85G", [0, 1])],
)
def test_kubelet_reserves_memory_only_where_huge_pages_leave_it(pages, asked, nodes):
    settings = {"hugepages": [{"size": "1G", "nodes": pages}], "kubelet": {"reserved_memory": asked}}
    config = yaml.safe_load(report_files(planner(copy.deepcopy(ROME), **settings))["kubelet.yaml"])
    reserved = {one["numaNode"]: int(one["limits"]["memory"].removesuffix("Mi")) for one in config["reservedMemory"]}
    assert list(reserved) == nodes
    assert sum(reserved.values()) == int(asked[:-1]) * 1024 + 100
    assert all(mb + 1024 * pages.get(node, 0) < ROME["nodes"][node]["memory_mb"] for node, mb in reserved.items())
