# SPDX-License-Identifier: GPL-3.0-or-later
"""Our files on a host that is in use: masks, links, shared and read-only folders, and a lost record."""

import os
import re
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import cli, mounts
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.live import LiveSysroot
from tests.support.rebooting import GrubHost
from tests.support.site import Site

LATENCY = {"profile": "latency", "hugepages": [{"size": "2M", "count": 8}], "services": [{"name": "cron", "nodes": 0}]}
UNITS = "/etc/systemd/system"
OURS = [
    f"{UNITS}/epyc-cpupower.service",
    f"{UNITS}/epyc-irq-affinity.timer",
    f"{UNITS}/system.slice.d/60-epyc.conf",
    "/etc/udev/rules.d/99-epyc-irq-affinity.rules",
    "/etc/sysctl.d/zz-epyc-numa-balancing.conf",
    "/etc/default/grub.d/zz-epyc.cfg",
    "/var/lib/epyc/epyc.pyz",
]


@pytest.fixture
def host(simulated):
    return Site(simulated(ccxs=2))


def link(host, path, target):
    file = host.root / path[1:]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.symlink_to(target)


@pytest.mark.parametrize("path", OURS)
def test_a_mask_is_refused_by_name_before_any_write(host, path):
    link(host, path, "/dev/null")
    before = host.tree()
    for play in (host.check_host, host.site):
        with pytest.raises(EpycError, match=f"{path} is masked"):
            play(**LATENCY)
    assert host.tree() == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(path, path), lambda path: None])
def test_replace_follows_a_link_only_to_a_regular_file(tmp_path, make):
    make(tmp_path / "target")
    (tmp_path / "link").symlink_to("target")
    with pytest.raises(EpycError, match="link is a link to target, which is not a regular file"):
        Host().replace(str(tmp_path / "link"), "text")
    assert not (tmp_path / "target").is_file()
    assert os.readlink(tmp_path / "link") == "target"


@pytest.mark.parametrize("path", OURS[:5])
def test_a_dangling_link_is_not_followed_and_comes_back(host, path):
    link(host, path, "/etc/gone")
    original = host.tree()
    host.site(**LATENCY)
    assert "ccx.epyc" in host.read(path)
    assert not (host.root / "etc/gone").exists()
    assert not host.site(**LATENCY).changed
    host.revert()
    assert host.tree() == original


def test_a_mask_that_came_later_stays_and_stops_no_revert(host):
    original = host.tree()
    host.site(**LATENCY)
    link(host, OURS[0], "/dev/null")
    assert [notice for notice in host.revert().notices if f"not undone: {OURS[0]} is masked" in notice]
    assert host.tree().keys() ^ original.keys() == {OURS[0]}


def test_a_file_in_place_of_a_folder_is_refused_before_any_write(host):
    host.write(f"{UNITS}/user.slice.d", "")
    before = host.tree()
    with pytest.raises(EpycError, match=r"user\.slice\.d is not a directory"):
        host.site(**LATENCY)
    assert host.tree() == before


def test_running_an_irqbalance_that_the_operator_masked_is_said(host):
    link(host, f"{UNITS}/irqbalance.service", "/dev/null")
    assert "irqbalance.service was masked" in " ".join(host.site(profile="throughput").notices)


def test_no_early_unit_waits_for_a_mount_that_could_be_remote(host):
    host.site(**LATENCY)
    units = [path.read_text() for path in (host.root / UNITS[1:]).glob("epyc-*.service")]
    early = [text for text in units if "Before=sysinit.target" in text]
    assert len(early) == 3
    assert not [text for text in early if re.search("RequiresMountsFor|remote-fs|network-online", text)]
    assert not [text for text in units if "/usr/local" in text]


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("/proc/mounts", "filer:/local /usr/local nfs4 rw,relatime 0 0"),
        ("/proc/mounts", "systemd-1 /usr/local autofs rw,fd=40 0 0"),
        ("/proc/mounts", "/dev/sdb1 /usr/local ext4 ro,relatime 0 0"),
        ("/etc/fstab", "filer:/local\t/usr/local/\tnfs\tdefaults 0 0"),
        ("/etc/fstab", "/dev/sdb1 /usr/local/bin xfs _netdev 0 0"),
    ],
)
def test_nothing_is_put_in_a_folder_that_is_shared_or_read_only(host, table, line):
    host.write(table, f"/dev/sda1 / ext4 rw 0 0\n{line}\n")
    original = host.tree()
    host.site(**LATENCY)
    assert not list((host.root / "usr/local").rglob("*epyc*"))
    assert "workload.slice" in host.read("/usr/bin/epyc-run")
    host.revert()
    assert host.tree() == original


