# SPDX-License-Identifier: GPL-3.0-or-later
"""epyc-launch's choices, with the kernel's calls recorded; and the installed program, as a process of its own."""

import functools
import json
import os
import subprocess
import sys

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import launcher
from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse, to_list
from ansible_collections.ccx.epyc.plugins.plugin_utils.workloads.launcher import fragments
from tests.support.domains import define
from tests.support.guests import domain_xml
from tests.support.site import planner

FIRST, SECOND = "0000:23:00.0", "0000:43:00.0"


@pytest.fixture
def launch(host, monkeypatch):
    @functools.cache
    def table():
        return json.loads(fragments(planner(host.facts(), profile="gpu"))["bin/epyc-launch"].values["table"][1:-1])

    def run(per="gpu", rank=0, cgroup="0-31", bound_to="", files="128,129", **env):
        planned = table()
        bound = {"cpus": parse(bound_to or cgroup), "node": None}
        monkeypatch.setattr(os, "access", lambda path, _: path[-3:] in files)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: bound["cpus"])
        monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: bound.update(cpus=parse(cgroup) & set(cpus)))
        monkeypatch.setattr(launcher, "_prefer", lambda node: bound.update(node=node))
        monkeypatch.setattr(launcher, "_read", lambda path: host.read(path) if (host.root / path[1:]).exists() else "")
        launcher.place_rank(planned, per, rank, env)
        return to_list(bound["cpus"]), bound["node"], env

    return run


def test_a_rank_gets_its_gpu_nic_cores_and_node(launch):
    cpus, node, env = launch(rank=1)
    assert (cpus, node, env["EPYC_GPU"], env["ROCR_VISIBLE_DEVICES"]) == ("8-11,24-27", 2, SECOND, "1")
    assert (env["UCX_NET_DEVICES"], env["NCCL_IB_HCA"], env["OMP_NUM_THREADS"]) == ("mlx5_1:1", "=mlx5_1:1", "4")
    assert launch(rank=2)[2]["EPYC_GPU"] == FIRST


def test_slurm_s_second_gpu_is_a_job_s_first(launch):
    shown = {"ROCR_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "0"}
    cpus, _, env = launch(cgroup="10-13", files="129", SLURM_JOB_ID="1", SLURM_STEP_GPUS="1", **shown)
    assert (cpus, env["EPYC_GPU"], env["ROCR_VISIBLE_DEVICES"]) == ("10-11", SECOND, "0")
    assert "CUDA_VISIBLE_DEVICES" not in env


def test_under_torchrun_every_gpu_stays_visible(launch):
    cpus, _, env = launch(rank=0, LOCAL_RANK="0", ROCR_VISIBLE_DEVICES="1,0")
    assert (cpus, env["ROCR_VISIBLE_DEVICES"]) == ("8-11,24-27", "1,0")


def test_without_a_cgroup_a_rank_stays_on_its_job_s_cpus(launch):
    assert launch(ROCR_VISIBLE_DEVICES="0", SLURM_CPU_BIND_LIST="0x00000010,0x00000021")[0] == "4-5"


def test_a_job_with_part_of_a_node_divides_it_or_keeps_slurm_s_binding(host, launch):
    host.pair(0x30, 1, 2)
    job = {"cgroup": "4-5,20-21", "files": "128,130", "SLURM_JOB_ID": "1"}
    assert [launch(rank=rank, **job, ROCR_VISIBLE_DEVICES="0,1")[0] for rank in (0, 1)] == ["4,20", "5,21"]
    assert launch(**job, bound_to="5,21", ROCR_VISIBLE_DEVICES="1")[0] == "5,21"


@pytest.mark.parametrize(
    "chosen", [{"ROCR_VISIBLE_DEVICES": "1,0"}, {"ROCR_VISIBLE_DEVICES": "0,1", "HIP_VISIBLE_DEVICES": "1"}]
)
def test_the_user_s_choice_counts_inside_a_job(launch, chosen):
    env = launch(SLURM_JOB_ID="1", SLURM_JOB_GPUS="0,1", **chosen)[2]
    assert (env["EPYC_GPU"], env["ROCR_VISIBLE_DEVICES"], "HIP_VISIBLE_DEVICES" in env) == (SECOND, "1", False)


def test_the_numbers_follow_the_driver_as_a_guest_takes_its_gpu(host, launch):
    source = "<source><address bus='0x23' slot='0' function='0'/></source>"
    define(host, "vm", domain_xml("vm", inside=f"<devices><hostdev type='pci'>{source}</hostdev></devices>"))
    assert [launch()[2][name] for name in ("EPYC_GPU", "ROCR_VISIBLE_DEVICES")] == [SECOND, "1"]
    host.write(f"/sys/bus/pci/devices/{FIRST}/uevent", "DRIVER=vfio-pci\n")
    assert [launch()[2][name] for name in ("EPYC_GPU", "ROCR_VISIBLE_DEVICES")] == [SECOND, "0"]


def test_a_port_that_is_down_is_left_out_and_the_user_s_choice_stands(host, launch):
    assert launch(UCX_NET_DEVICES="all")[2]["UCX_NET_DEVICES"] == "all"
    host.write("/sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n")
    assert "UCX_NET_DEVICES" not in launch()[2]


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_JOB_ID": "1"},
        {"ROCR_VISIBLE_DEVICES": "GPU-3f"},
        {"CUDA_VISIBLE_DEVICES": "2"},
        {"ROCR_VISIBLE_DEVICES": ""},
    ],
)
def test_no_gpu_is_guessed(launch, env):
    with pytest.raises(SystemExit):
        launch(**env)


def test_hybrid_ranks_take_the_places_that_their_job_has(launch):
    cpus, node, env = launch("l3", 1, cgroup="4-7,20-23")
    assert (cpus, node, env["OMP_PLACES"], env["OMP_NUM_THREADS"]) == ("6-7,22-23", 1, "{6,22},{7,23}", "2")
    assert launch("node", 3)[:2] == ("12-15,28-31", 3)


def test_nothing_is_bound_outside_its_cpus_or_after_a_change_of_layout(host, launch, capsys):
    assert launch(cgroup="0-1")[:2] == ("0-1", None)
    host.write("/sys/devices/system/node/node1/cpulist", "8-15,24-31\n")
    assert launch()[:2] == ("0-31", None)
    assert ["epyc-run" in line for line in capsys.readouterr().err.splitlines()] == [True, False]


def test_the_installed_program_hands_on_its_arguments_environment_and_status(host):
    before = host.tree()
    host.site(profile="gpu")
    program = host.root / "etc/epyc/bin/epyc-launch"
    script = 'echo "$1" $OMPI_COMM_WORLD_LOCAL_RANK ${LC_CTYPE-unset}; yes | head -0; exit 7'
    command = [sys.executable, "-IS", program, "--per=l3", "sh", "-c", script, "sh", "--per $x"]
    done = subprocess.run(command, env={"OMPI_COMM_WORLD_LOCAL_RANK": "1"}, capture_output=True, text=True)
    assert (done.stdout, done.returncode, "Broken pipe" in done.stderr) == ("--per $x 1 unset\n", 7, False)
    assert os.access(program, os.X_OK)
    assert "EPYC_RANKS_GPU=2\nEPYC_RANKS_L3=8" in host.read("/etc/epyc/launch.env")
    host.revert()
    assert host.tree() == before
