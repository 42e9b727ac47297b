# SPDX-License-Identifier: GPL-3.0-or-later
"""Boot Loader Specification entries, grubenv and /etc/kernel/cmdline."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.detect import detect
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.loaders import (
    CMDLINE,
    DEFAULTS,
    KERNELS,
    MACHINE,
    ROOT,
    Proxmox,
    Rhel8,
    Rhel9,
    Sdbootutil,
    SystemdBoot,
    grubenv,
)

OLD, NEW = KERNELS


def test_rhel_9_gets_the_arguments_in_every_place_that_a_line_can_come_from(tmp_path):
    system = Rhel9(tmp_path, "quiet $tuned_params")
    system.apply(["iommu=pt"])
    assert [system.options(kernel) for kernel in KERNELS] == [f"{ROOT} quiet $tuned_params iommu=pt"] * 2
    assert system.read(CMDLINE) == f"{ROOT} quiet iommu=pt\n"
    assert 'GRUB_CMDLINE_LINUX="quiet \\$tuned_params iommu=pt"\n' in system.read(DEFAULTS)
    assert system.commands == []


def test_rhel_8_gets_them_in_grubenv_which_keeps_its_size(tmp_path):
    system = Rhel8(tmp_path)
    system.apply(["iommu=pt"])
    saved = f"{MACHINE}-{NEW}"
    assert system.read(system.environment) == grubenv(
        saved_entry=saved, kernelopts=f"{ROOT} quiet iommu=pt", boot_success=0
    )
    assert system.options(NEW) == "$kernelopts $tuned_params"
    assert not system.path(CMDLINE).exists()
    system.write(system.environment, system.read(system.environment).replace("boot_success=0", "boot_success=1"))
    system.revert()
    assert system.read(system.environment) == grubenv(saved_entry=saved, kernelopts=f"{ROOT} quiet", boot_success=1)


def test_rhel_8_on_uefi_has_its_files_on_the_efi_partition(tmp_path):
    system = Rhel8(tmp_path)
    system.path("/boot/efi/EFI").mkdir(parents=True)
    system.path("/boot/grub2").rename(system.path("/boot/efi/EFI/rocky"))
    system.path("/boot/grub2").mkdir()
    system.path(system.environment).symlink_to("../efi/EFI/rocky/grubenv")
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    assert system.path(system.environment).is_symlink()


def test_an_argument_of_tuned_that_would_win_is_refused_with_its_file(tmp_path):
    system = Rhel8(tmp_path)
    system.write(system.environment, grubenv(**system.variables(), tuned_params="iommu=soft"))
    with pytest.raises(EpycError, match="conflicts with iommu=soft in /boot/grub2/grubenv"):
        system.apply(["iommu=pt"])


@pytest.mark.parametrize("kind", [Rhel9, SystemdBoot])
def test_another_systems_entries_are_left_and_a_cloned_images_are_not(kind, tmp_path):
    system = kind(tmp_path)
    other = "title Other\nversion 9\nlinux /other\noptions root=/dev/sdb1\n"
    system.write(f"{system.folder}/other.conf", other)
    system.write(f"{system.folder}/memtest.conf", "title Memtest\nefi /memtest.efi\n")
    system.write("/etc/machine-id", "f" * 32)
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    assert system.read(f"{system.folder}/other.conf") == other


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"options {ROOT}\noptions\tsplash quiet\n", f"options {ROOT}\noptions\tquiet iommu=pt\n"),
        (f"# options x\r\noptions {ROOT} splash\r\n", f"# options x\r\noptions {ROOT} iommu=pt\r\n"),
        (f"title a\roptions {ROOT} splash\rid b\r", f"title a\roptions {ROOT} iommu=pt\rid b\r"),
        (f"  options   {ROOT}  splash  ", f"  options   {ROOT} iommu=pt   "),
    ],
)
def test_the_layout_of_an_entry_is_kept(old, new, tmp_path):
    system = SystemdBoot(tmp_path)
    system.write(system.entry(NEW), f"linux /vmlinuz\n{old}")
    system.apply(["iommu=pt"], ["splash"])
    assert system.read(system.entry(NEW)) == f"linux /vmlinuz\n{new}"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(SystemdBoot, "{}\nquiet iommu=pt\n# end\n"), (Proxmox, "{} iommu=pt\nquiet\n# end\n")],
)
def test_a_command_line_file_of_several_lines_is_read_as_its_tool_reads_it(kind, expected, tmp_path):
    system = kind(tmp_path)
    system.write(CMDLINE, f"{ROOT}\nquiet\n# end\n")
    system.apply(["iommu=pt"])
    assert system.read(CMDLINE) == expected.format(ROOT)


def test_an_entry_that_boot_counting_has_renamed_is_still_reverted(tmp_path):
    system = SystemdBoot(tmp_path)
    counted = system.path(system.entry(f"{NEW}+3"))
    system.path(system.entry(NEW)).rename(counted)
    system.apply(["iommu=pt"])
    counted.rename(system.path(system.entry(NEW)))
    system.revert()
    assert system.line() == ["quiet"]


def test_the_default_entry_is_the_chosen_one_or_else_the_newest(tmp_path):
    rhel, systemd = Rhel9(tmp_path / "a"), SystemdBoot(tmp_path / "b")
    assert [detect(system.host()).default_entry().kernel for system in (rhel, systemd)] == [f"/vmlinuz-{NEW}"] * 2
    rhel.write(rhel.environment, grubenv(saved_entry=f"Linux ({OLD})"))
    systemd.write("/boot/efi/loader/loader.conf", "default *-70*\n")
    assert [detect(system.host()).default_entry().kernel for system in (rhel, systemd)] == [f"/vmlinuz-{OLD}"] * 2


def test_sdbootutil_is_not_held_to_other_snapshots_entries(tmp_path):
    system = Sdbootutil(tmp_path, "rootflags=subvol=@/.snapshots/7/snapshot")
    system.write_entry("4.0-3", f"{ROOT} rootflags=subvol=@/.snapshots/3/snapshot")
    system.apply(["iommu=pt"])
    assert system.line()[-1] == "iommu=pt"
    assert not system.apply(["iommu=pt"])["changed"]


def remove_entries(system):
    for kernel in KERNELS:
        system.path(system.entry(kernel)).unlink()


@pytest.mark.parametrize(
    ("kind", "spoil", "cause"),
    [
        (Rhel9, remove_entries, "/boot/loader/entries has no entry"),
        (Rhel8, lambda system: system.write(system.environment, grubenv()), "grubenv lacks; run `grub2-mkconfig"),
        (Rhel9, lambda system: system.write_entry(OLD, f'{ROOT} a="b'), r'-70\.conf, line 5: " is never closed'),
        (SystemdBoot, remove_entries, "mount the boot partition"),
        (SystemdBoot, lambda system: (remove_entries(system), system.write("/efi/EFI/Linux/a.efi", "")), "unified"),
        (Proxmox, lambda system: system.write(CMDLINE, f"quiet\n{ROOT}\n"), "first line of /etc/kernel/cmdline"),
        (Sdbootutil, lambda system: system.path(CMDLINE).unlink(), "/etc/kernel/cmdline is missing"),
        (Sdbootutil, lambda system: system.write(f"{CMDLINE}.d/x", "iommu=soft"), "in /etc/kernel/cmdline.d/x"),
        (Proxmox, lambda system: system.path("/usr/sbin/proxmox-boot-tool").unlink(), "is not installed"),
    ],
)
def test_a_host_on_which_the_arguments_would_not_arrive_is_refused(kind, spoil, cause, tmp_path):
    system = kind(tmp_path)
    spoil(system)
    before = system.files()
    with pytest.raises(EpycError, match=cause):
        system.apply(["iommu=pt"])
    assert system.files() == before


def test_sdbootutil_does_not_get_to_overwrite_the_last_good_entry(tmp_path):
    system = Sdbootutil(tmp_path)
    system.apply(["iommu=pt"])
    assert f"options {ROOT} quiet\n" in system.read(f"{system.folder}/a-epyc-good.conf")
