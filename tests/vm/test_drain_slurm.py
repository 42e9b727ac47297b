# SPDX-License-Identifier: GPL-3.0-or-later
"""A rollout with the `slurm` hooks, against slurmctld and slurmd. The tests run in order."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.drains import run_hook, until
from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

SETTINGS = {"epyc_kernel_args": ["loglevel=6"], "epyc_reboot_drain": "slurm", "slurm_node": "guest"}
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def node(guest):
    return guest.run("sinfo --noheader --Node --format='%T: %E'")


def submit(guest, name, command):
    guest.run(f"sbatch --exclusive --no-requeue --chdir=/root --output={name} --wrap='{command}'")


@pytest.fixture(scope="module")
def guest(boot):
    # Its name in the inventory is not Slurm's.
    guest = boot("slurm", SMALL, "compute")
    submit(guest, "first", f"until [ -e go ]; do sleep 2; done; {BOOT_ID}")
    until(lambda: node(guest) == "allocated: none", "the job")
    return guest


def test_a_rollout_waits_for_the_running_job_and_holds_the_next_until_the_host_is_back(guest):
    submit(guest, "second", BOOT_ID)
    before = guest.boot_id()
    play(guest, "ccx.epyc.site", SETTINGS, "--tags", "kernel_cmdline")
    with ThreadPoolExecutor() as pool:
        rollout = pool.submit(play, guest, "ccx.epyc.reboot", SETTINGS)
        until(lambda: rollout.done() or node(guest).startswith("draining"), "the drain")
        guest.run("touch /root/go")
        rollout.result()
    assert "loglevel=6" in guest.run("cat /proc/cmdline")
    until(lambda: guest.ssh("cat /root/second").stdout, "the second job")
    assert guest.run("cat /root/first /root/second").split() == [before, guest.boot_id()]


def test_a_node_that_someone_else_drained_stays_out_with_its_reason(guest):
    guest.run("scontrol update NodeName=guest State=DRAIN Reason='DIMM [A3] is bad'")
    assert run_hook(guest, "slurm_drain", **SETTINGS).changed == 0
    assert "stays out of service" in run_hook(guest, "slurm_undrain", **SETTINGS).output
    assert node(guest) == "drained: DIMM [A3] is bad"
    guest.run("scontrol update NodeName=guest State=RESUME")
