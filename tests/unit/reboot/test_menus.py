"""Each loader's entries and one-shot boot, and the hosts on which there is none."""

import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from tests.support import loaders
from tests.support.menus import TRIAL, WITH_ONE_SHOT, arm, equipped

# The shape of a cloud image's entry with GRUB_SAVEDEFAULT, a password, and its root on a btrfs subvolume.
UBUNTU = """menuentry 'Ubuntu' --class os --unrestricted $menuentry_id_option 'gnulinux-simple-1' {
	recordfail
	savedefault
	search --no-floppy --fs-uuid --set=root 1
	if [ "${initrdfail}" = 1 ]; then
		linux	/vmlinuz-6.8 root=/dev/vda2 ro rootflags=subvol=@ quiet
		initrd	/initrd.img-6.8
	else
		linux	/vmlinuz-6.8 root=/dev/vda2 ro rootflags=subvol=@ quiet panic=-1
	fi
	initrdfail
}
"""


@pytest.mark.parametrize("kind", WITH_ONE_SHOT)
def test_the_new_line_is_booted_once_while_every_kernel_keeps_the_old_one(kind, tmp_path):
    system = equipped(kind, tmp_path, 'quiet acpi_osi="Windows 2020"')
    files, old = system.files("boot", "etc", "var"), f'{loaders.ROOT} quiet acpi_osi="Windows 2020"'
    system.apply(["nosmt"])
    assert re.search(f" {old}$", system.entry_text("a-epyc-good"), re.MULTILINE)

    assert arm(system)["armed"]

    assert system.once.removesuffix(".conf").lstrip("~") == "a-epyc-trial"
    entry = system.entry_text("a-epyc-trial")
    assert re.search(f" {old} nosmt {TRIAL}$", entry, re.MULTILINE)
    assert re.findall(r"(?m)^\s*(?:linux|initrd)\s+\S+?-(5[\d.-]*\d)", entry) == ["5.14.0-503"] * 2
    assert not re.search(r"(?m)^version", entry)
    assert system.line() == ["quiet", "acpi_osi=Windows 2020"]
    assert "OnBootSec=60" in system.read("/etc/systemd/system/epyc-trial.timer")
    system.revert()
    assert system.once is None
    assert system.files("boot", "etc", "var") == files


def test_the_copy_of_an_entry_keeps_what_boots_and_drops_what_would_repeat_it(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.write(system.config, UBUNTU)
    request = {"items": [{"kind": "cmdline", "name": "linux", "arg": "nosmt", "rank": 0}], "per_layout": False}
    wanted = {"wanted": {"args": {**request, "memo": None}}, "events": {"cmdline:linux": {"step": "hold"}}}
    loaders.change(system.host(), {"request": {"kernel_cmdline": wanted}}, False, False)
    assert arm(system)["armed"]
    entry = system.entry_text("a-epyc-trial")
    assert "--unrestricted {" in entry
    assert "search --no-floppy" in entry
    assert f"if true; then\n\t\tlinux\t/vmlinuz-6.8 {loaders.ROOT} rootflags=subvol=@ quiet nosmt {TRIAL}\n" in entry
    assert not re.search("recordfail|savedefault|initrdfail|panic=-1", entry)


@pytest.mark.parametrize(("kind", "cause"), [(loaders.Proxmox, "proxmox-boot-tool"), (loaders.Ostree, "rpm-ostree")])
def test_loaders_without_a_one_shot_boot_say_so(kind, cause, tmp_path):
    system = equipped(kind, tmp_path)
    system.apply(["nosmt"])
    result = arm(system)
    assert cause in result["obstacle"]
    assert (result["armed"], system.once, system.line()) == (False, None, ["quiet", "nosmt"])


@pytest.mark.parametrize("kind", [loaders.Debian, loaders.Rhel9])
@pytest.mark.parametrize(
    ("target", "answer", "cause"),
    [
        ("abstraction", Completed(0, "lvm\n", ""), "on lvm"),
        ("abstraction", Completed(0, "diskfilter mdraid1x\n", ""), "mdraid1x"),
        ("fs", Completed(0, "zfs\n", ""), "on zfs"),
        ("fs", Completed(0, "btrfs\n", ""), "on btrfs"),
        ("fs", Completed(1, "", "unknown filesystem"), "cannot tell"),
    ],
)
def test_no_trial_where_grub_could_not_clear_next_entry(kind, target, answer, cause, tmp_path):
    system = equipped(kind, tmp_path)
    system.apply(["nosmt"])
    host = system.host()
    host.query = lambda argv, *_: answer if f"--target={target}" in argv else Completed(0, "", "")
    assert cause in arm(system, host)["obstacle"]
    assert not list(system.path("/etc").rglob("epyc-trial*"))


def test_someone_elses_next_entry_is_left_alone(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.apply(["nosmt"])
    system.tool("grub-reboot", "memtest")
    assert "'memtest'" in arm(system)["obstacle"]
    system.revert()
    assert system.once == "memtest"


def test_a_line_with_no_room_for_the_trials_arguments_gets_no_trial(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.apply(["x=" + "y" * 1960])
    assert "no room" in arm(system)["obstacle"]


@pytest.mark.parametrize("kind", [loaders.Suse, loaders.Rhel9])
def test_a_last_good_entry_that_is_made_again_for_a_new_kernel_lacks_the_untried_arguments(kind, tmp_path):
    system = equipped(kind, tmp_path)
    system.apply(["nosmt"])
    # The record's entry is for a kernel that has since been removed.
    record = "/var/lib/epyc/record.json"
    system.write(record, re.sub('"kernel": "[^"]*"', '"kernel": "/vmlinuz-removed"', system.read(record)))
    system.apply(["nosmt"])
    assert "vmlinuz-removed" not in system.read(record)
    assert re.search(f" {loaders.ROOT} quiet$", system.entry_text("a-epyc-good"), re.MULTILINE)


def test_our_entries_move_with_the_loader(tmp_path):
    old = equipped(loaders.Debian, tmp_path)
    old.apply(["nosmt"])
    for path in (old.config, "/usr/sbin/update-grub"):
        old.path(path).unlink()
    system = equipped(loaders.SystemdBoot, tmp_path)
    system.apply(["nosmt"])
    assert not system.path("/boot/grub/custom.cfg").exists()
    assert re.search(f" {loaders.ROOT} quiet$", system.entry_text("a-epyc-good"), re.MULTILINE)


def test_the_trials_entry_keeps_a_root_that_only_grub_mkconfig_knows(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.write("/etc/default/grub", 'GRUB_CMDLINE_LINUX_DEFAULT="quiet"\n')
    system.write(system.config, UBUNTU)
    request = {"items": [{"kind": "cmdline", "name": "linux", "arg": "nosmt", "rank": 0}], "per_layout": False}
    wanted = {"wanted": {"args": {**request, "memo": None}}, "events": {"cmdline:linux": {"step": "hold"}}}
    loaders.change(system.host(), {"request": {"kernel_cmdline": wanted}}, False, False)
    assert arm(system)["armed"]
    assert {"root=/dev/vda2", "rootflags=subvol=@", "nosmt"} <= set(system.entry_text("a-epyc-trial").split())
