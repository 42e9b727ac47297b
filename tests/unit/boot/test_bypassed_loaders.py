# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts whose line does not come from the loader's files. kernelstub's names are from its installer.py and nvram.py."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.loaders import FILE_SYSTEMS, ROOT, SYSTEMS, Debian, SystemdBoot

STUB_INFO = "/sys/firmware/efi/efivars/StubInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
SETTINGS = "/etc/kernelstub/configuration"
OURS = ["iommu=pt"]


def boot_image(system, line=f"{ROOT} quiet"):
    system.write(STUB_INFO, b"\x06\0\0\0" + "systemd-stub 257.7\0".encode("utf-16-le"))
    system.write("/proc/cmdline", line)


def install_kernelstub(system):
    system.write(SETTINGS, "{}")
    system.write(f"{system.folder}/Acme-current.conf", f"linux /EFI/Acme-1f/vmlinuz.efi\noptions {ROOT} quiet\n")
    system.write("/boot/efi/loader/loader.conf", "default Acme-current\n")


def assert_refused(system, cause, **options):
    before = system.files()
    for check in (True, False):
        with pytest.raises(EpycError, match=cause):
            system.apply(OURS, check=check, **options)
    assert system.files() == before


@pytest.mark.parametrize("kind", SYSTEMS)
def test_a_unified_image_is_refused_beside_any_loaders_files(kind, tmp_path):
    system = kind(tmp_path)
    boot_image(system)
    for options in ({}, {"loader": kind.loader}, {"host": Sysroot(str(tmp_path))}):
        assert_refused(system, "unified kernel image.*epyc_boot_loader to none$", **options)


def test_a_unified_image_without_any_loader_is_named(tmp_path):
    system = Debian(tmp_path)
    system.path(system.config).unlink()
    boot_image(system)
    assert_refused(system, "unified kernel image")


def test_the_operator_can_say_that_grub_hands_the_image_its_line(tmp_path):
    system = Debian(tmp_path)
    boot_image(system, f"BOOT_IMAGE=/linux.efi {ROOT} quiet")
    assert_refused(system, "or to grub if the image does take its line from GRUB")
    system.apply(OURS, loader="grub")
    assert system.line() == ["quiet", *OURS]


def test_kernelstubs_entry_is_refused(tmp_path):
    system = SystemdBoot(tmp_path)
    install_kernelstub(system)
    for loader in (None, "systemd-boot"):
        assert_refused(system, f"kernelstub writes .* from {SETTINGS}", loader=loader)


def test_kernelstub_without_a_loader_is_refused_beside_grubs_files(tmp_path):
    system = Debian(tmp_path)
    system.write(SETTINGS, "{}")
    system.write("/proc/cmdline", f"initrd=EFI/Acme-1f/initrd.img {ROOT}")
    assert_refused(system, "kernelstub writes")


@pytest.mark.parametrize("kind", [Debian, SystemdBoot])
def test_settings_that_kernelstub_left_behind_are_no_obstacle(kind, tmp_path):
    system = kind(tmp_path)
    system.write(SETTINGS, "{}")
    system.apply(OURS)
    assert system.line() == ["quiet", *OURS]


@pytest.mark.parametrize("kind", FILE_SYSTEMS)
@pytest.mark.parametrize("way_out", [{}, {"add": OURS, "loader": "none"}])
def test_what_was_written_beside_a_unified_image_can_be_taken_out(kind, way_out, tmp_path):
    system = kind(tmp_path)
    before = system.files("etc", "boot")
    system.apply(OURS)
    boot_image(system)
    system.apply(**way_out)
    assert system.line() == ["quiet"]
    assert {path: text for path, text in system.files("etc", "boot").items() if text} == {
        path: text for path, text in before.items() if text
    }


def test_what_was_written_to_kernelstubs_entry_can_be_taken_out(tmp_path):
    system = SystemdBoot(tmp_path)
    install_kernelstub(system)
    before = system.files("etc", "boot")
    system.path(SETTINGS).unlink()
    system.apply(OURS)
    system.write(SETTINGS, "{}")
    system.revert()
    assert system.files("etc", "boot") == before
