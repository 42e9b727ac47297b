# SPDX-License-Identifier: GPL-3.0-or-later
"""Which loader is in use, and hosts that have none."""

import shutil

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.detect import detect
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.loaders import CMDLINE, ROOT, SYSTEMS, Debian, Ostree, Proxmox, Rhel9, Sdbootutil, Suse, SystemdBoot
from tests.support.site import Site

NETWORK = ["BOOTIF=01-52-54-00-12-34-56", "root=/dev/nfs", "root=live:http://example.org/i", "root=wwinit wwid=1"]


def started_by(system, name):
    path = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
    system.write(path, b"\x06\0\0\0" + f"{name}\0".encode("utf-16-le"))


def without_loader(root):
    system = Debian(root)
    system.path(system.config).unlink()
    return system


@pytest.mark.parametrize("kind", SYSTEMS)
@pytest.mark.parametrize("has_running_line", [True, False])
def test_each_loader_is_found_whatever_the_distribution_calls_itself(kind, has_running_line, tmp_path):
    system = kind(tmp_path)
    system.write("/etc/os-release", "ID=arch\n")
    if not has_running_line:
        system.path("/proc/cmdline").unlink()
    assert detect(Sysroot(str(tmp_path))).name == detect(system.host()).name == kind.loader


def test_proxmox_on_zfs_has_grubs_files_and_is_edited_for_systemd_boot(tmp_path):
    system = Proxmox(tmp_path)
    grub = system.files("etc/default", "boot")
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    assert system.files("etc/default", "boot") == grub


def test_proxmox_with_the_boot_tool_may_still_boot_through_grub(tmp_path):
    system = Proxmox(tmp_path)
    system.write("/proc/cmdline", f"BOOT_IMAGE=/vmlinuz {ROOT}")
    assert detect(system.host()).name == "grub"


@pytest.mark.parametrize(("info", "loader"), [("systemd-boot 252.31", "systemd-boot"), ("GRUB 2.12", "grub")])
def test_with_two_loaders_installed_the_firmware_tells(info, loader, tmp_path):
    SystemdBoot(tmp_path)
    system = Debian(tmp_path)
    system.write("/proc/cmdline", ROOT)
    started_by(system, info)
    assert detect(system.host()).name == loader


def test_suses_grub2_bls_is_sdbootutils(tmp_path):
    system = Sdbootutil(tmp_path)
    system.write("/etc/sysconfig/bootloader", 'LOADER_TYPE="grub2-bls"\n')
    started_by(system, "GRUB2 2.12")
    assert detect(system.host()).name == "sdbootutil"


def test_entries_that_grub_does_not_read_are_no_evidence(tmp_path):
    Rhel9(tmp_path)
    assert detect(Suse(tmp_path).host()).name == "grub2"


def test_an_unknown_loader_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(EpycError, match=r"not identified\) is none of grub, .* set epyc_boot_loader"):
        without_loader(tmp_path / "a").apply(["iommu=pt"])
    system = Debian(tmp_path / "b")
    started_by(system, "Limine 8")
    with pytest.raises(EpycError, match="Limine 8"):
        system.apply(["iommu=pt"])
    system.apply(["iommu=pt"], loader="grub")
    assert system.line() == ["quiet", "iommu=pt"]


def test_a_container_without_a_loader_is_no_failure(tmp_path):
    system = without_loader(tmp_path)
    system.write("/run/.containerenv", "")
    result = system.apply(["iommu=pt"])
    assert [(row["status"], row["detail"]) for row in result["outcomes"]] == [
        ("not_applicable", "this container has no boot loader")
    ]
    assert (result["changed"], result["summary"]["pending"]) == (False, {})


def test_a_capture_without_a_loader_passes_site_and_verify(machine):
    site = Site(machine("epyc-4345p"))
    for run in (site.site(mitigations="off"), site.verify(mitigations="off")):
        assert run.having("not_applicable")["mitigations"]["detail"] == "this sysroot has no boot loader"
        assert run.pending == {}


@pytest.mark.parametrize("sign", NETWORK)
@pytest.mark.parametrize("has_grub", [True, False])
def test_a_network_booted_host_gets_its_arguments_reported(sign, has_grub, tmp_path):
    system = Debian(tmp_path) if has_grub else without_loader(tmp_path)
    system.write("/proc/cmdline", f"BOOT_IMAGE=vmlinuz {sign}")
    before = system.files("etc", "boot")
    result = system.apply(["iommu=pt", "idle=poll"])
    assert {row["status"] for row in result["outcomes"]} == {"not_applicable"}
    assert result["notices"][0].endswith("in its provisioning: iommu=pt idle=poll")
    assert (system.files("etc", "boot"), result["summary"]["pending"]) == (before, {})


