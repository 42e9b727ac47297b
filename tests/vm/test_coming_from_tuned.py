# SPDX-License-Identifier: GPL-3.0-or-later
"""What tuned's own profiles change in a kernel is either done by our nearest profile, or explained in the manual."""

import re
from fnmatch import fnmatchcase

import pytest

from tools.testhosts.play import play
from tools.testhosts.system import CHECKOUT

NEAREST = {
    "throughput-performance": "throughput",
    "hpc-compute": "hpc",
    "virtual-host": "virtualization",
    "network-latency": "latency",
    "cpu-partitioning": "latency",
}
# The same CPUs for both: the host keeps CPU 0.
PARTITION = "isolated_cores=1-3\n"
RESERVED = {"virtualization": {"cpus": "0"}, "latency": {"cpus": "0"}}
# Each line is a name, a tab and a value. A file counts if its owner can read and write it.
SNAPSHOT = r"""
import glob, os, re, subprocess
PLACES = ("/proc/sys", "/sys/kernel/mm", "/sys/kernel/debug/sched", "/sys/module", "/sys/devices/virtual/workqueue",
          "/sys/devices/system/cpu", "/sys/devices/system/machinecheck", *glob.glob("/sys/block/*/queue"))
paths = [f"{folder}/{name}" for place in PLACES for folder, _, names in os.walk(place) for name in names]
for path in [*paths, "/proc/irq/default_smp_affinity"]:
    try:
        if os.stat(path).st_mode & 0o600 == 0o600 and not path.endswith(("uevent", "stat_refresh", "ns_last_pid")):
            name = path[10:].replace("/", ".") if path.startswith("/proc/sys/") else path
            print(name, " ".join(open(path).read().split()), sep="\t")
    except (OSError, UnicodeError):
        pass
pins = {open(path).read().strip() for path in glob.glob("/proc/irq/*/mgmt0*/../smp_affinity_list")
        + glob.glob("/proc/irq/*/fast0*/../smp_affinity_list")}
print("IRQs", sorted(pins), sep="\t")
held = subprocess.run("ls -l /proc/*/fd | grep -c cpu_dma_latency", shell=True, capture_output=True, text=True)
print("/dev/cpu_dma_latency", held.stdout.strip(), sep="\t")
with open("/etc/tuned/bootcmdline") as tuned, open("/boot/grub/grub.cfg") as grub:
    words = re.search(r'TUNED_BOOT_CMDLINE="?([^"\n]*)', tuned.read())[1].split()
    words += re.search(r"\n\s*linux\s+\S+(.*)", grub.read())[1].split()
for word in set(words) - {"$tuned_params"}:
    print(*(f"{word}=".split("=")[:2]), sep="\t")
"""


def snapshot(guest):
    lines = guest.run("python3 -", stdin=SNAPSHOT).splitlines()
    return {name: value for name, _, value in (line.partition("\t") for line in lines)}


def explained():
    """The names in the first column of the manual's table."""
    section = (CHECKOUT / "docs/neighbours.md").read_text().partition("## What differs")[2]
    cells = re.findall(r"(?m)^\| (.+?) \|", section)
    return [name.partition("=")[0] for cell in cells for name in re.findall(r"`(.+?)`", cell)]


@pytest.fixture(scope="module")
def guest(boot):
    return boot("network")


@pytest.fixture(scope="module")
def changes(guest):
    """By profile of tuned's. A reboot then ends what tuned does not take back."""
    guest.write("/etc/tuned/cpu-partitioning-variables.conf", PARTITION)
    # Until the reboot, so that an interrupt which irqbalance moves does not count as tuned's change.
    guest.run("systemctl stop irqbalance")
    guest.run("cp /boot/grub/grub.cfg /etc/default/grub /root/; systemctl start tuned; tuned-adm off")
    before, found = snapshot(guest), {}
    for profile in NEAREST:
        guest.run(f"tuned-adm profile {profile}")
        found[profile] = {name: value for name, value in snapshot(guest).items() if before.get(name) != value}
        guest.run("tuned-adm off")
    guest.run("systemctl stop tuned; cp /root/grub.cfg /boot/grub/; cp /root/grub /etc/default/")
    guest.reboot()
    return found


@pytest.mark.parametrize("profile", dict.fromkeys(NEAREST.values()))
def test_each_difference_has_its_reason(guest, changes, profile):
    play(guest, "ccx.epyc.site", {"epyc_profile": profile, "epyc_reserved": RESERVED.get(profile)})
    ours, missing = snapshot(guest), {}
    for theirs in (name for name, nearest in NEAREST.items() if nearest == profile):
        assert len(changes[theirs]) >= 3
        for name, value in changes[theirs].items():
            print(f"{theirs}: {name} = {value}; {profile}: {ours.get(name)}")
            if ours.get(name) != value and not any(fnmatchcase(name, f"*{one}") for one in explained()):
                missing[name] = value
    assert missing == {}
