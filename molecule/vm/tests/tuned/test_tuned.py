# SPDX-License-Identifier: GPL-3.0-or-later
"""After `site` and a reboot, as the kernel tells it.

The guest's cores are 0-1 and 2-3 on node 0, and 4-5 and 6-7 on node 1. The host may keep a quarter: CPU 0's core.
"""

import time

import pytest

RESERVED = "0-1"
WORKLOAD = "2-7"


def read(host, path):
    return host.check_output("cat %s", path)


def nic_affinities(host):
    """The CPU list of each IRQ that fast0 is using."""
    irqs = "awk -F: '/fast0/ { print $1 }' /proc/interrupts"
    return host.check_output(f"for irq in $({irqs}); do cat /proc/irq/$irq/smp_affinity_list; done").split()


def pinned(affinities):
    # One CPU each: the default for new IRQs, which is all the reserved CPUs, does not pass for a pin.
    return len(affinities) == 3 and set(affinities) == {"0", "1"}


def wait_for_pins(host):
    """A link that comes up raises no udev event, so its IRQs may wait for the timer."""
    deadline = time.monotonic() + 300
    while not pinned(affinities := nic_affinities(host)) and time.monotonic() < deadline:
        time.sleep(3)
    return affinities


def test_the_guest_has_the_layout_these_tests_assume(host):
    assert read(host, "/sys/devices/system/cpu/cpu0/topology/thread_siblings_list") == RESERVED
    assert read(host, "/sys/devices/system/node/node1/cpulist") == "4-7"
    assert read(host, "/sys/class/net/fast0/device/numa_node") == "1"
    assert host.user().name == "tester"


def test_grub_booted_the_planned_line(host):
    line = read(host, "/proc/cmdline")
    assert line.startswith("BOOT_IMAGE=")
    assert {"transparent_hugepage=never", "numa_balancing=disable", "loglevel=6"} <= set(line.split())
    assert "hugepagesz=2M hugepages=0:16,1:48" in line


def test_thp_and_numa_balancing_are_off(host):
    assert "[never]" in read(host, "/sys/kernel/mm/transparent_hugepage/enabled")
    assert read(host, "/proc/sys/kernel/numa_balancing") == "0"


@pytest.mark.parametrize(("node", "pages"), [(0, "16"), (1, "48")])
def test_each_node_has_its_pages(host, node, pages):
    assert read(host, f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/nr_hugepages") == pages


def test_host_work_is_held_to_the_reserved_core(host, sshd_cpus):
    assert sshd_cpus == RESERVED
    assert int(read(host, "/sys/devices/virtual/workqueue/cpumask"), 16) == 0b11
    assert int(read(host, "/proc/irq/default_smp_affinity"), 16) == 0b11


def test_epyc_run_reaches_the_workload_cpus(host):
    assert host.check_output("sudo epyc-run grep Cpus_allowed_list /proc/self/status").split()[-1] == WORKLOAD


def test_no_unit_failed_at_boot(host):
    assert host.check_output("systemctl --failed --no-legend") == ""


def test_the_nic_is_pinned_to_reserved_cpus(host):
    assert pinned(wait_for_pins(host))


@pytest.mark.parametrize(
    "upset",
    [
        "ip link set fast0 down && ip link set fast0 up",
        "modprobe -r e1000e && modprobe e1000e",
    ],
)
def test_pins_return(host, upset):
    # The kernel may keep an IRQ's affinity across a flap, so the pins are spoilt first.
    spoil = "for irq in $(ls /sys/class/net/fast0/device/msi_irqs); do echo 5 > /proc/irq/$irq/smp_affinity_list; done"
    host.check_output("sudo sh -ec %s", f"{spoil}; {upset}")
    assert pinned(wait_for_pins(host))
