# SPDX-License-Identifier: GPL-3.0-or-later
"""The hardware watchdog during a trial boot: systemd feeds it, so a kernel that hangs is reset into the old line."""

from __future__ import annotations

from ..host import Host
from ..resources.run import Run
from ..systemd import DAEMON_RELOAD

_DROP_IN = "/etc/systemd/system.conf.d/epyc-trial.conf"
# The one that systemd opens.
_DEVICE = "/sys/class/watchdog/watchdog0"
_SECONDS = 120


def is_free(host: Host) -> bool:
    """One in use guards the trial already, and may fence a cluster. With `nowayout` it could never be stopped."""
    state, nowayout, identity = (host.value(f"{_DEVICE}/{name}") for name in ("state", "nowayout", "identity"))
    return (state, nowayout) == ("inactive", "0") and identity != "Software Watchdog"


def install(run: Run, trial_seconds: int) -> None:
    """The reload tells the running systemd to leave it on over a kexec, which so is guarded from its start."""
    if is_free(run.host):
        values = f"RuntimeWatchdogSec={_SECONDS}\nKExecWatchdogSec={max(trial_seconds, _SECONDS)}\n"
        run.write_file(_DROP_IN, f"# Written by ccx.epyc for one trial boot.\n[Manager]\n{values}", 0o644)
        run.later(DAEMON_RELOAD)


def remove(run: Run) -> None:
    if run.host.exists(_DROP_IN):
        run.later(DAEMON_RELOAD)
        run.save()
        run.host.remove(_DROP_IN)
