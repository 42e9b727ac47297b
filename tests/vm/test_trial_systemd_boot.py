"""A trial boot through systemd-boot."""

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

ENTRIES = "/boot/efi/loader/entries"


def test_a_staged_line_is_tried_once_and_promoted(boot):
    guest = boot("uefi", SMALL)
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
