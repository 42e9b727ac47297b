# SPDX-License-Identifier: GPL-3.0-or-later
"""An igb NIC with SR-IOV, a drive and some plain values, from the first run to revert. The tests run in order.

Node 1 has the CPUs 2-3, the NIC and the drive. What holds is read with ethtool, sysctl and DPDK.
"""

import re
import subprocess

import pytest

from tests.support.drains import until
from tools.testhosts.machine import IGB
from tools.testhosts.play import play

PF = "/sys/bus/pci/drivers/igb/0000:*"
NAME = f"$(ls {PF}/net)"
SMALL_THP = "/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled"
RULE = {"driver": "igb", "queues": "auto", "rx_ring": 1024, "rx_usecs": 20, "vfs": 2, "vfio_vfs": [1]}
SETTINGS = {
    "epyc_reserved": {"cpus": "0"},
    "epyc_irq_mode": "reserved",
    "epyc_thp": "never",
    "epyc_nics": [RULE, {"name": "fast0", "tx_ring": 512}],
    "epyc_disks": [{"type": "nvme", "scheduler": "mq-deadline", "read_ahead_kb": 512, "rq_affinity": 2}],
    "epyc_sysctl": {
        "vm.dirty_bytes": 1 << 26,
        "net.ipv4.tcp_rmem": [4096, 131072, 16777216],
        "net.ipv4.ip_forward": 1,
        "net.ipv4.conf.*.arp_ignore": 2,
        "net.ipv4.conf.lo.arp_ignore": "unmanaged",
        "net.ipv4.conf.fast0.arp_ignore": 1,
    },
    "epyc_sysfs": {"/sys/class/net/fast*/gro_flush_timeout": 2000},
}
QUESTIONS = {
    "queues": f"ethtool -l {NAME} | grep Combined | tail -1 | cut -f2",
    "ring": f"ethtool -g {NAME} | grep RX: | tail -1 | cut -f2-",
    "delay": f"ethtool -c {NAME} | grep rx-usecs: | cut -d: -f2",
    "other ring": "ethtool -g fast0 | grep TX: | tail -1 | cut -f2-",
    "drivers": f"basename -a - $(readlink {PF}/virtfn*/driver)",
    "disk": "cd /sys/block/nvme0n1/queue; grep -o '\\[.*]' scheduler; cat read_ahead_kb rq_affinity",
    "sysctl": "sysctl -n vm.dirty_bytes vm.dirty_ratio net.ipv4.tcp_rmem",
    "ip": "cd /proc/sys/net/ipv4/conf; cat all/forwarding all/accept_redirects",
    "arp": "cd /proc/sys/net/ipv4/conf; cat all/arp_ignore fast0/arp_ignore lo/arp_ignore",
    "flush": "cat /sys/class/net/fast0/gro_flush_timeout",
    "thp": f"grep -o '\\[.*]' {SMALL_THP}",
}
TUNED = {
    "queues": "1",
    "ring": "1024",
    "delay": "20",
    "other ring": "512",
    "drivers": "- igbvf vfio-pci",
    "disk": "[mq-deadline] 512 2",
    "sysctl": "67108864 0 4096 131072 16777216",
    "ip": "1 0",
    "arp": "2 1 0",
    "flush": "2000",
    "thp": "[inherit]",
}


def state(guest):
    lines = guest.run("; ".join(f"echo $({question})" for question in QUESTIONS.values())).splitlines()
    return dict(zip(QUESTIONS, lines, strict=True))


def settled(guest):
    busy = "udevadm settle; [ -e /run/epyc-devices.due ] || systemctl list-jobs | grep epyc"
    until(lambda: guest.ssh(busy).returncode, "our unit")
    return state(guest)


