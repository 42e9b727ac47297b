# SPDX-License-Identifier: GPL-3.0-or-later
"""A UEFI guest with systemd-boot, from the first run to revert. The tests run in order."""

import json
import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.proxmox import SHOW_ENTRIES
from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

SETTINGS = {
    "epyc_thp": "never",
    "epyc_mitigations": "off",
    "epyc_hugepages": [{"size": "2M", "nodes": {"0": 16, "1": 24}}],
    "epyc_kernel_args": ['acpi_osi="Windows 2020"', "nohz_full=1-3", "rcu_nocbs=1-3", "isolcpus=domain,1-3"],
    "epyc_kernel_args_absent": ["norandmaps"],
}
OURS = (
    "transparent_hugepage=never hugepagesz=2M hugepages=0:16,1:24 mitigations=off "
    'acpi_osi="Windows 2020" nohz_full=1-3 rcu_nocbs=1-3 isolcpus=domain,1-3'
)
# The kernel boots with each of these, and ignores it.
IGNORED = ["mitigatons=off", "amd_pstate=passive"]
WITH_IGNORED = {**SETTINGS, "epyc_kernel_args": SETTINGS["epyc_kernel_args"] + IGNORED}
BOOT_FILES = "cd /boot/efi/loader/entries && tail -n +1 /etc/kernel/cmdline *"


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("uefi", TWO_NODES)
    guest.boot_files = guest.run(BOOT_FILES)
    return guest


def reported(guest):
    return json.loads((guest.directory / "epyc-report/guest.json").read_text())


def test_the_kernel_obeys_after_a_reboot(guest):
    assert play(guest, "ccx.epyc.site", WITH_IGNORED).changed
    guest.reboot()
    running = guest.run("cat /proc/cmdline")
    assert OURS in running
    assert "norandmaps" in guest.boot_files
    assert "norandmaps" not in running
    files = "cpu/isolated cpu/nohz_full node/node[01]/hugepages/hugepages-2048kB/nr_hugepages"
    assert guest.run(f"cd /sys/devices/system && cat {files}").split() == ["1-3", "1-3", "16", "24"]
    assert guest.run("cat /proc/sys/kernel/randomize_va_space").strip() == "2"


def test_a_reinstalled_kernel_keeps_the_arguments_and_a_second_run_changes_nothing(guest):
    guest.run("rm /boot/efi/loader/entries/$(cat /etc/machine-id)-*.conf")
    guest.run("apt-get install -y --reinstall linux-image-$(uname -r)")
    assert OURS in guest.run("cat /boot/efi/loader/entries/$(cat /etc/machine-id)-$(uname -r).conf")
    assert not play(guest, "ccx.epyc.site", WITH_IGNORED).changed


def test_verify_names_the_ignored_arguments_and_nothing_waits_for_a_reboot(guest):
    assert play(guest, "ccx.epyc.verify", WITH_IGNORED, must_pass=False).rc != 0
    found = {row["item"]: row["status"] for row in reported(guest)["verify"]["items"] if row["status"] != "ok"}
    assert found == {"mitigatons": "drift", "amd_pstate": "drift"}


def test_revert_gives_the_boot_files_back(guest):
    play(guest, "ccx.epyc.revert", {})
    assert guest.run(BOOT_FILES) == guest.boot_files


def test_proxmoxs_entries_can_be_read_from_a_partition_that_stays_unmounted(guest):
    guest.run("echo options a > /boot/efi/loader/entries/proxmox-1.conf && umount /boot/efi")
    shown = guest.run(f"unshare --mount sh -c {shlex.quote(SHOW_ENTRIES)} sh /dev/disk/by-label/ESP; ls /mnt")
    assert shown == "==> /mnt/loader/entries/proxmox-1.conf <==\noptions a"