def test_a_mount_that_is_commented_out_or_elsewhere_does_not_count(host):
    host.write("/etc/fstab", "# filer:/local /usr/local nfs defaults\nfiler:/x /usr/local2 nfs defaults\n")
    assert not mounts.is_remote(Sysroot(str(host.root)), "/usr/local/bin")


def test_on_an_immutable_usr_a_login_finds_epyc_run(host):
    host.write("/proc/mounts", "composefs / overlay ro 0 0\n/dev/sda3 /etc xfs rw 0 0\n/dev/sda3 /var xfs rw 0 0\n")
    (host.root / "usr/lib/dracut/modules.d").mkdir(parents=True)
    host.site(**LATENCY)
    assert not list((host.root / "usr").rglob("*epyc*"))
    script = f". {host.root}/etc/profile.d/epyc.sh; echo $PATH"
    folders = subprocess.check_output(["/bin/sh", "-c", script], env={"PATH": "/usr/bin"}, text=True).strip().split(":")
    assert os.access(f"{host.root}{folders[-1]}/epyc-run", os.X_OK)


def test_a_read_only_etc_is_refused_before_any_write(host):
    class ReadOnlyEtc(LiveSysroot):
        def is_read_only(self, path):
            return path.startswith("/etc")

    host.open_host = ReadOnlyEtc
    with pytest.raises(EpycError, match=r"zz-epyc-zone-reclaim\.conf is on a read-only file system"):
        host.check_host(zone_reclaim=1)


def test_the_boot_program_does_not_wake_the_automounter(host, monkeypatch):
    host.site(profile="throughput")
    host.write("/proc/mounts", "systemd-1 /usr/local autofs rw 0 0\n")
    seen, path = [], Sysroot.path
    monkeypatch.setattr(Sysroot, "path", lambda self, name, follow=True: seen.append(name) or path(self, name, follow))
    assert cli.main(["restore", "irq_affinity", str(host.root)]) == 0
    assert "/usr/lib/systemd/system/irqbalance.service" in seen
    assert not [name for name in seen if name.startswith("/usr/local")]


def test_a_record_on_a_network_mount_is_noted(host):
    host.write("/etc/fstab", "filer:/var /var nfs defaults 0 0\n")
    assert "/var/lib/epyc is on a network mount" in " ".join(host.plan(**LATENCY)["notes"])


def test_after_a_lost_record_our_files_are_recognised_and_go(simulated):
    host = Site(simulated(ccxs=2, services=["cron", "tuned"]))
    host.write("/etc/tuned/post_loaded_profile", "")
    host.site(**LATENCY)
    assert host.read("/etc/tuned/post_loaded_profile") == "epyc"
    (host.root / "var/lib/epyc/record.json").unlink()
    host.site(**LATENCY)
    host.revert()
    assert [path for path, (_, body) in host.tree().items() if "epyc" in path and body is not None] == []
    assert host.read("/etc/tuned/post_loaded_profile") == ""


def test_a_revert_without_a_record_names_our_files(host):
    host.site(numa_balancing=False)
    (host.root / "var/lib/epyc/record.json").unlink()
    assert f"not undone: {OURS[4]} is not in the record; remove it by hand" in host.revert().notices


def test_someone_elses_file_under_our_name_comes_back(host):
    host.write(OURS[4], "kernel.numa_balancing = 1\n")
    host.site(numa_balancing=False)
    host.revert()
    assert host.read(OURS[4]) == "kernel.numa_balancing = 1"


@pytest.mark.parametrize(
    ("path", "play"), [("/boot/grub/custom.cfg", "check_host"), (f"{UNITS}/epyc-trial.timer", "site_and_reboot")]
)
def test_a_mask_where_the_trial_boot_writes_is_refused(simulated, path, play):
    host = GrubHost(simulated(ccxs=1))
    link(host, path, "/dev/null")
    with pytest.raises(EpycError, match=f"{path} is masked"):
        getattr(host, play)(kernel_args=["loglevel=6"])
    assert host.boots == []
