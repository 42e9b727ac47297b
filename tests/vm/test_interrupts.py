# SPDX-License-Identifier: GPL-3.0-or-later
"""Pins beside a real irqbalance, in order. The NIC and the drive are on node 1, which has the CPUs 2-3."""

import time

import pytest

from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

BALANCED = {
    "epyc_irq_mode": "irqbalance",
    "epyc_reserved": "auto",
    "epyc_irq_rules": [{"name": "fast0", "cpus": 3, "rps": True}],
}
NIC_IRQS = "$(ls /sys/class/net/fast0/device/msi_irqs)"
SETTLED = "systemctl start epyc-irq-affinity"


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("base", TWO_NODES)
    guest.run("echo 'IRQBALANCE_ARGS=\"--interval=2\"' >> /etc/default/irqbalance")
    return guest


def place(guest, settings, *options):
    return play(guest, "ccx.epyc.site", settings, "--tags", "irq_affinity", *options)


def affinities(guest, irqs=NIC_IRQS):
    return guest.ssh(f"for irq in {irqs}; do cat /proc/irq/$irq/smp_affinity_list; done").stdout.split()


def irqbalance(guest, part):
    return guest.run(f"tr '\\0' ' ' < /proc/$(systemctl show --value -p MainPID irqbalance)/{part}").split()


def eventually(condition):
    deadline = time.monotonic() + 180
    while not condition() and time.monotonic() < deadline:
        time.sleep(2)
    return condition()


def test_irqbalance_gets_our_arguments_beside_its_own_and_keeps_to_the_reserved_core(guest):
    place(guest, BALANCED)
    bans = [f"--banirq={irq}" for irq in guest.run(f"echo {NIC_IRQS}").split()]
    assert irqbalance(guest, "cmdline")[2:] == ["--interval=2", "--deepestcache=3", *bans]
    assert "IRQBALANCE_BANNED_CPULIST=1-3" in irqbalance(guest, "environ")
    managing = "$(awk -F: '/virtio.-input/ { print $1 }' /proc/interrupts)"
    assert eventually(lambda: affinities(guest, managing) == ["0"])
    assert affinities(guest) == ["3"] * 3
    assert guest.run("cat /sys/class/net/fast0/queues/rx-0/rps_cpus") == "c"


def test_a_driver_reload_and_an_edit_of_its_own_file_leave_the_pins(guest):
    guest.run("sed -i s/interval=2/interval=1/ /etc/default/irqbalance; systemctl restart irqbalance")
    guest.run(f"{SETTLED}; modprobe -r e1000e; modprobe e1000e; udevadm settle")
    assert eventually(lambda: affinities(guest) == ["3"] * 3)
    assert "--interval=1" in irqbalance(guest, "cmdline")
    guest.run(SETTLED)
    assert not place(guest, BALANCED).changed
    assert affinities(guest) == ["3"] * 3


def test_pins_stop_irqbalance_and_pass_over_managed_irqs(guest):
    settings = {"epyc_irq_mode": "reserved", "epyc_reserved": "auto"}
    run = place(guest, settings, "-v")
    assert "managed IRQs of nvme0" in run.output
    assert affinities(guest) == ["0"] * 3
    assert guest.ssh("systemctl is-active irqbalance").stdout.strip() == "inactive"
    assert not place(guest, settings, "--check").changed


@pytest.mark.parametrize(("handler", "fixed"), [("nvme0q1", "True"), ("nvme0q0", "False")])
def test_the_kernel_tells_a_managed_irq_without_moving_any(guest, handler, fixed):
    path = guest.run(f"dirname /proc/irq/*/{handler}") + "/smp_affinity_list"
    before = guest.run(f"cat {path}")
    code = f"from epyc.host import Host; print(Host().is_fixed_irq('{path}'))"
    assert guest.run("PYTHONPATH=/var/lib/epyc/epyc.pyz python3", stdin=code) == fixed
    assert guest.run(f"cat {path}") == before


def test_revert_gives_irqbalance_back_as_it_was(guest):
    play(guest, "ccx.epyc.revert", {})
    assert irqbalance(guest, "cmdline")[2:] == ["--interval=1"]
    assert guest.run("find /etc /var/lib /usr/local -name '*epyc*'; systemctl --failed --no-legend") == ""
