# SPDX-License-Identifier: GPL-3.0-or-later
"""Real programs land where planned, on a host whose logins and services are confined.

The guest's cores, each with an L3, are CPUs 0-1 and 2-3 on node 0, and 4-5 and 6-7 on node 1, which has the drive.
"""

import json
import re

import pytest

from tools.testhosts.machine import SMT
from tools.testhosts.play import play

SETTINGS = {
    "epyc_reserved": "auto",
    "epyc_confine": "slices",
    # Not DPDK, whose NICs would hold the few cores that the services are to have.
    "epyc_workloads": "openmp openmpi slurm kubelet fio compiler launcher",
    "epyc_openmpi": {"first_rank_near": "fast0"},
    "epyc_slurm": {"l3_as_socket": True},
    "epyc_services": [
        {"name": "worker@", "instances": 2, "memory": "bind", "restart": True},
        {"name": "store", "device": "nvme0n1"},
    ],
}
AFFINITY = "$(grep Cpus_allowed_list /proc/self/status | cut -f2)"
BENCHMARK = {
    **SETTINGS,
    "epyc_benchmark_repeats": 1,
    "epyc_benchmark_sample_ms": 200,
    "epyc_benchmark_memory": "250M",
    "epyc_benchmark_drives": "nvme0",
    "epyc_benchmark_commands": [
        {
            "name": "cpus",
            "command": 'setsid sleep 4321 & touch litter && [ "$(id -un)" = tester ] && '
            'echo "count $(OMP_NUM_THREADS= nproc)"',
            "pattern": r"count (\d+)",
            "placements": ["l3"],
            "user": "tester",
        },
        {
            "name": "mpi",
            "command": f"mpirun $EPYC_MPI_OPTIONS sh -c 'echo rank $OMPI_COMM_WORLD_RANK on {AFFINITY}'",
            "pattern": r"rank 0 on (\d+)-7",
            "placements": ["node"],
            "mpi": True,
            "user": "tester",
        },
    ],
}
SERVICE = "[Service]\nExecStart=/bin/sleep infinity\n"


@pytest.fixture(scope="module")
def untuned(boot):
    guest = boot("workloads", SMT)
    guest.write("/etc/systemd/system/worker@.service", SERVICE)
    guest.write("/etc/systemd/system/store.service", SERVICE)
    # Beside a slurmd that could start, confining the slices is refused.
    guest.run("systemctl mask slurmd && systemctl start worker@1 worker@2 store")
    return guest


@pytest.fixture(scope="module")
def site(untuned):
    return play(untuned, "ccx.epyc.site", SETTINGS)


@pytest.fixture
def guest(untuned, site):
    return untuned


def placement(guest, unit):
    """A service's CPUs and memory policy, as the kernel has them."""
    pid = f"$(systemctl show --value -p MainPID {unit})"
    return guest.run(
        f"p={pid}; grep Cpus_allowed_list /proc/$p/status | cut -f2; head -1 /proc/$p/numa_maps | cut -d' ' -f2"
    ).split()


def stored(guest, label):
    return json.loads((guest.directory / f"epyc-report/guest/benchmark/{label}.json").read_text())["series"]


def test_the_benchmark_measures_an_untuned_host(untuned):
    play(untuned, "ccx.epyc.benchmark", BENCHMARK)
    series = stored(untuned, "before")
    assert {"triad, per L3", "triad, node 0 on memory 1", "latency, across sockets", "wake-up, worst"} <= series.keys()
    assert (series["fio nvme0, near"]["setup"], series["fio nvme0, far"]["setup"]) == ("CPUs 6-7", "CPUs 2-3")
    assert all(one["samples"][0] > 0 for one in series.values())


def test_services_leave_the_confinement_and_are_restarted_only_on_request(guest, site):
    assert guest.run(f"echo {AFFINITY}") == "0-1"
    assert placement(guest, "worker@1") == ["2-3", "bind:0"]
    assert placement(guest, "worker@2") == ["4-7", "bind:1"]
    assert "systemctl restart store.service" in " ".join(site.output.split())
    assert placement(guest, "store")[1] == "default"
    guest.run("systemctl restart store")
    assert placement(guest, "store") == ["4-7", "prefer:1"]


def test_libgomp_puts_a_thread_on_each_l3(guest):
    guest.write("/root/team.c", "#include <omp.h>\nint main(void) {\n#pragma omp parallel\nomp_get_wtime();\n}\n")
    shown = guest.run(
        "cd /root && gcc -fopenmp team.c -o team && set -a && . /etc/epyc/openmp.env && "
        "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT='%n on %A' epyc-run ./team 2>&1"
    )
    assert sorted(shown.splitlines()) == ["0 on 2-3", "1 on 4-5", "2 on 6-7"]


