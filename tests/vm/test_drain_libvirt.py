# SPDX-License-Identifier: GPL-3.0-or-later
"""The `libvirt` hooks against libvirtd. The tests run in order."""

from tests.support.drains import run_hook, until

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
