"""Trial boots through GRUB. The tests share one guest, and each starts where the last one ended."""

import pytest

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

GOOD = {"epyc_kernel_args": ["loglevel=6"], "epyc_thp": "never", "epyc_reboot": True}
DEFAULT_LINE = r"grep -m1 -P '^\s*linux\s' /boot/grub/grub.cfg"
TRACES = "ls /boot/grub/custom.cfg /etc/systemd/system/epyc-trial.* 2>/dev/null; grub-editenv list"
FOREIGN_PLAY = """
- hosts: all
  gather_facts: false
  strategy: free
  roles:
    - {role: ccx.epyc.kernel_cmdline, epyc_kernel_args: [init=/bin/false], epyc_reboot: true}
"""


@pytest.fixture(scope="module")
def guest(boot):
    return boot("base", SMALL)


@pytest.fixture(scope="module", autouse=True)
def original(guest):
    return guest.run("cat /proc/cmdline")


def test_the_last_good_entry_follows_when_dpkg_s_hooks_remove_its_kernel(guest):
    # What the package grub-pc brings, which the image lacks.
    guest.write("/etc/kernel/postrm.d/zz-update-grub", "#!/bin/sh\nexec update-grub\n")
    kernel = guest.run("chmod +x /etc/kernel/postrm.d/zz-update-grub && uname -r")
    guest.run(f"cd /boot && cp vmlinuz-{kernel} vmlinuz-9.9 && cp initrd.img-{kernel} initrd.img-9.9 && update-grub")
    play(guest, "ccx.epyc.site", {"epyc_kernel_args": ["loglevel=6"]}, "--tags", "kernel_cmdline")
    assert "vmlinuz-9.9" in guest.run("cat /boot/grub/custom.cfg")
    hooks = "DEB_MAINT_PARAMS=remove run-parts --exit-on-error --arg=9.9 --arg=/boot/vmlinuz-9.9 /etc/kernel/postrm.d"
    guest.run(f"rm /boot/vmlinuz-9.9 /boot/initrd.img-9.9 && {hooks}")
    entry = guest.run("cat /boot/grub/custom.cfg")
    assert (f"vmlinuz-{kernel}" in entry, "loglevel" in entry) == (True, False)


def test_a_good_line_is_promoted(guest, original):
    play(guest, "ccx.epyc.site", GOOD)
    ours = "transparent_hugepage=never loglevel=6"
    assert guest.run("cat /proc/cmdline") == f"{original} {ours} panic=10 systemd.wants=epyc-trial.timer"
    assert guest.run(DEFAULT_LINE).endswith(ours)
    assert guest.run("cat /proc/sys/kernel/panic; systemctl is-active epyc-trial.timer || true") == "0\ninactive"
    assert guest.run(TRACES) == ""
    assert play(guest, "ccx.epyc.site", GOOD).changed == 0


def test_a_line_that_panics_falls_back(guest, original, tmp_path):
    (tmp_path / "foreign.yml").write_text(FOREIGN_PLAY)
    run = play(guest, tmp_path / "foreign.yml", must_pass=False)
    assert run.rc
    assert "fell back to its old command line" in run.output
    assert "Kernel panic" in guest.serial()
    assert guest.run("cat /proc/cmdline") == f"{original} transparent_hugepage=never loglevel=6"
    assert "init=" not in guest.run(f"update-grub 2>/dev/null; {DEFAULT_LINE}")
    assert guest.run(TRACES) == ""


def test_after_revert_and_a_reboot_the_line_is_the_original(guest, original):
    play(guest, "ccx.epyc.revert", {"epyc_reboot": True})
    assert guest.run("cat /proc/cmdline") == original
    assert guest.run("find /boot /etc /var/lib /usr/local -name '*epyc*' -o -name custom.cfg") == ""
