# SPDX-License-Identifier: GPL-3.0-or-later
"""Debian 13 with dracut in host-only mode, as a host in use: tuned by release 1.0.0, and edited by its operator."""

import pytest

from tests.support.releases import RELEASE_1_0, install_release
from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

SETTINGS = {
    "epyc_profile": "latency",
    "epyc_hugepages": [{"size": "2M", "count": 16}],
    "epyc_workloads": ["openmp"],
    "epyc_services": [{"name": "dbus", "nodes": 1}],
}
IMAGE = "/boot/initrd.img-$(uname -r)"
USER_CPUS = "cat /sys/fs/cgroup/user.slice/cpuset.cpus.effective"
# Like NetworkManager, it starts after basic.target and the network mounts wait for it.
NETWORK = """\
[Unit]
Before=network-online.target
[Service]
ExecStart=/bin/true
[Install]
WantedBy=network-online.target
"""


@pytest.fixture(scope="module")
def guest(boot):
    return boot("dracut", TWO_NODES)


def in_initramfs(guest):
    return guest.run(f"lsinitrd {IMAGE} | grep -o 'etc/.*epyc.*' || true").split()


def has_ordering_cycle(guest):
    """With /usr/local on NFS. Nothing is mounted: systemd only reads the table."""
    said = guest.run(
        "cp /etc/fstab /run/fstab; echo 'filer:/local /usr/local nfs defaults 0 0' >> /etc/fstab; "
        "systemd-analyze verify --generators=yes default.target 2>&1; cp /run/fstab /etc/fstab"
    )
    return "ordering cycle" in said


def test_a_mask_and_an_immutable_folder_are_refused_together(guest):
    guest.run("systemctl mask epyc-cpupower.service; chattr +i /etc/tmpfiles.d")
    refused = play(guest, "ccx.epyc.site", SETTINGS, must_pass=False).output
    assert "epyc-cpupower.service is masked" in refused
    assert "/etc/tmpfiles.d is immutable" in refused
    assert guest.run("stat -c %F /dev/null; ls -d /var/lib/epyc || true") == "character special file"
    guest.run("systemctl unmask epyc-cpupower.service; chattr -i /etc/tmpfiles.d")


def test_release_1_0_has_the_faults(guest, tmp_path):
    guest.write("/etc/systemd/system/network-up.service", NETWORK)
    guest.run("systemctl enable network-up.service; systemctl set-property user.slice AllowedCPUs=0-2")
    play(guest, "ccx.epyc.site", SETTINGS, collections=install_release(RELEASE_1_0, tmp_path))
    guest.run(f"dracut --force {IMAGE} $(uname -r)", timeout=1800)
    assert "etc/sysctl.d/zz-epyc-numa-balancing.conf" in in_initramfs(guest)
    assert has_ordering_cycle(guest)


def test_one_site_takes_the_host_over(guest):
    assert "another drop-in" not in play(guest, "ccx.epyc.site", SETTINGS).output
    assert guest.run("find /usr/local -name '*epyc*'") == "/usr/local/bin/epyc-run"
    assert not has_ordering_cycle(guest)
    assert guest.run(USER_CPUS) == "0"
    assert play(guest, "ccx.epyc.site", SETTINGS).changed == 0


def test_a_new_initramfs_gets_nothing_of_ours(guest):
    listing = guest.run("dracut --force /var/tmp/new.img $(uname -r) && lsinitrd /var/tmp/new.img", timeout=1800)
    assert "systemd-sysctl" in listing
    assert [line for line in listing.splitlines() if "epyc" in line and "/" in line] == []


def test_revert_lasts_and_the_operators_own_list_returns(guest):
    play(guest, "ccx.epyc.revert")
    assert (in_initramfs(guest), guest.run(USER_CPUS)) == ([], "0-2")
    guest.reboot()
    assert "[always]" in guest.run("cat /sys/kernel/mm/transparent_hugepage/enabled")
    assert guest.run("cat /proc/sys/kernel/numa_balancing; find /etc /usr /var/lib -name '*epyc*'") == "1"
