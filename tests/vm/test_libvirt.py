# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `guests` against libvirtd, judged by the kernel's view of the running domains. The tests run in order."""

import dataclasses
import re
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.virt import document, tuning
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.base import tuned_xml
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.domain import tuning_of
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guest_details import planned_guests
from tests.support.layouts import layout
from tests.support.site import planner
from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

DOMAIN = """<domain type='kvm'><name>{name}</name><memory unit='MiB'>64</memory><vcpu>1</vcpu>
<os><type arch='x86_64' machine='q35'>hvm</type></os><features><acpi/></features>
<devices><interface type='user'><model type='virtio'/></interface><controller type='usb' model='none'/>{more}</devices>
</domain>"""
DISK = "<disk type='file'><driver type='raw'/><source file='/var/tmp/web.img'/><target dev='vda' bus='virtio'/></disk>"
# Node 0 has CPUs 0-1, of which the host keeps 0. Node 1 has 2-3 and the NVMe drive.
SETTINGS = {
    "epyc_reserved": "auto",
    "epyc_confine": "slices",
    "epyc_hugepages": "guests",
    "epyc_guest_base_xml": DOMAIN.format(name="base", more=""),
    "epyc_guests": [
        {"name": "web", "vcpus": 2, "memory": "1G", "near": "nvme0"},
        {"name": "new", "vcpus": 1, "memory": "128M", "emulator": "reserved"},
    ],
}


def define(guest, xml):
    guest.run("virsh define /dev/stdin", stdin=xml)


def affinities(guest, name):
    """The allowed CPUs of each of the domain's threads, by the thread's name."""
    text = guest.run(f"grep -hE '^(Name|Cpus_allowed_list)' /proc/$(cat /run/libvirt/qemu/{name}.pid)/task/*/status")
    return dict(re.findall(r"Name:\s*(.*)\nCpus_allowed_list:\s*(\S+)", text))


def huge_mappings(guest, name):
    """The policy, pages by node and page size of each mapping of huge pages."""
    text = guest.run(f"grep ' huge ' /proc/$(cat /run/libvirt/qemu/{name}.pid)/numa_maps")
    return re.findall(r"^\S+ (\S+) .* huge .*?((?:N\d+=\d+ )+)kernelpagesize_kB=(\d+)", text, re.MULTILINE)


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("libvirt", dataclasses.replace(TWO_NODES, node_mb=2048))
    guest.run("modprobe kvm_amd; install -m 666 /dev/null /var/tmp/web.img; truncate -s 1M /var/tmp/web.img")
    define(guest, DOMAIN.format(name="web", more=DISK))
    return guest


@pytest.fixture(scope="module")
def original(guest):
    return guest.run("virsh dumpxml --inactive web")


def test_a_running_domain_is_tuned_in_place_and_reported_but_not_restarted(guest, original):
    pid = guest.run("virsh -q start web >/dev/null && cat /run/libvirt/qemu/web.pid")
    run = play(guest, "ccx.epyc.site", SETTINGS, "--diff")
    assert '+    <vcpupin vcpu="0" cpuset="2"/>' in run.output
    assert "guest web: it runs with other values" in run.output
    assert guest.run("cat /run/libvirt/qemu/web.pid") == pid
    before, after = (ElementTree.fromstring(xml) for xml in (original, guest.run("virsh dumpxml --inactive web")))
    for path in ("uuid", "devices/disk", "devices/interface"):
        assert ElementTree.tostring(after.find(path)) == ElementTree.tostring(before.find(path))


def test_the_domains_start_on_their_cores_and_huge_pages(guest):
    guest.reboot()
    guest.run("modprobe kvm_amd; virsh start web && virsh start new")
    web, new = affinities(guest, "web"), affinities(guest, "new")
    threads = ("CPU 0/KVM", "CPU 1/KVM", "IO iothread1", "qemu-system-x86")
    assert [web[thread] for thread in threads] == ["2", "3", "2-3", "2-3"]
    assert [new.get(thread) for thread in threads] == ["1", None, "0", "0"]
    assert huge_mappings(guest, "new") == [("bind:0", "N0=64 ", "2048")]
    assert huge_mappings(guest, "web") == [("bind:1", "N1=512 ", "2048")]


def test_a_second_run_changes_nothing(guest):
    run = play(guest, "ccx.epyc.site", SETTINGS)
    assert run.changed == 0
    assert "it runs with other values" not in run.output


def test_verify_finds_the_one_thread_that_was_moved(guest):
    thread = "$(basename $(dirname $(grep -l 'CPU 1/KVM' /proc/$(cat /run/libvirt/qemu/web.pid)/task/*/comm)))"
    guest.run(f"echo 2 > /sys/fs/cgroup$(cut -d: -f3 /proc/{thread}/cgroup)/cpuset.cpus")
    run = play(guest, "ccx.epyc.verify", SETTINGS, must_pass=False)
    assert set(re.findall(r"drift: (\w+: [^;]*)", run.output)) == {
        "guests: guest web: wanted vCPU 1 on 3, found vCPU 1 on 2"
    }


def test_revert_gives_the_domain_back_and_undefines_none(guest, original):
    play(guest, "ccx.epyc.revert")
    assert guest.run("virsh dumpxml --inactive web") == original
    assert "cputune" not in guest.run("virsh dumpxml --inactive new")
    assert sorted(guest.run("virsh list --name").split()) == ["new", "web"]


@pytest.mark.parametrize(
    "settings",
    [
        {"guests": [{"name": "wide", "vcpus": 272, "memory": "200G"}]},
        {"guests": [{"name": "deep", "vcpus": 2, "memory": "300G"}]},
        {"guests": [{"name": "shared", "vcpus": 200, "memory": "8G"}], "guest_mode": "shared"},
    ],
    ids=["over 255 vCPUs", "a cell without vCPUs", "shared"],
)
def test_libvirtd_keeps_the_tuning_of_guests_too_large_to_start_here(guest, settings):
    machine = layout(generation="genoa", sockets=2, ccxs=12, cores_per_ccx=8, memory_gb=512)
    (planned,) = planned_guests(planner(machine, profile="virtualization", **settings))
    define(guest, tuned_xml(planned))
    root = document.parse(guest.run(f"cat /etc/libvirt/qemu/{planned.name}.xml"), planned.name)
    assert tuning.differing(root, tuning.parts_for(root, tuning_of(planned))) == []
