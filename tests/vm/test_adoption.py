# SPDX-License-Identifier: GPL-3.0-or-later
"""Running domains are adopted by a pattern, judged by the kernel's view of them. The tests run in order."""

import json
import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from tools.testhosts.play import play

DOMAIN = """<domain type='qemu'><name>{name}</name><memory unit='MiB'>{mb}</memory><vcpu>{vcpus}</vcpu>{more}
<os><type arch='x86_64' machine='q35'>hvm</type></os><features><acpi/></features>
<devices><controller type='usb' model='none'/></devices></domain>"""
# Node 0 has CPUs 0-1, of which the host keeps 0. Node 1 has 2-3.
SETTINGS = {"epyc_reserved": "auto", "epyc_hugepages": "guests", "epyc_guests": [{"name": "*"}]}
DOMAINS = {
    "db": {"vcpus": 2, "mb": 128, "more": ""},
    # Pinned by hand, to the core that the host cannot give up.
    "web": {"vcpus": 1, "mb": 64, "more": "<cputune><vcpupin vcpu='0' cpuset='0'/></cputune>"},
}


def pid(guest, name):
    return guest.run(f"cat /run/libvirt/qemu/{name}.pid").strip()


def vcpu_cpus(guest, name):
    """The CPUs that the kernel allows each vCPU's thread."""
    text = guest.run(f"grep -hE '^(Name|Cpus_allowed_list)' /proc/{pid(guest, name)}/task/*/status")
    print(text)
    return [parse(cpus) for _, cpus in sorted(re.findall(r"Name:\s*CPU (\d+)/.*\nCpus_allowed_list:\s*(\S+)", text))]


def huge_pages(guest, name):
    text = guest.run(f"grep ' huge ' /proc/{pid(guest, name)}/numa_maps")
    return re.findall(r"N\d+=\d+", text)


def planned(guest):
    return json.loads((guest.directory / f"epyc-report/{guest.name}.json").read_text())["plan"]


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("libvirt13")
    for name, size in DOMAINS.items():
        guest.run(f"virsh define /dev/stdin && virsh start {name}", stdin=DOMAIN.format(name=name, **size))
    return guest


@pytest.fixture(scope="module")
def originals(guest):
    return [guest.run(f"virsh dumpxml --inactive {name}") for name in DOMAINS]


def test_running_domains_are_adopted_at_their_own_sizes_and_keep_running(guest, originals):
    pids = [pid(guest, name) for name in DOMAINS]
    run = play(guest, "ccx.epyc.site", SETTINGS)
    assert [pid(guest, name) for name in DOMAINS] == pids
    assert (vcpu_cpus(guest, "db"), vcpu_cpus(guest, "web")) == ([{0, 1, 2, 3}] * 2, [{0}])
    plan = planned(guest)
    assert [(one["name"], one["vcpus"], one["memory_mb"]) for one in plan["guests"]] == [("db", 2, 128), ("web", 1, 64)]
    assert [(one["from"], one["to"]) for one in plan["moves"]] == [("any CPU", "CPUs 2-3"), ("CPUs 0", "CPUs 1")]
    assert "cannot start" not in run.output


def test_they_restart_on_their_planned_cpus_and_pages(guest):
    # Without an operating system, a domain ignores its power button.
    for name in DOMAINS:
        guest.run(f"virsh destroy {name} && virsh start {name}")
    assert [one["pins"] for one in planned(guest)["guests"]] == [[2, 3], [1]]
    assert (vcpu_cpus(guest, "db"), vcpu_cpus(guest, "web")) == ([{2}, {3}], [{1}])
    assert (huge_pages(guest, "db"), huge_pages(guest, "web")) == (["N1=64"], ["N0=32"])


def test_a_second_run_changes_nothing_and_has_nothing_to_move(guest):
    run = play(guest, "ccx.epyc.site", SETTINGS)
    assert (run.changed, planned(guest)["moves"]) == (0, [])
    assert {one["kind"] for one in planned(guest)["map"]} == {"host", "guest"}
    assert "other values" not in run.output
    assert "cannot start" not in run.output


def test_the_pages_are_not_reverted_from_under_them(guest):
    run = play(guest, "ccx.epyc.revert", {"epyc_revert_roles": ["memory"]}, must_pass=False)
    assert run.rc
    assert "db, web would no longer start" in " ".join(run.output.split())


def test_revert_gives_the_definitions_back(guest, originals):
    for name in DOMAINS:
        guest.run(f"virsh destroy {name}")
    play(guest, "ccx.epyc.revert")
    assert [guest.run(f"virsh dumpxml --inactive {name}") for name in DOMAINS] == originals
