# SPDX-License-Identifier: GPL-3.0-or-later
"""epyc-launch's choices, with the kernel's calls recorded; and the installed program, as a process of its own."""

import json
import os
import subprocess
import sys

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import launcher
from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse, to_list
from ansible_collections.ccx.epyc.plugins.plugin_utils.workloads.launcher import fragments
from tests.support.site import planner

FIRST, SECOND = "0000:23:00.0", "0000:43:00.0"


@pytest.fixture
def launch(host, monkeypatch):
    table = json.loads(fragments(planner(host.facts(), profile="gpu"))["bin/epyc-launch"].values["table"][1:-1])

    def run(per="gpu", rank=0, cgroup="0-31", **env):
        bound = {"cpus": parse(cgroup), "node": None}
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: bound["cpus"])
        monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: bound.update(cpus=parse(cgroup) & set(cpus)))
        monkeypatch.setattr(launcher, "_prefer", lambda node: bound.update(node=node))
        monkeypatch.setattr(launcher, "_read", lambda path: host.read(path) if (host.root / path[1:]).exists() else "")
        launcher.place_rank(table, per, rank, env)
        return to_list(bound["cpus"]), bound["node"], env

    return run


def test_a_rank_gets_its_gpu_nic_cores_and_node(launch):
    cpus, node, env = launch(rank=1)
    assert (cpus, node, env["EPYC_GPU"], env["ROCR_VISIBLE_DEVICES"]) == ("8-11,24-27", 2, SECOND, "1")
    assert (env["UCX_NET_DEVICES"], env["NCCL_IB_HCA"], env["OMP_NUM_THREADS"]) == ("mlx5_1:1", "=mlx5_1:1", "4")
    assert launch(rank=2)[2]["EPYC_GPU"] == FIRST


def test_slurm_s_second_gpu_is_a_job_s_first(launch):
    shown = {"ROCR_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "0"}
    cpus, _, env = launch(cgroup="10-13", SLURM_JOB_ID="1", SLURM_STEP_GPUS="1", **shown)
    assert (cpus, env["EPYC_GPU"], env["ROCR_VISIBLE_DEVICES"]) == ("10-11", SECOND, "0")
    assert "CUDA_VISIBLE_DEVICES" not in env


def test_under_torchrun_every_gpu_stays_visible(launch):
    cpus, _, env = launch(rank=0, LOCAL_RANK="0", ROCR_VISIBLE_DEVICES="1,0")
    assert (cpus, env["ROCR_VISIBLE_DEVICES"]) == ("8-11,24-27", "1,0")


def test_without_a_cgroup_a_rank_stays_on_its_job_s_cpus(launch):
    assert launch(SLURM_STEP_GPUS="0", SLURM_CPU_BIND_LIST="0x00000010,0x00000021")[0] == "4-5"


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
    script = 'echo "$1" $EPYC_GPU ${LC_CTYPE-unset}; yes | head -0; exit 7'
    command = [sys.executable, "-IS", program, "sh", "-c", script, "sh", "--per $x"]
    done = subprocess.run(command, env={"OMPI_COMM_WORLD_LOCAL_RANK": "1"}, capture_output=True, text=True)
    assert (done.stdout, done.returncode, "Broken pipe" in done.stderr) == (f"--per $x {SECOND} unset\n", 7, False)
    assert os.access(program, os.X_OK)
    assert "EPYC_RANKS_GPU=2\nEPYC_RANKS_L3=8" in host.read("/etc/epyc/launch.env")
    host.revert()
    assert host.tree() == before
