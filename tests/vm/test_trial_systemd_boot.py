"""A trial boot through systemd-boot."""

import pytest

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

ENTRIES = "/boot/efi/loader/entries"


@pytest.fixture(scope="module")
def guest(boot):
    return boot("uefi", SMALL)


def test_a_staged_line_is_tried_once_and_promoted(guest):
    settings = {"epyc_kernel_args": ["loglevel=6"]}
    own = guest.run(f"ls {ENTRIES}")
    play(guest, "ccx.epyc.site", settings, "--tags", "kernel_cmdline")
    assert "loglevel" not in guest.run(f"cat {ENTRIES}/a-epyc-good.conf")
    assert "epyc" not in guest.run("bootctl list | grep -F '(default)'")

    play(guest, "ccx.epyc.reboot")

    assert guest.run("cat /proc/cmdline").endswith("loglevel=6 panic=10 systemd.wants=epyc-trial.timer")
    assert guest.run(f"ls {ENTRIES}") == own
    assert guest.run(f"grep ^options {ENTRIES}/{own}").endswith("loglevel=6")
    assert guest.run("ls /sys/firmware/efi/efivars | grep OneShot; cat /proc/sys/kernel/panic") == "0"


def test_a_line_that_panics_falls_back(guest):
    default = guest.run(f"sed -n 's/^options *//p' {ENTRIES}/*")
    settings = {"epyc_kernel_args": ["init=/bin/false"], "epyc_reboot": True}
    assert "fell back to its old command line" in play(guest, "ccx.epyc.site", settings, must_pass=False).output
    assert "Kernel panic" in guest.serial()
    assert guest.run("cat /proc/cmdline").endswith(default)
