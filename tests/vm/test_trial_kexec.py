# SPDX-License-Identifier: GPL-3.0-or-later
"""Trials where GRUB cannot write its environment block: /boot on software RAID under BIOS, and on LVM under UEFI."""

import pytest

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

ADD_PARTITIONS = "printf '4400MiB,400MiB\\n4800MiB,400MiB\\n' | sfdisk --append --force /dev/vda; partx -u /dev/vda"
LAYOUTS = {
    "raid": "DEVICE=/dev/md0; mdadm --create $DEVICE --run --assume-clean --level 1 --raid-devices 2 /dev/vda[23]",
    "lvm": "DEVICE=/dev/system/boot; vgcreate system /dev/vda[34]; lvcreate --yes --size 500M --name boot system",
}
MOVE_BOOT = """
mkfs.ext4 -q -L boot $DEVICE
umount /boot/efi || true
mount $DEVICE /mnt && mv /boot/* /mnt && umount /mnt
sed -i '1a LABEL=boot /boot ext4 noatime 0 0' /etc/fstab
mount $DEVICE /boot && mount -a
if [ -d /sys/firmware/efi ]; then grub-install --removable --no-nvram; else grub-install /dev/vda; fi
update-grub
sync
"""
LINE = ("--tags", "kernel_cmdline")


@pytest.fixture(scope="module", params=LAYOUTS)
def guest(boot, request):
    guest = boot(request.param, SMALL, request.param)
    guest.run("sh -e", stdin=f"{ADD_PARTITIONS}\nudevadm settle\n{LAYOUTS[request.param]}\n{MOVE_BOOT}")
    assert request.param in guest.run("grub-probe --target=abstraction /boot/grub/grubenv")
    yield guest
    guest.stop()


def arguments(guest):
    return guest.run("cat /proc/cmdline").split()[1:]


def test_a_line_that_panics_falls_back_and_a_good_one_is_promoted(guest):
    original = arguments(guest)
    run = play(
        guest, "ccx.epyc.site", {"epyc_kernel_args": "init=/bin/false", "epyc_reboot": True}, *LINE, must_pass=False
    )
    assert "fell back to its old command line" in run.output
    assert "kexec_core: Starting new kernel" in guest.serial()
    assert "Kernel panic" in guest.serial()
    # GRUB has read the kernel from the new /boot.
    assert guest.run("cat /proc/cmdline").startswith("BOOT_IMAGE=/vmlinuz-")
    assert arguments(guest) == original

    good = {"epyc_kernel_args": "loglevel=6", "epyc_reboot": True}
    play(guest, "ccx.epyc.site", good, *LINE)
    assert arguments(guest) == [*original, "loglevel=6", "panic=10", "systemd.wants=epyc-trial.timer"]
    assert guest.run(r"grep -m1 -P '^\s*linux\s' /boot/grub/grub.cfg").split()[2:] == [*original, "loglevel=6"]
    traces = "find /boot /etc /var/lib/epyc -name '*epyc-trial*' -o -name trial.pyz -o -name custom.cfg"
    assert guest.run(f"{traces}; grub-editenv list; cat /sys/kernel/kexec_loaded") == "0"
