# SPDX-License-Identifier: GPL-3.0-or-later
"""Confinement under a real systemd, with cgroup v2 and then v1. The tests run in order."""

import pytest

from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

OWN_CPUS = "grep Cpus_allowed_list /proc/self/status"


@pytest.fixture(scope="module")
def guest(boot):
    return boot("base", TWO_NODES)


def reserve(guest, **settings):
    return play(guest, "ccx.epyc.site", {"epyc_profile": "virtualization", **settings}, "--tags", "reserved_cores")


def cpus(guest, *units):
    """Those of PID 1, of a login, and of each unit."""
    pids = " ".join(["1", "self", *(f"$(systemctl show --value -p MainPID {unit})" for unit in units)])
    return guest.run(f"for pid in {pids}; do grep Cpus_allowed_list /proc/$pid/status; done").split()[1::2]


def test_the_host_is_confined_at_once(guest):
    reserve(guest)
    assert cpus(guest, "ssh") == ["0"] * 3
    assert guest.run("cat /proc/irq/default_smp_affinity /sys/devices/virtual/workqueue/cpumask").split() == ["1", "1"]


def test_commands_and_services_can_reach_the_workload_cpus(guest):
    assert guest.run(f"{OWN_CPUS}; epyc-run {OWN_CPUS}").split()[1::2] == ["0", "1-3"]
    assert guest.run("epyc-run --user tester sh -c 'id -un; nproc; echo \"$0\"' '$HOME'").split() == [
        "tester",
        "3",
        "$HOME",
    ]
    assert "sudo epyc-run --user tester" in guest.run("/usr/local/bin/epyc-run true 2>&1 || true", root=False)
    for name, allowed in (("workload", "1-3"), ("machine", "0-3")):
        assert guest.run(f"systemd-run --quiet --pipe --slice={name}.slice {OWN_CPUS}").split()[1] == allowed


def test_a_changed_layout_lifts_the_confinement_until_the_next_run(guest):
    online = "/sys/devices/system/cpu/cpu3/online"
    guest.run(f"echo 0 > {online}; systemctl restart epyc-reserved-cores; echo 1 > {online}")
    assert cpus(guest, "ssh") == ["0-3"] * 3
    reserve(guest)
    assert cpus(guest, "ssh") == ["0"] * 3


def test_removing_the_reservation_gives_every_cpu_back(guest):
    # A unit that keeps the cpuset controller in use, as guests and containers do.
    guest.run("systemd-run --slice=machine.slice -p AllowedCPUs=2 sleep infinity")
    reserve(guest, epyc_reserved="none")
    assert cpus(guest, "ssh") == ["0-3"] * 3


def test_cgroup_v1_confines_services_and_revert_frees_them(guest):
    guest.run("sed -i 's/ tsc=reliable/& systemd.unified_cgroup_hierarchy=0/' /boot/grub/grub.cfg")
    guest.reboot()
    guest.run("test -d /sys/fs/cgroup/systemd")
    reserve(guest)
    assert cpus(guest, "ssh", "systemd-journald", "dbus") == ["0-3", "0-3", "0-3", "0", "0"]
    assert guest.run(f"epyc-run {OWN_CPUS}").split()[1] == "1-3"
    play(guest, "ccx.epyc.revert")
    assert cpus(guest, "systemd-journald", "dbus") == ["0-3"] * 4
