# SPDX-License-Identifier: GPL-3.0-or-later
"""The timer that ends a trial boot which nobody confirms, and the other traces of that boot."""

from __future__ import annotations

import re

from .. import systemd
from ..boot.trial_args import PANIC_SECONDS, TIMER, running_line
from ..host import Host
from ..record.store import FOLDER
from ..resources import program
from ..resources.run import Run
from ..systemd import DAEMON_RELOAD

_TIMER_FILE = f"{systemd.UNIT_DIR}/{TIMER}"
_SERVICE_FILE = _TIMER_FILE.replace(".timer", ".service")
# A copy of its own, since a host may have no other use for the boot program.
_PROGRAM = f"{FOLDER}/trial.pyz"
_PANIC = "/proc/sys/kernel/panic"
# Without dependencies, both also work in a boot that never gets as far as basic.target.
_UNIT = """\
# Written by ccx.epyc for one trial boot.
[Unit]
Description=Return from an unconfirmed trial boot (ccx.epyc)
DefaultDependencies=no
IgnoreOnIsolate=yes
"""


def obstacle(host: Host) -> str | None:
    if not host.has_systemd():
        return "systemd is not running, so no timer could end the trial"
    masked = [path for path in (_SERVICE_FILE, _TIMER_FILE) if host.readlink(path)]
    return f"{masked[0]} is masked, so no timer could end the trial" if masked else None


def install(run: Run, seconds: int, waits_for_work: bool) -> None:
    """The service reboots when its command fails. So only a command that can run, and finds work, holds it back."""
    command = "/bin/false"
    if waits_for_work:
        run.write_file(_PROGRAM, program.build(), 0o644)
        command = f"{systemd.quoted(run.host.python())} -I -S {_PROGRAM} has-work"
    service = f"FailureAction=reboot\n\n[Service]\nType=oneshot\nTimeoutStartSec=120\nExecStart={command}\n"
    timer = f"Conflicts=shutdown.target\n\n[Timer]\nOnBootSec={seconds}\nOnUnitInactiveSec=60\nAccuracySec=1\n"
    run.write_file(_SERVICE_FILE, _UNIT + service, 0o644)
    run.write_file(_TIMER_FILE, _UNIT + timer, 0o644)


def cancel(run: Run) -> None:
    """Let the running trial boot go on as an ordinary one."""
    if run.host.exists(_TIMER_FILE):
        run.command(["systemctl", "stop", TIMER])
    if run.host.value(_PANIC) == str(PANIC_SECONDS):
        run.host.poke(_PANIC, _usual_panic(run.host))
        for tool in ("/usr/lib/systemd/systemd-sysctl", "/lib/systemd/systemd-sysctl"):
            if run.host.exists(tool):
                run.later([tool, "--prefix=kernel.panic"])
                break


def remove(run: Run) -> None:
    for path in (_SERVICE_FILE, _TIMER_FILE, _PROGRAM):
        run.host.remove(path)
    run.later(DAEMON_RELOAD)


def _usual_panic(host: Host) -> str:
    """What the kernel would have started with: the line's own value, or the one it was built with."""
    config = host.value(f"/boot/config-{host.value('/proc/sys/kernel/osrelease')}") or ""
    built_in = re.findall(r"^CONFIG_PANIC_TIMEOUT=(-?\d+)$", config, re.MULTILINE)
    given = re.findall(r"(?:^|\s)panic=(-?\d+)(?!\S)", running_line(host).partition(" -- ")[0])
    return str(["0", *built_in, *given][-1])
