# SPDX-License-Identifier: GPL-3.0-or-later
"""Debian 11: Linux 5.10, which takes no page counts for each node, with systemd 247 and Python 3.9."""

from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

SETTINGS = {"epyc_profile": "latency", "epyc_hugepages": [{"size": "2M", "nodes": {1: 32}}], "epyc_reboot": True}
PAGES = "cat /sys/devices/system/node/node[01]/hugepages/hugepages-2048kB/nr_hugepages"


def test_the_pages_are_on_their_node_after_every_boot_and_gone_after_revert(boot):
    guest = boot("debian11", TWO_NODES)
    play(guest, "ccx.epyc.site", SETTINGS)
    assert "hugepages=32" in guest.run("cat /proc/cmdline").split()
    assert guest.run(PAGES).split() == ["0", "32"]
    assert guest.run("cat /sys/fs/cgroup/system.slice/cpuset.cpus.effective; systemctl --failed --no-legend") == "0"
    assert guest.run("grep Cpus_allowed_list /proc/1/status").split()[1] == "0"
    assert play(guest, "ccx.epyc.site", SETTINGS).changed == 0
    play(guest, "ccx.epyc.revert")
    assert guest.run(PAGES).split() == ["0", "0"]
    assert guest.run("systemctl --failed --no-legend") == ""