def test_an_argument_that_the_installer_left_behind_is_no_network_boot(tmp_path):
    assert detect(Debian(tmp_path, NETWORK[0]).host()).name == "grub"


def test_the_setting_moves_the_arguments_to_another_loader(simulated):
    site = Site(simulated())
    site.write(CMDLINE, f"{ROOT}\n")
    before = site.tree()
    site.role("kernel_cmdline", mitigations="off")
    assert "mitigations=off" in site.read("/etc/default/grub.d/zz-epyc.cfg")
    site.role("kernel_cmdline", boot_loader="Proxmox")
    site.role("kernel_cmdline", max_cstate=1)
    assert site.read(CMDLINE) == f"{ROOT} mitigations=off processor.max_cstate=1"
    assert not (site.root / "etc/default/grub.d/zz-epyc.cfg").exists()
    assert site.role("kernel_cmdline", boot_loader="none").having("not_applicable").keys() == {
        "mitigations",
        "processor.max_cstate",
    }
    assert site.read(CMDLINE) == ROOT
    site.revert()
    assert site.tree() == before


def test_the_setting_alone_changes_nothing(simulated):
    site = Site(simulated())
    before = site.tree()
    site.site(boot_loader="grub")
    assert site.tree() == before


def test_when_another_loader_has_replaced_ours_the_arguments_follow(tmp_path):
    old = Debian(tmp_path)
    old.apply(["iommu=pt"])
    for path in (old.config, "/usr/sbin/update-grub"):
        old.path(path).unlink()
    system = SystemdBoot(tmp_path)
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    assert not list(system.path("/etc/default").rglob("*epyc*"))


def test_revert_with_boot_unmounted_fails_and_forgets_nothing(tmp_path):
    system = Rhel9(tmp_path)
    system.apply(["iommu=pt"])
    system.path("/boot").rename(system.path("/elsewhere"))
    system.path("/boot").mkdir()
    with pytest.raises(EpycError, match="no entry for a Linux kernel"):
        system.revert()
    system.path("/elsewhere").rename(system.path("/boot"))
    system.revert()
    assert system.line() == ["quiet"]


def test_an_ostree_sysroot_lists_the_command(tmp_path):
    result = Ostree(tmp_path).apply(["iommu=pt"], host=Sysroot(str(tmp_path)))
    assert result["not_run"] == ["rpm-ostree kargs --append=iommu=pt"]
    assert {row["status"] for row in result["outcomes"]} == {"not_applicable"}


ENTRY = f"title Linux\nlinux /vmlinuz\noptions {ROOT} quiet\n"


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"/etc/default/grub": ""}, "/etc/default/grub.d/zz-epyc.cfg"),
        ({"/etc/default/grub": "", "/boot/grub/grub.cfg": ""}, "/etc/default/grub.d/zz-epyc.cfg"),
        ({"/etc/default/grub": "", "/boot/grub2/grub.cfg": ""}, "/etc/default/grub"),
        ({"/etc/default/grub": "", "/etc/sysconfig/bootloader": "LOADER_TYPE=grub2-efi"}, "/etc/default/grub"),
        ({"/boot/loader/entries/a.conf": f"{ENTRY}grub_class rhel\n"}, "/boot/loader/entries/a.conf"),
        ({"/boot/loader/entries/a.conf": ENTRY, "/boot/grub2/grub.cfg": ""}, "/boot/loader/entries/a.conf"),
        ({"/efi/loader/entries/a.conf": ENTRY}, "/efi/loader/entries/a.conf"),
        ({CMDLINE: ROOT, "/etc/kernel/proxmox-boot-uuids": "", "/etc/default/grub": ""}, CMDLINE),
        ({CMDLINE: ROOT, "/etc/sysconfig/bootloader": "LOADER_TYPE=systemd-boot"}, CMDLINE),
        ({CMDLINE: ROOT, "/usr/bin/bootctl": "", "/usr/bin/kernel-install": ""}, CMDLINE),
    ],
)
def test_a_capture_that_has_only_some_of_the_boot_files_is_edited_and_comes_back(files, edited, simulated):
    site = Site(simulated(ccxs=1, devices=[]))
    shutil.rmtree(site.root / "boot/grub")
    for path in ("etc/default/grub", "proc/cmdline"):
        (site.root / path).unlink()
    for path, text in files.items():
        site.write(path, text)
    before = site.tree()
    assert [site.site(mitigations="off").changed for _ in range(2)] == [True, False]
    assert "mitigations=off" in site.read(edited)
    site.revert()
    assert site.tree() == before
