# SPDX-License-Identifier: GPL-3.0-or-later
"""Proxmox's VMs, with a stand-in for qm, but a real QEMU, systemd and kernel. The tests run in order."""

import dataclasses
import re
from pathlib import Path

import pytest

from tests.support import qm
from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

VMS = {
    101: "cores: 2\nhookscript: local:snippets/own.sh\nmemory: 128\nname: web\n",
    102: "cpu: qemu64,flags=+aes\nmemory: 64\nname: small.example.org\n",
}
# Node 0 has CPUs 0-1, of which the host keeps 0. Node 1 has 2-3.
SETTINGS = {
    "epyc_reserved": "auto",
    "epyc_hugepages": "guests",
    "epyc_guests": [{"name": "small", "vmid": 102, "emulator": "reserved"}, {"name": "*"}],
}
WEB = {"CPU 0/TCG": "2", "CPU 1/TCG": "3", "kvm": "2-3", "call_rcu": "2-3"}
SMALL = {"CPU 0/TCG": "1", "kvm": "0", "call_rcu": "0"}


def pid(vmid):
    return f"$(cat /run/qemu-server/{vmid}.pid)"


def affinities(guest, vmid, names):
    text = guest.run(f"grep -hE '^(Name|Cpus_allowed_list)' /proc/{pid(vmid)}/task/*/status")
    print(text)
    found = dict(re.findall(r"Name:\s*(.*)\nCpus_allowed_list:\s*(\S+)", text))
    return {name: found.get(name) for name in names}


def settle(guest, vmid):
    """Wait for the unit that the scope started, without starting it."""
    unit = f"epyc-pin@{vmid}.service"
    guest.run(f"while systemctl list-jobs --no-legend | grep -qF {unit}; do sleep 1; done", timeout=180)
    print(guest.run(f"journalctl --no-pager -o short-precise -n 12 -u {unit} -u {vmid}.scope"))


def start(guest, vmid):
    guest.run(f"qm start {vmid} >/tmp/qm.log 2>&1 </dev/null || {{ cat /tmp/qm.log; false; }}")
    settle(guest, vmid)


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("libvirt13", dataclasses.replace(TWO_NODES, node_mb=1536))
    guest.run("mkdir -p /etc/pve/qemu-server /var/lib/vz/snippets")
    guest.write("/usr/sbin/qm", Path(qm.__file__).read_text())
    guest.write("/var/lib/vz/snippets/own.sh", '#!/bin/sh\necho "$1 $2" >>/run/own.log\n')
    guest.run("chmod +x /usr/sbin/qm /var/lib/vz/snippets/own.sh; ln -sf qemu-system-x86_64 /usr/bin/kvm")
    for vmid, text in VMS.items():
        guest.write(f"/etc/pve/qemu-server/{vmid}.conf", text)
    return guest


def test_a_running_vm_gets_pending_options_and_is_left_alone(guest):
    start(guest, 101)
    before = guest.run(f"echo {pid(101)}")
    run = play(guest, "ccx.epyc.site", SETTINGS, "--diff")
    assert "+affinity: 2-3" in run.output
    assert "qm reboot 101" in " ".join(run.output.split())
    assert guest.run("cat /etc/pve/qemu-server/101.conf").startswith(f"{VMS[101]}\n[PENDING]\n")
    assert guest.run(f"echo {pid(101)}") == before
    assert set(affinities(guest, 101, WEB).values()) == {"0-3"}


def test_each_thread_is_pinned_when_a_vm_starts_in_its_scope(guest):
    guest.run("qm stop 101; rm /run/own.log")
    start(guest, 101)
    start(guest, 102)
    assert guest.run(f"cat /proc/{pid(101)}/cgroup").strip() == "0::/qemu.slice/101.scope"
    assert (affinities(guest, 101, WEB), affinities(guest, 102, SMALL)) == (WEB, SMALL)


def test_the_owners_hookscript_still_runs(guest):
    assert guest.run("cat /run/own.log").splitlines() == ["101 pre-start", "101 post-start"]


def test_the_vms_use_the_whole_pool_on_their_nodes(guest):
    for vmid, node, pages in ((101, 1, 64), (102, 0, 32)):
        assert re.search(
            rf" bind:{node} .* N{node}={pages} kernelpagesize_kB=2048",
            guest.run(f"grep ' huge ' /proc/{pid(vmid)}/numa_maps"),
        )
        pool = f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB"
        assert guest.run(f"cat {pool}/nr_hugepages {pool}/free_hugepages").split() == [str(pages), "0"]


def test_a_failed_start_ends_the_wait_and_does_not_block_the_next(guest):
    guest.run("qm stop 102; qm set 102 --args -no-such-flag; ! qm start 102 2>/dev/null")
    settle(guest, 102)
    guest.run("qm set 102 --delete args")
    start(guest, 102)
    assert affinities(guest, 102, SMALL) == SMALL


def test_verify_finds_the_one_thread_that_was_moved(guest):
    guest.run(f"taskset -pc 2 $(basename $(dirname $(grep -l 'CPU 1/' /proc/{pid(101)}/task/*/comm)))")
    run = play(guest, "ccx.epyc.verify", SETTINGS, must_pass=False)
    assert set(re.findall(r"drift: (\w+: [^;]*)", " ".join(run.output.split()))) == {
        "guests: threads of web: wanted vCPU 1 on 3, found vCPU 1 on 2"
    }


def test_revert_gives_the_files_back_and_later_starts_are_not_pinned(guest):
    play(guest, "ccx.epyc.revert")
    assert set(affinities(guest, 102, SMALL).values()) == {"1"}
    guest.run("qm stop 101; qm stop 102")
    assert {vmid: guest.run(f"cat /etc/pve/qemu-server/{vmid}.conf").strip() + "\n" for vmid in VMS} == VMS
    assert guest.run("find /etc/systemd/system -name '*epyc*' -o -name '*.scope.d'").strip() == ""
    start(guest, 101)
    assert set(affinities(guest, 101, WEB).values()) == {"0-3"}
