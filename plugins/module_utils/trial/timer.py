# SPDX-License-Identifier: GPL-3.0-or-later
"""The timer that ends a trial boot which nobody confirms, and the other traces of that boot."""

from __future__ import annotations

import re

from .. import systemd
from ..boot.trial_args import PANIC_SECONDS, TIMER, running_line
from ..host import Host
from ..resources.run import Run
from ..systemd import DAEMON_RELOAD

_SERVICE = TIMER.replace(".timer", ".service")
_PANIC = "/proc/sys/kernel/panic"
# Without dependencies, both also work in a boot that never gets as far as basic.target.
_UNIT = """\
# Written by ccx.epyc for one trial boot.
[Unit]
Description=Return from an unconfirmed trial boot (ccx.epyc)
DefaultDependencies=no
IgnoreOnIsolate=yes
"""


def units(seconds: int) -> dict[str, str]:
    return {
        f"{systemd.UNIT_DIR}/{_SERVICE}": (
            f"{_UNIT}SuccessAction=reboot\nFailureAction=reboot\n\n[Service]\nType=oneshot\nExecStart=/bin/true\n"
        ),
        f"{systemd.UNIT_DIR}/{TIMER}": (
            f"{_UNIT}Conflicts=shutdown.target\n\n[Timer]\nOnBootSec={seconds}\nAccuracySec=1\n"
        ),
    }


def obstacle(host: Host) -> str | None:
    if not host.has_systemd():
        return "systemd is not running, so no timer could end the trial"
    masked = [path for path in units(0) if host.readlink(path)]
    return f"{masked[0]} is masked, so no timer could end the trial" if masked else None


def install(run: Run, seconds: int) -> None:
    for path, text in units(seconds).items():
        run.write_file(path, text, 0o644)


def cancel(run: Run) -> None:
    """Let the running trial boot go on as an ordinary one."""
    if run.host.exists(f"{systemd.UNIT_DIR}/{TIMER}"):
        run.command(["systemctl", "stop", TIMER])
    if run.host.value(_PANIC) == str(PANIC_SECONDS):
        run.host.poke(_PANIC, _usual_panic(run.host))
        for program in ("/usr/lib/systemd/systemd-sysctl", "/lib/systemd/systemd-sysctl"):
            if run.host.exists(program):
                run.later([program, "--prefix=kernel.panic"])
                break


def remove(run: Run) -> None:
    for path in units(0):
        run.host.remove(path)
    run.later(DAEMON_RELOAD)


def _usual_panic(host: Host) -> str:
    """What the kernel would have started with: the line's own value, or the one it was built with."""
    config = host.value(f"/boot/config-{host.value('/proc/sys/kernel/osrelease')}") or ""
    built_in = re.findall(r"^CONFIG_PANIC_TIMEOUT=(-?\d+)$", config, re.MULTILINE)
    given = re.findall(r"(?:^|\s)panic=(-?\d+)(?!\S)", running_line(host).partition(" -- ")[0])
    return str(["0", *built_in, *given][-1])
