# SPDX-License-Identifier: GPL-3.0-or-later
"""Trial boots that end neither in a panic nor by the timer."""

from dataclasses import replace

import pytest

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

# A crash after which the kernel does nothing more, and so does not reboot either.
HANG = """[Unit]
After=basic.target
Before=ssh.service
[Service]
Type=oneshot
ExecStart=sh -c 'until grep -qx active /sys/class/watchdog/watchdog0/state; do sleep 1; done'
ExecStart=sh -c 'echo 0 > /proc/sys/kernel/panic; echo c > /proc/sysrq-trigger'
"""


def falls_back(guest, argument):
    original = guest.run("cat /proc/cmdline")
    settings = {"epyc_kernel_args": [argument], "epyc_reboot": True}
    run = play(guest, "ccx.epyc.site", settings, "--tags", "kernel_cmdline", must_pass=False)
    return "fell back to its old command line" in run.output and guest.run("cat /proc/cmdline") == original


def test_the_watchdog_ends_a_trial_that_hangs_and_is_then_stopped(boot):
    guest = boot("debian13", replace(SMALL, watchdog=True), "watchdog")
    guest.write("/etc/systemd/system/hang.service", HANG)
    assert falls_back(guest, "systemd.wants=hang.service")
    assert "sysrq triggered crash" in guest.serial()
    assert "Rebooting in" not in guest.serial()
    assert guest.run("cat /sys/class/watchdog/watchdog0/state") == "inactive"
    guest.stop()


@pytest.mark.parametrize("recipe", ["debian13", "dracut"])
def test_a_root_that_does_not_mount_falls_back(boot, recipe):
    guest = boot(recipe, SMALL, recipe)
    assert falls_back(guest, "rootfstype=xfs")
    assert "rootfstype=xfs" in guest.serial()
    guest.stop()
