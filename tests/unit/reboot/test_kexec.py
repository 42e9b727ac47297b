# SPDX-License-Identifier: GPL-3.0-or-later
"""The trial by kexec, where the loader cannot boot an entry just once. tests/vm has it on real kernels."""

import errno
import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import Staged
from tests.support import loaders
from tests.support.menus import TRIAL, arm, equipped
from tests.support.rebooting import KEXEC_LOADED, NO_NETWORK, PANIC, Killed

GOOD = {"kernel_args": ["loglevel=6"]}


@pytest.fixture
def host(new_host):
    host = new_host()
    host.probe["abstraction"] = "lvm"
    host.write(KEXEC_LOADED, "0\n")
    for path in re.findall(r"(?m)^\s*(?:linux|initrd)\s+(\S+)", host.read("/boot/grub/grub.cfg")):
        host.write(f"/boot/{path.rpartition('/')[2]}", "image")
    return host


def test_a_good_line_is_promoted_and_the_menu_is_never_armed(host):
    original = host.default_line()
    assert host.site_and_reboot(**GOOD)["trial"]
    assert host.boots == [f"{original} loglevel=6 {TRIAL}"]
    assert (host.default_line(), host.own_entries()) == (f"{original} loglevel=6", {})
    assert not [command for command in host.commands if "-reboot" in command]


@pytest.mark.parametrize("bad", [PANIC, NO_NETWORK])
def test_after_a_bad_line_the_next_boot_is_the_old_one(host, bad):
    original = host.default_line()
    host.site(kernel_args=[bad])
    with pytest.raises(EpycError, match=r"fell back to its old command line.*or kexec does not work"):
        host.reboot()
    assert host.boots[1:] == [original] == [host.default_line()]


def test_a_revert_unloads_the_trial_of_a_controller_that_died(host):
    def die(_seconds):
        raise Killed

    disk = host.disk()
    host.site(**GOOD)
    procedure = host.procedure()
    procedure.kexec = die
    for _ in range(2):
        with pytest.raises(Killed):
            procedure.run()
        procedure.boots = 0
    assert host.loaded
    host.revert()
    assert (host.loaded, host.disk()) == (None, disk)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (KEXEC_LOADED, "1", "someone else has loaded a kernel"),
        ("/proc/sys/kernel/kexec_load_disabled", "1", "switched off"),
        ("/proc/sys/kernel/kexec_load_limit_reboot", "0", "switched off"),
        ("/boot/grub/grubenv", "next_entry=memtest\n", "'memtest' next"),
    ],
)
def test_what_stands_in_its_way_is_refused_before_any_drain(host, path, value, cause):
    host.write(path, value)
    host.site(**GOOD)
    with pytest.raises(EpycError, match=cause):
        host.procedure().check()


def test_it_can_be_turned_off_and_is_for_those_who_asked_for_plain_reboots(host):
    host.site(**GOOD)
    with pytest.raises(EpycError, match=r"on lvm.*epyc_reboot_kexec is off"):
        host.reboot(reboot_kexec=False)
    assert host.reboot(reboot_without_trial=True)["trial"] is False
    host.site(kernel_args=["nomce"])
    assert host.reboot(reboot_without_trial=True, reboot_kexec=True)["trial"]


def test_a_staged_bios_change_gets_a_boot_through_the_firmware_on_the_old_line_first(host):
    original = host.default_line()
    host.site(**GOOD)
    host.bios = {"smt": True}
    procedure = host.procedure(**GOOD)
    procedure.firmware = lambda: Staged("LogicalProc=Enabled", True) if host.bios else None
    assert procedure.run()["trial"]
    assert host.boots == [original, f"{original} loglevel=6 {TRIAL}"]
    assert host.default_line().endswith("loglevel=6")


def on_btrfs(kind, root, line="quiet"):
    """The system, a host of it, and the list of what that has loaded."""
    system, loaded = equipped(kind, root, line), []
    system.write(KEXEC_LOADED, "0\n")
    system.apply(["nosmt"])
    for kernel in loaders.KERNELS:
        for name in ("initramfs-{}.img", "initrd.img-{}", "initrd-{}"):
            system.write(f"/boot/{name.format(kernel)}", "12345")
    host = system.host()
    query = host.query
    host.query = lambda argv, *rest: Completed(0, "btrfs\n", "") if "--target=fs" in argv else query(argv, *rest)
    host.load_kernel = lambda *what: loaded.append(what)
    return system, host, loaded


@pytest.mark.parametrize("kind", [loaders.Debian, loaders.Suse, loaders.Rhel8, loaders.Rhel9, loaders.Proxmox])
def test_the_default_entrys_kernel_is_loaded_with_the_line_as_its_loader_would_hand_it_over(kind, tmp_path):
    _, host, loaded = on_btrfs(kind, tmp_path, 'quiet acpi_osi="Windows 2020"')
    assert arm(None, host, kexec=True)["by_kexec"]
    [(kernel, initrd, line)] = loaded
    assert (kernel, initrd) == (f"/boot/vmlinuz-{loaders.KERNELS[-1]}", b"12345\0\0\0")
    # grub_create_loader_cmdline quotes the whole argument.
    quoted = 'acpi_osi="Windows 2020"' if kind is loaders.Proxmox else '"acpi_osi=Windows 2020"'
    assert line.endswith(f"{loaders.ROOT} quiet {quoted} nosmt {TRIAL}")
    assert line.startswith("BOOT_IMAGE=") == (kind is not loaders.Proxmox)


def test_proxmox_tries_its_pinned_kernel(tmp_path):
    system, host, loaded = on_btrfs(loaders.Proxmox, tmp_path)
    system.write("/etc/kernel/proxmox-boot-pin", f"{loaders.KERNELS[0]}\n")
    arm(system, host, kexec=True)
    assert loaded[0][0] == f"/boot/vmlinuz-{loaders.KERNELS[0]}"


def test_a_kernel_that_is_refused_leaves_nothing_armed(tmp_path):
    def refuse(*_):
        raise OSError(errno.EKEYREJECTED, "Key was rejected by service")

    system, host, _ = on_btrfs(loaders.Debian, tmp_path)
    host.load_kernel = refuse
    with pytest.raises(EpycError, match=r"refused to load.*Key was rejected"):
        arm(system, host, kexec=True)
    assert not list(system.path("/").rglob("*trial*"))
    assert system.line() == ["quiet"]
