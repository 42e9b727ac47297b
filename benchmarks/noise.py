# SPDX-License-Identifier: GPL-3.0-or-later
"""Counts the interrupts on an isolated CPU of a guest, under a spinning thread: `python -m benchmarks.noise`.

One guest boots untuned, under tuned's `cpu-partitioning`, and under `latency`. It fails unless `latency` has at most a
tenth of the untuned count, and no more than tuned's worst sample: the two differ by less than their spread.
"""

from __future__ import annotations

import shutil
import sys
from statistics import median

from tools.testhosts.guest import Guest
from tools.testhosts.play import play
from tools.testhosts.system import GUESTS

CPU, SECONDS, SAMPLES = 3, 10, 5
# The spinning thread reads the counts itself, so that nothing else wakes meanwhile. The first sample warms up.
_SPIN = f"""
import os, time
def count():
    rows = (line.split() for line in open("/proc/interrupts").readlines()[1:])
    return sum(int(row[{CPU} + 1]) for row in rows if len(row) > {CPU} + 1)
os.sched_setaffinity(0, [{CPU}])
counts = []
for _ in range({SAMPLES} + 1):
    before, end = count(), time.monotonic() + {SECONDS}
    while time.monotonic() < end:
        pass
    counts.append(count() - before)
print(*counts[1:])
"""
_PARTITION = """set -e
echo isolated_cores=1-3 > /etc/tuned/cpu-partitioning-variables.conf
systemctl enable --now tuned
tuned-adm profile cpu-partitioning
echo '. /etc/tuned/bootcmdline; GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX $TUNED_BOOT_CMDLINE"' >> /etc/default/grub
update-grub"""


def _measure(guest: Guest, label: str, prefix: str = "") -> list[int]:
    counts = [int(word) for word in guest.run(f"{prefix} python3 -", stdin=_SPIN).split()]
    tickless = guest.run("cat /sys/devices/system/cpu/nohz_full")
    print(f"{label}: median {median(counts):.0f} in {SECONDS} s, of {counts}; nohz_full {tickless}", flush=True)
    return counts


def main() -> int:
    guest = Guest("guest", GUESTS / "noise")
    shutil.rmtree(guest.directory, ignore_errors=True)
    try:
        guest.start("network")
        guest.wait()
        untuned = _measure(guest, "untuned")
        guest.run(_PARTITION)
        guest.reboot()
        theirs = _measure(guest, "cpu-partitioning")
        guest.run("tuned-adm off; systemctl disable --now tuned; update-grub")
        play(guest, "ccx.epyc.site", {"epyc_profile": "latency", "epyc_reserved": {"cpus": "0"}})
        guest.reboot()
        ours = _measure(guest, "latency", "epyc-run")
    finally:
        guest.stop()
    return 0 if median(ours) <= min(median(untuned) / 10, max(theirs)) else 1


if __name__ == "__main__":
    sys.exit(main())
