# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm's ids and rankfile slots, against what hwloc reads in the same tree."""

import os
import re
import shutil
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import cpuset
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.module_utils.topology.facts import read_topology
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import report_files
from tests.support import machines
from tests.support.site import plan, planner

pytestmark = pytest.mark.skipif(not shutil.which("hwloc-calc"), reason="hwloc-calc is not installed")

MACHINES = [name for name in machines.MACHINES if not name.startswith("other")]


def hwloc_calc(root, options, locations):
    """One answer for each line of locations."""
    env = {**os.environ, "HWLOC_FSROOT": str(root), "HWLOC_COMPONENTS": "linux,stop", "HWLOC_PLUGINS_PATH": os.devnull}
    command = ["hwloc-calc", *options.split()]
    done = subprocess.run(command, input="\n".join(locations) + "\n", env=env, capture_output=True, text=True)
    answers = [line for line in done.stdout.splitlines() if not line.startswith("Waiting")]
    assert len(answers) == len(locations), done.stderr
    return [cpuset.parse(answer) for answer in answers]


def located(kind, listed):
    return " ".join(f"{kind}:{part}" for part in listed.split(","))


def check(root, facts, reserved):
    files = report_files(planner(facts, reserved=reserved))
    planned = plan(facts, reserved=reserved)
    workload = cpuset.parse(planned["workload_cpus"])
    asked = [located("pu", re.search(r"CpuSpecList=(\S+)", files["slurm.conf"])[1])]
    ranks = {per: re.findall(r"slot=(\S+)", files[f"rankfile.{per}"]) for per in ("core", "l3", "node")}
    asked += [located("core", slot) for slots in ranks.values() for slot in slots]
    answers = iter(hwloc_calc(root, "--logical-input --physical-output --intersect pu", asked))
    assert next(answers) == cpuset.parse(planned["reserved_cpus"])
    for slots, parts in zip(ranks.values(), (facts["cores"], facts["ccxs"], facts["nodes"]), strict=True):
        expected = {cpuset.parse(part["cpus"]) & workload for part in parts} - {frozenset()}
        assert sorted(map(sorted, (next(answers) for _ in slots))) == sorted(map(sorted, expected))


@pytest.mark.parametrize("name", MACHINES)
def test_ids_agree_with_hwloc_on_real_machines(machine_tree, machine_facts, name):
    facts = machine_facts(name)
    # Every third core, so that a wrong order shows wherever it is.
    scattered = {"cpus": [core["cpus"] for core in facts["cores"][::3]]}
    for reserved in ("auto", scattered):
        check(machine_tree(name), facts, reserved)


@pytest.mark.parametrize(
    "description",
    [
        {"generation": "naples", "ccxs": 8, "nps": 4, "smt": False},
        {"nps": 2},
        {"nps": 2, "l3_as_numa": True},
        {"nps": 0},
        {"generation": "bergamo", "kernel": "6.12.38-amd64"},
    ],
    ids=str,
)
def test_ids_agree_with_hwloc_on_round_robin_numbering(simulated, description):
    root = simulated(sockets=2, numbering="round_robin", **description)
    facts = read_topology(Sysroot(str(root)))
    check(root, facts, {"cpus": [core["cpus"] for core in facts["cores"][::3]]})
