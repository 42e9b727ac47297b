# SPDX-License-Identifier: GPL-3.0-or-later
"""The arguments that only a trial boot has."""

from __future__ import annotations

import re

from ..host import Host

PANIC_SECONDS = 10
TIMER = "epyc-trial.timer"
# Nothing else starts the timer, so no other boot has it. The argument also tells a trial boot from any other.
_MARK = f"systemd.wants={TIMER}"
_ADDED = re.compile(rf" panic={PANIC_SECONDS}(?: rd\.shell=0 rd\.emergency=reboot rd\.timeout=\d+)? {re.escape(_MARK)}")


def trial_words(dracut_seconds: int | None) -> list[str]:
    """initramfs-tools obeys `panic=`. Left alone, dracut waits for the root device for ever, or opens a shell."""
    dracut = ["rd.shell=0", "rd.emergency=reboot", f"rd.timeout={dracut_seconds}"] if dracut_seconds else []
    return [f"panic={PANIC_SECONDS}", *dracut, _MARK]


def is_trial_boot(host: Host) -> bool:
    return _MARK in (host.value("/proc/cmdline") or "").split()


def running_line(host: Host) -> str:
    """The running kernel's line, as it is in any boot but the trial."""
    return _ADDED.sub("", host.value("/proc/cmdline") or "")
