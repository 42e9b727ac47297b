# SPDX-License-Identifier: GPL-3.0-or-later
"""The real timer: a trial boot that the controller cannot reach goes back to the old line by itself."""

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

NO_SSH = "systemd.mask=ssh.service"


def test_the_timer_ends_a_trial_that_nobody_confirms(boot):
    guest = boot("debian13", SMALL)
    original = guest.run("cat /proc/cmdline")
    settings = {"epyc_kernel_args": [NO_SSH], "epyc_reboot": True, "epyc_reboot_trial_timeout": 45}
    run = play(guest, "ccx.epyc.site", {**settings, "epyc_reboot_timeout": 400}, must_pass=False)
    assert "fell back to its old command line" in run.output
    assert NO_SSH in guest.serial()
    assert "Kernel panic" not in guest.serial()
    assert guest.run("cat /proc/cmdline") == original
    assert NO_SSH not in guest.run("cat /boot/grub/grub.cfg")