@pytest.mark.parametrize(
    ("command", "expected", "first_binding"),
    [
        ("env HWLOC_ALLOW=all mpirun $EPYC_MPI_PER_CORE", ["4-5", "6-7", "2-3"], "[../..][BB/..]"),
        ("env HWLOC_ALLOW=all mpirun $EPYC_MPI_PER_NODE", ["4-7", "2-3"], "[../..][BB/BB]"),
        ("mpirun $EPYC_MPI_MAP_L3", ["2-3", "4-5", "6-7"], "[BB][../..]"),
    ],
)
def test_mpirun_binds_ranks_as_planned(guest, command, expected, first_binding):
    shown = guest.run(
        f". /etc/epyc/openmpi4.env; cd /; epyc-run --user tester {command} --report-bindings "
        f"sh -c 'echo rank $OMPI_COMM_WORLD_RANK on {AFFINITY}' 2>&1"
    )
    assert [cpus for _, cpus in sorted(re.findall(r"^rank (\d) on (\S+)", shown, re.MULTILINE))] == expected, shown
    assert re.search(rf"MCW rank 0 bound to .*: {re.escape(first_binding)}", shown), shown


def test_fio_reads_the_drive_from_its_node(guest):
    shown = guest.run(
        "sed 's/^runtime=.*/runtime=4/' /etc/epyc/drives.fio >/root/short.fio; "
        "epyc-run fio --readonly --output-format=json --output=/root/fio.json /root/short.fio & "
        "while [ -e /proc/$! ] && ! grep -q zombie /proc/$!/status; do for p in $(pgrep -x fio); do "
        "echo $(grep Cpus_allowed_list /proc/$p/status | cut -f2) $(head -1 /proc/$p/numa_maps | cut -d' ' -f2); "
        "done; sleep 0.5; done 2>/dev/null; wait $!"
    )
    # Node 1's first core goes to the NIC, whose address is lower.
    assert "6 prefer:1" in shown.splitlines()
    assert json.loads(guest.run("cat /root/fio.json"))["jobs"][0]["read"]["total_ios"] > 0


def test_the_benchmark_leaves_the_confinement_compares_and_leaves_nothing(guest):
    output = play(guest, "ccx.epyc.benchmark", BENCHMARK).output
    assert re.search(r"triad, per L3 +GB/s +[0-9.]+ \(1\) +[0-9.]+ \(1\) +[+-][0-9.]+% +too few", output)
    for label in ("before", "after"):
        series = stored(guest, label)
        assert (series["cpus, per L3"]["samples"], series["mpi, per node"]["samples"]) == ([6], [4])
    left = "pgrep -f 'sleep 432[1]'; systemctl list-units --all --no-legend 'epyc-bench*'; "
    assert guest.run(left + "find /tmp /var/tmp /home /root -name 'epyc_bench*' -o -name litter") == ""


def test_verify_passes_and_a_changed_layout_lifts_the_bindings(guest):
    assert play(guest, "ccx.epyc.site", SETTINGS, "--tags", "workloads").changed == 0
    play(guest, "ccx.epyc.verify", SETTINGS)
    guest.run("chcpu -d 4-7 && systemctl start epyc-workloads epyc-reserved-cores && systemctl restart worker@2")
    assert placement(guest, "worker@2") == ["0-3", "default"]
    guest.run("chcpu -e 4-7")


def test_slurmd_accepts_the_node_line_and_reserves_our_cpus(guest):
    """Late, because a slurmstepd outlives it, beside which `site` refuses to confine the slices."""
    guest.write("/etc/slurm/cgroup.conf", "ConstrainCores=yes\nConstrainRAMSpace=yes\n")
    guest.write(
        "/etc/slurm/slurm.conf",
        "ClusterName=test\nSlurmctldHost=localhost\nSlurmdLogFile=/root/slurmd.log\nSlurmdSpoolDir=/var/lib/slurm/slurmd\n"
        "ProctrackType=proctrack/cgroup\nTaskPlugin=task/cgroup\nSelectType=select/cons_tres\n"
        "SelectTypeParameters=CR_Core_Memory\nInclude /etc/epyc/slurm.conf\n",
    )
    log = guest.run(
        "systemctl start munge; systemd-run --quiet --unit=slurm-test -p Slice=-.slice -p Delegate=yes slurmd -D; "
        "for i in $(seq 60); do grep -qs -e CPUs= -e fatal /root/slurmd.log && break; sleep 1; done; "
        "cat /root/slurmd.log; systemctl kill -s KILL slurm-test slurmstepd.scope; systemctl stop munge"
    )
    assert re.search(r"Reserved machine CPU IDs: 0-1$", log, re.MULTILINE), log
    assert re.search(r"CPUs=8 Boards=1 Sockets=4 Cores=1 Threads=2 .*CPUSpecList=0-1 ", log), log
    assert "differs from hardware" not in log


def test_revert_frees_the_services(guest):
    play(guest, "ccx.epyc.revert")
    guest.run("systemctl restart worker@2")
    assert placement(guest, "worker@2") == ["0-7", "default"]
    assert guest.run("find /etc /run/systemd/system -name '*epyc*'") == ""
