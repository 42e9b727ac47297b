# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU lists compare as the kernel reads them: lib/bitmap-str.c and kernel/sched/isolation.c."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.loaders import SYSTEMS, Debian, Rhel9
from tests.support.site import plan

CPU = "/sys/devices/system/cpu"
THEIRS = "isolcpus=2-11 nohz_full=2-N irqaffinity=1,0"
OURS = ["nohz_full=2-11", "isolcpus=domain,2-11", "irqaffinity=0-1"]


def booted(kind, root, line):
    """With 12 CPUs."""
    system = kind(root, line)
    for name, cpus in {"possible": "0-11", "online": "0-11", "isolated": "2-11", "nohz_full": "2-11"}.items():
        system.write(f"{CPU}/{name}", f"{cpus}\n")
    return system


def statuses(result):
    return {outcome["status"] for outcome in result["outcomes"]}


@pytest.mark.parametrize("kind", SYSTEMS)
def test_another_spelling_is_no_conflict_no_drift_and_no_reboot(kind, tmp_path):
    system = booted(kind, tmp_path, THEIRS)
    assert "pending_reboot" not in statuses(system.apply(OURS))
    assert system.line() == THEIRS.split()
    assert statuses(system.apply(OURS, verify=True)) == {"ok"}
    assert "pending_reboot" not in statuses(system.revert())
    assert system.line() == THEIRS.split()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("isolcpus=nohz,managed_irq,domain,2-N", "isolcpus=domain,managed_irq,nohz,2-11"),
        ("nohz_full=8-11,,02-9,", "nohz_full=2-11"),
        ("rcu_nocbs=ALL", "rcu_nocbs=0-11"),
        ("rcu_nocbs=all:1/4", "rcu_nocbs=0,4,8"),
        ("nohz_full=1-N:2/5", "nohz_full=1-2,6-7,11"),
        # The example of the kernel's own comment.
        ("rcu_nocbs=0-1023:2/256", "rcu_nocbs=0,1,256,257,512,513,768,769"),
        ("workqueue.unbound-cpus=0,1", "workqueue.unbound_cpus=0-1"),
    ],
)
def test_the_kernels_notations(theirs, ours, tmp_path):
    system = booted(Rhel9, tmp_path, theirs)
    assert "pending_reboot" not in statuses(system.apply([ours]))
    assert system.line() == [theirs]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("nohz_full=2-N", "nohz_full=2-10"),
        ("nohz_full=2-n", "nohz_full=2-11"),
        ("nohz_full=2-11,5-4", "nohz_full=2-11"),
        ("nohz_full=2-11:3/2", "nohz_full=2-11"),
        ("nohz_full=2-11:0/0", "nohz_full=2-11"),
        ("nohz_full=2-999999999", "nohz_full=2-11"),
        ("isolcpus=2-11", "isolcpus=managed_irq,2-11"),
        ("isolcpus=nohz,2-11", "isolcpus=domain,nohz,2-11"),
        ("isolcpus=N", "isolcpus=11"),
        ("isolcpus=nohz,3-N", "nohz_full=2-11"),
    ],
)
def test_a_list_that_means_something_else_or_nothing_still_conflicts(theirs, ours, tmp_path):
    with pytest.raises(EpycError, match=f"{ours} conflicts with {theirs}"):
        booted(Debian, tmp_path, theirs).apply([ours])


def test_isolcpus_may_stop_the_tick_of_the_same_cpus(tmp_path):
    system = booted(Debian, tmp_path, "isolcpus=nohz,2-N")
    system.apply(["nohz_full=2-11"])
    assert system.line() == ["isolcpus=nohz,2-N", "nohz_full=2-11"]


@pytest.mark.parametrize(("path", "text"), [(f"{CPU}/possible", "0-23"), ("/proc/sys/kernel/osrelease", "5.10.0-9")])
def test_n_is_the_last_possible_cpu_of_a_kernel_that_reads_it(path, text, tmp_path):
    system = booted(Debian, tmp_path, "nohz_full=2-N")
    system.write(path, text)
    with pytest.raises(EpycError, match="conflicts with nohz_full=2-N"):
        system.apply(["nohz_full=2-11"])


def test_respelling_ours_needs_no_reboot_and_dropping_it_still_does(tmp_path):
    system = booted(Debian, tmp_path, "quiet")
    system.apply(["isolcpus=2-N"])
    system.reboot()
    assert statuses(system.apply(["isolcpus=domain,2-11"])) == {"changed"}
    assert "pending_reboot" in statuses(system.revert())


@pytest.mark.parametrize("kind", SYSTEMS)
def test_every_spelling_is_taken_away_and_comes_back(kind, tmp_path):
    system = booted(kind, tmp_path, "rcu_nocbs=1 isolcpus=domain,2-N")
    unwanted = ["isolcpus=2-11", "rcu_nocbs=2"]
    assert "pending_reboot" in statuses(system.apply([], unwanted))
    assert system.line() == ["rcu_nocbs=1"]
    assert not system.apply([], unwanted)["changed"]
    system.revert()
    assert system.line() == ["rcu_nocbs=1", "isolcpus=domain,2-N"]


def test_verify_checks_the_effect_of_a_list_with_n(tmp_path):
    system = booted(Debian, tmp_path, "nohz_full=1-N")
    system.apply(["nohz_full=1-N"])
    assert "CPUs 1 still tick" in system.verify(["nohz_full=1-N"])["nohz_full"]["detail"]


def test_a_free_argument_may_respell_a_planned_one():
    facts = layout(ccxs=2, cores_per_ccx=4, smt=False)
    planned = plan(facts, reserved="0-3", isolation="domain", kernel_args=["isolcpus=4,5,6,7"])
    assert planned["kernel_args"] == ["isolcpus=domain,4-7", "irqaffinity=0-3"]