@pytest.fixture(scope="module")
def guest(boot):
    if subprocess.run(["qemu-system-x86_64", "-device", "igb,help"], capture_output=True).stdout.count(b"\n") < 2:
        pytest.skip("this QEMU has no igb; 8.1 has")
    guest = boot("network", IGB)
    guest.write("/etc/systemd/network/20-igb.network", "[Match]\nDriver=igb\n[Network]\nAddress=10.0.4.15/24\n")
    guest.run(f"networkctl reload; sysctl net.ipv4.conf.all.accept_redirects=0; echo always > {SMALL_THP}")
    guest.before = state(guest)
    return guest


def refusal(guest, **changes):
    run = play(guest, "ccx.epyc.site", SETTINGS | changes, "--tags", "devices", must_pass=False)
    assert (run.rc, run.changed) == (2, 0)
    return " ".join(run.output.split())


def test_every_value_takes_effect_and_a_second_run_reopens_no_link(guest):
    assert [key for key in TUNED if guest.before[key] == TUNED[key]] == []
    play(guest, "ccx.epyc.site", SETTINGS)
    assert settled(guest) == TUNED
    flaps = f"cat /sys/class/net/{NAME}/carrier_changes /sys/class/net/fast0/carrier_changes"
    before = guest.run(flaps)
    assert play(guest, "ccx.epyc.site", SETTINGS).changed == 0
    assert guest.run(flaps) == before


def test_they_return_after_a_boot(guest):
    guest.reboot()
    assert settled(guest) == TUNED
    assert guest.run("systemctl --failed --no-legend; journalctl -b -t systemd | grep 'ordering cycle' || true") == ""
    play(guest, "ccx.epyc.verify", SETTINGS)


def test_they_return_after_the_driver_is_reloaded(guest):
    guest.run(f"echo 0 > $(echo {PF})/sriov_numvfs; rmmod igb e1000e && modprobe -a igb e1000e")
    assert settled(guest) == TUNED


def test_the_host_s_route_and_root_keep_their_drivers(guest):
    nic, disk = guest.run(
        "for one in class/net/mgmt0 block/vda; do basename $(realpath /sys/$one/device/..); done"
    ).split()
    assert "since mgmt0 has a route" in refusal(guest, epyc_vfio=[nic])
    assert "since vda is mounted" in refusal(guest, epyc_vfio=[disk])


def test_testpmd_runs_on_the_planned_cores_and_its_function_is_not_destroyed(guest):
    function = guest.run(f"basename $(readlink {PF}/virtfn1)")
    dpdk = {
        "epyc_workloads": ["dpdk"],
        "epyc_device_cores": {"devices": [function], "cores": 2},
        "epyc_hugepages": [{"size": "2M", "nodes": {1: 576}}],
    }
    play(guest, "ccx.epyc.site", SETTINGS | dpdk, "--tags", "memory,workloads")
    options = f"$EPYC_DPDK_{re.sub('[:.]', '_', function)}"
    guest.run(
        f". /etc/epyc/dpdk.env; systemd-run --unit pmd stdbuf -oL dpdk-testpmd {options} -- "
        "--total-num-mbufs=4096 --stats-period 5"
    )
    until(lambda: guest.ssh("journalctl -u pmd | grep -e 'NIC statistics' -e exited").stdout, "testpmd")
    log = guest.run("journalctl -u pmd -o cat")
    assert "Logical Core 3 (socket 1) forwards packets" in log, log
    threads = guest.run("grep -h Cpus_allowed_list /proc/$(pidof dpdk-testpmd)/task/*/status | cut -f2").split()
    assert threads[0] == "2"
    assert "3" in threads
    assert re.search(rf"would destroy {function}, and dpdk-testpmd", refusal(guest, epyc_nics=[{**RULE, "vfs": 3}]))
    guest.run("systemctl stop pmd")


def test_revert_undoes_it_all(guest):
    play(guest, "ccx.epyc.revert")
    assert settled(guest) == guest.before
    assert guest.run("find /etc /run/systemd /var/lib -name '*epyc*'") == ""
