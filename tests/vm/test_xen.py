# SPDX-License-Identifier: GPL-3.0-or-later
"""A host boots Xen with the planned line, and xl agrees with the plan. The tests run in order."""

import json
import re

import pytest

from tools.testhosts.play import play

# Node 0 has CPUs 0-1 and node 1 has 2-3, so dom0 gets 0 and 2, which Xen's own dom0_vcpus_pin could not give it.
SETTINGS = {
    "epyc_reserved": {"per": "node", "cores": 1},
    "epyc_governor": "performance",
    "epyc_install_packages": False,
    "epyc_xen": {"dom0_memory": "768M"},
    "epyc_guests": [{"name": "db", "vcpus": 2, "memory": "256M"}],
}
LINE = "dom0_mem=768M,max:768M dom0_max_vcpus=2 cpufreq=xen:performance"


def pins(guest, domain):
    return re.findall(r"(\S+) / \S+$", guest.run(f"xl vcpu-list {domain}"), re.MULTILINE)[1:]


@pytest.fixture(scope="module")
def guest(boot):
    return boot("xen")


def test_the_plan_is_for_the_machine_and_not_for_dom0(guest):
    play(guest, "ccx.epyc.site", SETTINGS)
    report = json.loads((guest.directory / "epyc-report" / "guest.json").read_text())
    assert guest.run("cat /sys/devices/system/node/online") == "0"
    assert [node["cpus"] for node in report["facts"]["nodes"]] == ["0-1", "2-3"]
    assert report["plan"]["xen"] == {"args": LINE.split(), "dom0_cpus": "0,2"}
    assert report["plan"]["guests"][0]["pins"] == [1, 3]


def test_xen_boots_with_the_planned_line_and_dom0_on_its_cores(guest):
    guest.reboot()
    assert re.search(f"^xen_commandline +: .*com1=115200,8n1 {LINE}$", guest.run("xl info"), re.MULTILINE)
    memory_mb, vcpus = map(int, guest.run("xl list Domain-0").splitlines()[1].split()[2:4])
    assert (memory_mb, vcpus) == (pytest.approx(768, abs=4), 2)
    assert pins(guest, "Domain-0") == ["0", "2"]


def test_a_guest_is_created_on_its_cores_with_memory_from_both_nodes(guest):
    def free_mb():
        return [int(mb) for mb in re.findall(r"^ +\d: +\d+ +(\d+) +\d+,\d+$", guest.run("xl info -n"), re.MULTILINE)]

    before = free_mb()
    guest.write("/etc/xen/db.cfg", 'type = "pvh"\nkernel = "/vmlinuz"\nmemory = 64\n')
    guest.run('ln -sf /boot/vmlinuz-$(uname -r) /vmlinuz; xl create -p /etc/xen/db.cfg "$(cat /etc/xen/epyc/db.cfg)"')
    assert pins(guest, "db") == ["1", "3"]
    assert [old - new for old, new in zip(before, free_mb(), strict=True)] == [pytest.approx(128, abs=10)] * 2


def test_a_second_run_changes_nothing_and_verify_passes(guest):
    assert play(guest, "ccx.epyc.site", SETTINGS).changed == 0
    play(guest, "ccx.epyc.verify", {**SETTINGS, "epyc_verify_fail_on_pending": True})


def test_revert_frees_dom0_and_the_line(guest):
    play(guest, "ccx.epyc.revert")
    assert pins(guest, "Domain-0") == ["all", "all"]
    assert "dom0_mem" not in guest.run("cat /boot/grub/grub.cfg")
