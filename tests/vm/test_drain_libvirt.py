# SPDX-License-Identifier: GPL-3.0-or-later
"""The `libvirt` hooks against libvirtd. The tests run in order."""

import re

import pytest

from tests.support.drains import run_hook, until
from tools.testhosts.play import play

# An operating system that does nothing but obey the power button, through the ACPI ports that SeaBIOS sets up.
BOOT_SECTOR = (
    "ba0206 b80001 ef"  # enable the button's event, in port 0x602
    "fb f4 ba0006 ed f6c401 74f5"  # sleep until port 0x600 shows it
    "ba0406 b80020 ef f4"  # enter S5, through port 0x604
)
# Under nested KVM in an emulated guest, a domain never gets as far as its boot sector.
DOMAIN = """<domain type='qemu'><name>{name}</name><memory unit='MiB'>64</memory><vcpu>1</vcpu>
<os><type arch='x86_64' machine='pc'>hvm</type></os><features><acpi/></features>
<devices><controller type='usb' model='none'/><memballoon model='none'/>{disk}</devices></domain>"""
DISK = "<disk type='file'><driver type='raw'/><source file='/var/tmp/{name}.img'/><target dev='hda' bus='ide'/></disk>"


def listed(guest, options=""):
    return sorted(guest.run(f"virsh list --name {options}").split())


@pytest.fixture(scope="module")
def guest(boot):
    """`web` and `db` run and obey; `saved` runs and does not; `spare` is off. `web` and `spare` start at boot."""
    guest = boot("libvirt13")
    sector = f'bytes.fromhex("{BOOT_SECTOR}").ljust(510) + bytes([0x55, 0xAA]) + bytes(2**20 - 512)'
    for name in ("web", "db"):
        guest.run(
            f"python3 - && chmod 666 /var/tmp/{name}.img", stdin=f"open('/var/tmp/{name}.img', 'wb').write({sector})"
        )
    for name in ("web", "db", "saved", "spare"):
        disk = DISK.format(name=name) if name in ("web", "db") else ""
        guest.run("virsh define /dev/stdin", stdin=DOMAIN.format(name=name, disk=disk))
    guest.run("virsh 'autostart web; autostart spare; start web; start db; start saved'")
    return guest


def test_paused_and_transient_domains_are_refused_beforehand(guest):
    guest.run("virsh suspend saved")
    guest.run("virsh create /dev/stdin", stdin=DOMAIN.format(name="brief", disk=""))
    run = run_hook(guest, "libvirt_drain", must_pass=False)
    assert "brief is transient" in run.output
    assert "saved is paused" in run.output
    assert listed(guest, "--state-running") == ["brief", "db", "web"]
    guest.run("virsh destroy brief && virsh resume saved")


def test_a_drain_that_runs_out_of_time_destroys_nothing_and_is_undone(guest):
    def only_one_is_left():
        run = run_hook(guest, "libvirt_drain", must_pass=False, epyc_reboot_drain_timeout=5)
        return "have not shut down: saved." in run.output

    until(only_one_is_left, "the other domains to shut down")
    assert listed(guest) == ["saved"]
    run_hook(guest, "libvirt_undrain")
    assert listed(guest) == ["db", "saved", "web"]
    assert listed(guest, "--all --autostart") == ["spare", "web"]


def test_a_rollout_brings_back_what_ran_with_its_tuning(guest):
    # Node 0 has CPUs 0-1, of which the host keeps 0. Node 1 has 2-3 and the NVMe drive.
    small = {"vcpus": 1, "memory": "64M", "cpu_mode": "keep"}
    settings = {
        "epyc_reserved": {"cpus": "0"},
        "epyc_hugepages": "guests",
        "epyc_guests": [{"name": "web", "near": "nvme0", **small}],
        "epyc_reboot": True,
        "epyc_reboot_drain": "libvirt",
        "epyc_kernel_args": ["loglevel=6"],
    }
    guest.run("virsh managedsave saved")
    play(guest, "ccx.epyc.site", settings)
    assert "loglevel=6" in guest.run("cat /proc/cmdline")
    assert listed(guest) == ["db", "web"]
    assert listed(guest, "--all --with-managed-save") == ["saved"]
    assert listed(guest, "--all --autostart") == ["spare", "web"]
    process = "/proc/$(cat /run/libvirt/qemu/web.pid)"
    threads = guest.run(f"grep -hE '^(Name|Cpus_allowed_list)' {process}/task/*/status")
    assert re.findall(r"CPU 0/\S+\nCpus_allowed_list:\s*(\S+)", threads) in (["2"], ["3"]), threads
    assert re.search(r" huge .* N1=32 kernelpagesize_kB=2048", guest.run(f"cat {process}/numa_maps"))
