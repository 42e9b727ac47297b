# SPDX-License-Identifier: GPL-3.0-or-later
"""A GRUB guest whose tuned wants other values than ours, from the first run to revert. The tests run in order."""

import pytest

from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

SETTINGS = {
    "epyc_profile": "virtualization",
    "epyc_confine": "services",
    "epyc_thp_defrag": "never",
    "epyc_sched_migration_cost_ns": 4000000,
}
RIVAL = """\
[main]
include=throughput-performance
[vm]
transparent_hugepages=always
transparent_hugepage.defrag=always
[sysctl]
kernel.numa_balancing=1
vm.swappiness=17
[sysfs]
/sys/kernel/mm/ksm/run=1
/sys/devices/virtual/workqueue/cpumask=c
/sys/kernel/debug/sched/migration_cost_ns=700000
"""
FILES = {
    "thp": "/sys/kernel/mm/transparent_hugepage/enabled",
    "defrag": "/sys/kernel/mm/transparent_hugepage/defrag",
    "balancing": "/proc/sys/kernel/numa_balancing",
    "ksm": "/sys/kernel/mm/ksm/run",
    "workqueue": "/sys/devices/virtual/workqueue/cpumask",
    "migration": "/sys/kernel/debug/sched/migration_cost_ns",
    "swappiness": "/proc/sys/vm/swappiness",
}
# Swappiness is tuned's alone.
OURS = dict(zip(FILES, ["never", "never", "0", "0", "1", "4000000", "17"], strict=True))
THEIRS = {"defrag": "always", "balancing": "1", "ksm": "1", "workqueue": "c", "migration": "700000"}


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("tuned", TWO_NODES)
    guest.run("mkdir /etc/tuned/rival")
    guest.write("/etc/tuned/rival/tuned.conf", RIVAL)
    guest.run("echo rival > /etc/tuned/active_profile && systemctl restart tuned")
    return guest


def values(guest):
    lines = guest.run(f"cat {' '.join(FILES.values())}").splitlines()
    return {name: line.partition("[")[2].partition("]")[0] or line for name, line in zip(FILES, lines, strict=True)}


def settle(guest):
    guest.run("while systemctl list-jobs | grep -q -e tuned -e epyc; do sleep 1; done")


def test_converge_overrides_tuned(guest):
    assert THEIRS.items() <= values(guest).items()
    play(guest, "ccx.epyc.site", SETTINGS)
    settle(guest)
    assert values(guest) == OURS


def test_arguments_and_values_hold_after_a_kernel_reinstall_and_a_reboot(guest):
    guest.run("apt-get install -y --reinstall linux-image-$(uname -r)")
    guest.reboot()
    assert {"transparent_hugepage=never", "numa_balancing=disable"} <= set(guest.run("cat /proc/cmdline").split())
    settle(guest)
    assert values(guest) == OURS
    assert guest.run("systemctl --failed --no-legend") == ""


def test_values_hold_as_soon_as_tuned_has_restarted_or_switched(guest):
    guest.run("systemctl restart tuned")
    assert values(guest) == OURS
    guest.run("tuned-adm profile rival")
    assert values(guest) == OURS


def test_a_second_run_changes_nothing_and_verify_passes(guest):
    assert play(guest, "ccx.epyc.site", SETTINGS, "--diff").changed == 0
    play(guest, "ccx.epyc.verify", {**SETTINGS, "epyc_verify_fail_on_pending": True})


def test_takeover_stops_tuned_and_keeps_our_values(guest):
    play(guest, "ccx.epyc.site", {**SETTINGS, "epyc_tuned": "takeover"}, "--tags", "reserved_cores")
    settle(guest)
    assert guest.run("systemctl show --value -p LoadState -p ActiveState tuned").split() == ["masked", "inactive"]
    assert values(guest) == {**OURS, "swappiness": "60"}


def test_revert_leaves_tuned_as_it_was(guest):
    play(guest, "ccx.epyc.revert")
    settle(guest)
    assert THEIRS.items() <= values(guest).items()
    assert guest.run("cat /etc/tuned/post_loaded_profile; find /etc /run/systemd/system -name '*epyc*'") == ""
    assert guest.run("systemctl --failed --no-legend") == ""
