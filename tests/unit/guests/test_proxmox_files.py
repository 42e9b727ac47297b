# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading Proxmox's files. The expected values follow from qemu-server's Memory.pm and its parser."""

import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.state.virt import read_virt
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guests import guest_files
from tests.support.guests import files, guest
from tests.support.layouts import layout
from tests.support.proxmox import Proxmox
from tests.support.site import planner

GIB, TWO_MB = 1 << 20, 2 << 10
PINNED = {"reserved": "auto", "hugepages": "guests"}


def pools(plan):
    return {int(node): count for pool in plan["hugepages"] for node, count in pool["nodes"].items() if count}


def script(host, settings):
    return guest_files(planner(host.facts(), **settings))["proxmox.sh"]


@pytest.mark.parametrize(
    ("text", "vcpus", "memory"),
    [
        ("", 1, [(512, "", None)]),
        ("#memory: 1\r\nmemory: current=2048 \r\nsmp: 2\r\ncores: x\r\n", 2, [(2048, "", None)]),
        ("sockets: 2\ncores: 4\nvcpus: 3\nmemory: 64\nmemory: 128", 3, [(128, "", None)]),
        ("memory: 64\n\n[snap]\nmemory: 1\n\n[special:cloudinit]\ncores: 9", 1, [(64, "", None)]),
        ("[snap]\ncores: 9", 1, [(512, "", None)]),
        ("cores: 2\nnuma: 1\nhugepages: 2\n[pending]\nmemory: 64\ndelete: cores,!hugepages", 1, [(64, "", None)]),
        ("numa0: cpus=0,hostnodes=1,memory=512,policy=bind\nhugepages: 2", 1, [(512, "", None)]),
        ("numa: on\nsockets: 2\nmemory: 4096", 2, [(4096, "", None)]),
        ("numa: yes\nsockets: 2\nmemory: 4096\nhugepages: any", 2, [(2048, "0", GIB), (2048, "1", GIB)]),
        ("numa: 1\nsockets: 2\nmemory: 3072\nhugepages: any", 2, [(1536, "0", TWO_MB), (1536, "1", TWO_MB)]),
        ("numa: 1\nmemory: 900\nnuma0: cpus=0,hostnodes=1,memory=512,policy=bind", 1, [(900, "1", None)]),
        ("numa: 1\nsockets: 2\nmemory: 513\nhugepages: 2", 2, [(256, "0", TWO_MB), (257, "1", TWO_MB)]),
        ("numa: 1\nnuma3: cpus=0,hostnodes=0;2-3,memory=512,policy=bind\nnuma8: memory=9", 1, [(512, "0,2-3", None)]),
        (
            "numa: 1\nsockets: 2\nmemory: 5120\nhugepages: 1024\nhotplug: memory",
            2,
            [(3072, "0", GIB), (2048, "1", GIB)],
        ),
        ("numa: 1\nmemory: 2048\nhugepages: any\nhotplug: cpu,memory", 1, [(1024, "0", GIB), (1024, "0", TWO_MB)]),
    ],
)
def test_what_a_vm_takes_at_its_next_start(tmp_path, text, vcpus, memory):
    host = Proxmox(tmp_path)
    (tmp_path / f"sys/kernel/mm/hugepages/hugepages-{GIB}kB").mkdir(parents=True)
    host.write("/etc/pve/qemu-server/100.conf", text)
    host.write("/etc/pve/qemu-server/old.conf", "memory: 1")
    (vm,) = read_virt(Sysroot(str(tmp_path)))["defined"]
    assert (vm["vcpus"], [(one["kb"] >> 10, one["nodes"], one["page_kb"]) for one in vm["memory"]]) == (vcpus, memory)


@pytest.fixture
def pve(simulated):
    """Two nodes of 32G, with CPUs 0-7 and 8-15; siblings are 16 higher, and each two cores share an L3."""
    host = Proxmox(simulated(sockets=2))
    host.create(101, name="web", cores=4, memory=4096)
    return host


def place(host):
    return host.plan(reserved={"cpus": "0,16"}, guests=[{"name": "web", "near": 1}])["guests"][0]["cpus"]


def test_a_running_vm_holds_the_cores_that_it_has_and_those_that_are_pending(pve):
    pve.create(100, cores=4, affinity="8-9,24-25")
    pve.start(100)
    pve.qm(100).set("--affinity", "10-11,26-27")
    assert place(pve) == "12-13,28-29"
    # As after a crash, with the pid taken by another process.
    pve.write("/proc/100000/cmdline", "sleep\x001")
    assert place(pve) == "8-9,24-25"


def test_a_template_holds_nothing_and_a_container_its_cores(pve):
    pve.create(100, template=1, cores=4, affinity="8-15")
    pve.write("/etc/pve/lxc/200.conf", "memory: 512\nlxc.cgroup2.cpuset.cpus = 8-9\n")
    assert place(pve) == "10-11,26-27"
    pve.write("/etc/pve/lxc/201.conf", "memory: 512\n\n[pve:pending]\nmemory: 40960\n")
    with pytest.raises(EpycError, match="would starve the 3 guests"):
        pve.plan(hugepages=[{"size": "1G", "total": "40G"}])


def test_vms_of_one_name_each_count_and_those_that_would_free_the_pool_are_named(pve):
    for vmid, keeps in ((100, 0), (102, 1), (103, 0)):
        pve.create(vmid, name="worker", memory=2048, numa=1, hugepages=1024, keephugepages=keeps)
    plan = pve.plan(**PINNED, guests=[{"name": "web", "near": 1}])
    assert pools(plan) == {0: 6, 1: 4}
    assert any("a VM that lacks keephugepages: 100, 103." in note for note in plan["notes"])


def test_a_vm_that_is_listed_by_its_id_is_counted_once(pve):
    pve.create(101, name="web.example.org", cores=4, memory=40960)
    pve.start(101)
    assert sum(pools(pve.plan(**PINNED, guests=[{"name": "shop", "vmid": 101}])).values()) == 40


def test_the_script_deletes_only_what_is_in_the_way(pve):
    pve.create(101, name="web", cores=4, memory=4096, numa=1, numa1="cpus=2-3,memory=2048", cpu="kvm64,hidden=1")
    pve.qm(101).set(*shlex.split(script(pve, {**PINNED, "guests": [{"name": "web", "near": 1}]}), comments=True)[5:])
    assert (pve.start(101), pve.qm(101).conf["cpu"]) == ({(GIB, 1): 4}, "host,hidden=1")


def test_past_node_9_a_vm_gets_no_pages_and_no_pool(simulated):
    host = Proxmox(simulated(sockets=2, ccxs=8, cores_per_ccx=1, l3_as_numa=True))
    host.create(101, name="web", cores=2, memory=1024)
    settings = {**PINNED, "guests": [{"name": "web", "near": 12}]}
    plan = host.plan(**settings)
    assert (pools(plan), any("one-digit hostnodes" in note for note in plan["notes"])) == ({}, True)
    host.site(**settings)
    assert (host.site(**settings).having("changed"), host.start(101)) == ({}, {})
    with pytest.raises(EpycError, match="give it `hugepages: none`"):
        host.plan(**{**settings, "hugepages": [{"size": "1G", "nodes": {12: 1}}]})


def test_a_script_for_a_host_without_proxmox_leaves_out_pages_past_node_9():
    text = files(layout(sockets=2, ccxs=8, l3_as_numa=True), guest(vcpus=2, memory="1G", near=12, vmid=100))[
        "proxmox.sh"
    ]
    assert ("one-digit hostnodes" in text, "--hugepages" in text) == (True, False)
