# SPDX-License-Identifier: GPL-3.0-or-later
"""Tuning Proxmox's VMs through a stand-in for qm. tests/vm/test_proxmox.py has a real QEMU and systemd."""

import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import cli
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.resources.vcpu_pins import await_vcpus
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.proxmox import Proxmox
from tests.support.site import Site

GIB = 1 << 20
WEB = {"name": "web", "cores": 4, "memory": 4096}
SNAPSHOT = "\n[before]\ncores: 1\nmemory: 512\n"
PINNED = {"reserved": "auto", "hugepages": "guests"}
ALL = {**PINNED, "guests": [{"name": "*", "near": 1}]}
ON_CORES = {
    "kvm": "10-11,26-27",
    "worker": "10-11,26-27",
    "CPU 0/KVM": "10",
    "CPU 1/KVM": "26",
    "CPU 2/KVM": "11",
    "CPU 3/KVM": "27",
}


@pytest.fixture
def pve(simulated):
    """Two nodes of 32G, with CPUs 0-7 and 8-15; siblings are 16 higher, and each two cores share an L3.

    The host keeps the first L3 of each node.
    """
    host = Proxmox(simulated(sockets=2))
    host.create(101, SNAPSHOT, **WEB)
    return host


def listing(**keys):
    return {**PINNED, "guests": [{"name": "web", "near": 1, **keys}]}


def pools(plan):
    return {(pool["size_kb"], int(node)): n for pool in plan["hugepages"] for node, n in pool["nodes"].items() if n}


def live_pages(host, node):
    return int(host.read(f"/sys/devices/system/node/node{node}/hugepages/hugepages-{GIB}kB/nr_hugepages"))


def said(run_or_plan):
    return "\n".join(run_or_plan["notes"] if isinstance(run_or_plan, dict) else run_or_plan.notices)


def run_pin_unit(host, monkeypatch, vmid=101):
    monkeypatch.setattr(cli, "open_host", host.open_host)
    assert cli.main(["pin", str(vmid), str(host.root)]) == 0


def test_a_vm_is_checked_tuned_verified_and_reverted(pve):
    pve.create(
        101, SNAPSHOT, **WEB, cpu="x86-64-v2-AES,flags=+pcid", cipassword="sesame", hookscript="local:snippets/a"
    )
    before = pve.tree()
    run = pve.site(check=True, **ALL)
    (diff,) = (diff for result in run.results for diff in result.get("diff", []) if diff["after_header"] == "vm 101")
    assert (diff["before"], "cpu: host,flags=+pcid\n" in diff["after"]) == ("cpu: x86-64-v2-AES,flags=+pcid\n", True)
    assert (pve.tree(), pve.sets) == (before, [])

    assert "keep their hookscripts, which must not pin threads too: web" in said(pve.plan(**ALL))
    pve.site(**ALL)
    assert pve.qm(101).conf == {
        "name": "web",
        "sockets": "1",
        "cores": "4",
        "memory": "4096",
        "affinity": "10-11,26-27",
        "balloon": "0",
        "numa": "1",
        "numa0": "cpus=0-3,hostnodes=1,memory=4096,policy=bind",
        "cpu": "host,flags=+pcid",
        "hugepages": "1024",
        "keephugepages": "1",
        "cipassword": "sesame",
        "hookscript": "local:snippets/a",
    }
    assert (pve.text(101).endswith(SNAPSHOT), live_pages(pve, 1)) == (True, 4)
    assert "sesame" not in str(pve.facts()) + pve.read("/var/lib/epyc/record.json")
    assert (pve.site(**ALL).changed, len(pve.sets), pve.verify(**ALL).having("drift")) == (False, 1, {})

    pve.qm(101).set("--delete", "keephugepages")
    assert pve.verify(**ALL).having("drift")["vm 101"]["found"] == "other values in keephugepages"
    pve.revert()
    assert pve.tree() == before


def test_two_large_vms_use_the_pool_that_is_made_for_them(simulated):
    host = Proxmox(simulated(sockets=2, memory_gb=252))
    for vmid, name in ((100, "a"), (101, "b")):
        host.create(vmid, name=name, cores=8, memory=102400)
        host.start(vmid)
    settings = {**PINNED, "guests": [{"name": name, "vcpus": 8, "memory": "100G"} for name in "ab"]}
    host.site(**settings)
    assert [one["code"] for one in host.verify(**settings).having("drift").values()] == ["needs_restart"] * 2
    host.stop(100), host.stop(101)
    assert host.start(100) + host.start(101) == pools(host.plan(**settings)) == {(GIB, 0): 100, (GIB, 1): 100}


def test_a_running_vm_takes_nothing_before_its_restart_and_revert_leaves_nothing_pending(pve):
    before = pve.text(101)
    pve.start(101)
    run = pve.site(**ALL)
    assert "qm reboot 101" in run.having("drift")["guest web"]["detail"]
    assert pve.text(101).startswith(before.replace(SNAPSHOT, "\n[PENDING]\naffinity: 10-11,26-27\n"))
    assert (set(pve.threads(101).values()), pve.site(**ALL).changed) == ({"0-31"}, False)
    pve.revert()
    assert pve.text(101) == before


def test_threads_are_pinned_at_the_start_watched_and_released(pve, monkeypatch):
    pve.create(102, name="db", cores=2, memory=1024)
    settings = {**PINNED, "guests": [{"name": "web", "near": 1}, {"name": "db"}]}
    pve.site(**settings)
    assert "Wants=epyc-pin@101.service" in pve.read("/etc/systemd/system/101.scope.d/50-epyc.conf")
    pve.start(101), pve.start(102)
    other = pve.threads(102)
    run_pin_unit(pve, monkeypatch)
    assert (pve.threads(101), pve.threads(102)) == (ON_CORES, other)

    pve.move(101003, "0-31")
    drift = pve.verify(**settings).having("drift")
    assert (drift["threads of web"]["wanted"], drift["threads of web"]["found"]) == ("vCPU 1 on 26", "vCPU 1 on 0-31")
    assert pve.site(**settings).changed
    assert (pve.threads(101), pve.verify(**settings).having("drift")) == (ON_CORES, {})
    assert "keeps its cores and pages until it is shut down" in said(pve.revert())
    assert set(pve.threads(101).values()) == {"10-11,26-27"}


@pytest.mark.parametrize(("keys", "helpers"), [({"vcpus": 3}, "27"), ({"emulator": "reserved"}, "8-9,24-25")])
def test_other_threads_get_the_spare_sibling_or_the_reserved_cores(pve, monkeypatch, keys, helpers):
    pve.site(**listing(**keys))
    pve.start(101)
    run_pin_unit(pve, monkeypatch)
    threads = pve.threads(101)
    assert (threads["kvm"], threads["worker"], threads["CPU 2/KVM"]) == (helpers, helpers, "11")


def test_a_vm_that_starts_with_other_cores_than_planned_is_not_pinned(pve, monkeypatch):
    pve.site(**ALL)
    pve.qm(101).set("--affinity", "2-5")
    pve.start(101)
    run_pin_unit(pve, monkeypatch)
    assert set(pve.threads(101).values()) == {"2-5"}


def test_no_thread_is_pinned_on_another_layout(pve, monkeypatch, capsys):
    pve.site(**ALL)
    pve.write("/sys/devices/system/cpu/online", "0-30\n")
    pve.write("/sys/devices/system/node/node1/cpulist", "8-15,24-30\n")
    pve.start(101)
    run_pin_unit(pve, monkeypatch)
    assert set(pve.threads(101).values()) == {"10-11,26-27"}
    assert "guest:web was planned for another layout" in capsys.readouterr().err


def test_a_vm_that_migrates_back_is_pinned_while_the_other_node_has_its_file(pve, monkeypatch):
    pve.site(**ALL)
    pve.start(101)
    pve.migrate_away(101)
    run_pin_unit(pve, monkeypatch)
    assert pve.threads(101) == ON_CORES


def test_the_unit_waits_for_the_last_vcpu_or_the_end_of_the_scope(pve):
    class Watching(Sysroot):
        def wait_until(self, condition, seconds):
            self.is_over = condition

    host, events = Watching(str(pve.root)), "/sys/fs/cgroup/qemu.slice/101.scope/cgroup.events"
    pve.write("/sys/fs/cgroup/cgroup.controllers", "cpuset\n")
    pve.write(events, "populated 1\n")
    await_vcpus(host, 101)
    assert not host.is_over()
    pve.start(101)
    assert host.is_over()
    pve.write("/proc/101000/task/101005/comm", "kvm\n")
    assert not host.is_over()
    pve.write(events, "populated 0\n")
    assert host.is_over()


def test_a_shared_vm_keeps_its_balloon_and_cpu_and_gets_them_back_from_pinning(pve):
    pve.create(101, **WEB, balloon=1024, cpu="EPYC")
    pve.site(**ALL)
    pve.site(profile="consolidation", guests=ALL["guests"])
    conf = pve.qm(101).conf
    assert [conf.get(key) for key in ("balloon", "cpu", "keephugepages")] == ["1024", "EPYC", None]
    assert (conf["affinity"], pve.start(101)) == ("8-15,24-31", {})
    assert not list(pve.root.glob("etc/systemd/system/*pin*"))


def test_each_vcpu_of_a_shared_vm_on_two_nodes_is_held_to_its_cells_node(pve, monkeypatch):
    pve.site(profile="consolidation", guests=[{"name": "web", "memory": "40G"}])
    pve.start(101)
    run_pin_unit(pve, monkeypatch)
    threads = pve.threads(101)
    assert [threads[f"CPU {vcpu}/KVM"] for vcpu in range(4)] == ["0-7,16-23"] * 2 + ["8-15,24-31"] * 2
    assert [pve.qm(101).conf[key] for key in ("sockets", "cores")] == ["2", "2"]


def test_a_guest_without_a_vm_is_tuned_once_it_has_one(pve):
    settings = {**PINNED, "guests": [{"name": "db", "vcpus": 2, "memory": "1G"}]}
    assert "Proxmox has no VM for db" in said(pve.plan(**settings))
    assert "db" in pve.site(**settings).having("not_applicable")
    cpus = pve.plan(**settings)["guests"][0]["cpus"]
    pve.create(102, name="db")
    pve.site(**settings)
    assert ([words[0] for words in pve.sets], pve.qm(102).conf["affinity"]) == (["102"], cpus)


def test_every_run_says_that_a_vms_pool_is_short(pve):
    pve.site(**ALL)
    pve.write(f"/sys/devices/system/node/node1/hugepages/hugepages-{GIB}kB/nr_hugepages", "3\n")
    for _ in range(2):
        assert "web cannot start until node 1 has 1 more of its 1G pages" in said(pve.role("guests", **ALL))


def test_cells_that_are_no_longer_planned_go_and_come_back(pve):
    cells = {f"numa{n}": f"cpus={2 * n}-{2 * n + 1},hostnodes={n},memory=2048,policy=bind" for n in (0, 1)}
    pve.create(101, **WEB, numa=1, **cells)
    before = pve.text(101)
    pve.site(**ALL)
    assert pve.start(101) == {(GIB, 1): 4}
    pve.stop(101)
    pve.revert()
    assert pve.text(101) == before


def test_a_size_that_the_owner_sets_later_is_adopted_and_survives_revert(pve):
    cell = "cpus=0-3,hostnodes=0,memory=4096,policy=bind"
    pve.create(101, name="web", sockets=2, cores=2, memory=4096, numa=1, numa0=cell)
    pve.site(**ALL)
    pve.qm(101).set("--cores", "6", "--memory", "8192")
    pve.site(**ALL)
    assert pve.qm(101).pages() == {(GIB, 1): 8}
    assert "VM 101 is left without numa0" in said(pve.revert())
    assert pve.qm(101).conf == {"name": "web", "sockets": "1", "cores": "6", "memory": "8192", "numa": "1"}


def test_a_size_that_the_list_set_is_reverted(pve):
    before = pve.text(101)
    assert "web changes size at its next start" in said(pve.plan(**listing(vcpus=2, memory="2G")))
    pve.site(**listing(vcpus=2, memory="2G"))
    pve.site(**listing(vcpus=6, memory="6G"))
    pve.revert()
    assert pve.text(101) == before


def test_memory_can_shrink_below_a_balloon_that_is_on_its_way_out(pve):
    pve.create(101, **WEB, balloon=3072)
    pve.start(101)
    pve.site(**listing())
    pve.site(**listing(memory="2G"))
    assert pve.qm(101).pending["memory"] == "2048"


def test_a_new_vm_with_an_old_id_does_not_get_the_old_ones_values(pve):
    pve.create(101, **WEB, cpu="EPYC", smbios1="uuid=1")
    pve.site(**ALL)
    pve.create(101, name="new", cpu="host", smbios1="uuid=2")
    pve.revert()
    assert pve.qm(101).conf == {"name": "new", "cpu": "host", "smbios1": "uuid=2"}


def test_no_vcpu_is_plugged_into_a_running_vm(pve):
    pve.create(101, name="web", cores=8, vcpus=4, memory=4096, hotplug="disk,cpu")
    pve.start(101)
    pve.site(**ALL)
    with pytest.raises(EpycError, match="would change the vcpus of VM 101 while it runs"):
        pve.site(**listing(vcpus=6))
    assert (pve.plugged, pve.qm(101).pending["cores"]) == (set(), "4")


def test_the_owners_smp_argument_keeps_the_sockets_and_cores_that_it_was_written_for(pve):
    pve.create(101, name="web", sockets=2, cores=2, memory=4096, args="-smp 4,cores=1,threads=2 -cpu host,topoext=on")
    assert "replaces Proxmox's `cpu: host`" in pve.plan(**ALL)["guests"][0]["warnings"][0]
    pve.site(**ALL)
    assert [pve.qm(101).conf[key] for key in ("sockets", "cores", "affinity")] == ["2", "2", "10-11,26-27"]


@pytest.mark.parametrize(
    ("options", "files", "settings", "message"),
    [
        ({"lock": "backup"}, {}, listing(), r"VM 101 is locked \(backup\)"),
        ({}, {".members": '{"cluster": { "name": "c", "nodes": 3, "quorate": 0 }}'}, listing(), "no quorum"),
        ({"hotplug": "disk,memory", "numa": 1}, {}, listing(), "take `memory` out of the option hotplug of VM 101"),
        ({"args": "'-numa' node"}, {}, listing(), r"without -m, -numa .* option args \(VM 101\)"),
        ({"args": "-smp 4"}, {}, listing(vcpus=2), "changing its vCPUs needs .* without -smp"),
        ({"template": 1}, {}, listing(), "VM 101 is a template"),
        ({}, {"lxc/200.conf": "cores: 1"}, listing(vmid=200, vcpus=2, memory="1G"), "200 is a container"),
        ({}, {"qemu-server/102.conf": "name: web"}, listing(vcpus=2, memory="1G"), r"which VM it is \(101, 102\)"),
        ({}, {}, listing(sev="sev-es"), "qm set 101 --amd-sev type=es"),
        ({"amd-sev": "snp"}, {}, listing(hugepages="1G"), "cannot use huge pages: SEV-SNP"),
        ({"balloon": 3072}, {}, {**listing(memory="2G"), "guest_mode": "shared"}, "less memory than its balloon"),
        ({}, {}, listing(vcpus=1, memory="40G"), "2 nodes for its 1 vCPUs .* each with vCPUs"),
    ],
)
def test_where_a_vm_cannot_be_tuned_nothing_is_written_and_no_pool_is_made(pve, options, files, settings, message):
    pve.create(101, **WEB, **options)
    for name, text in files.items():
        pve.write(f"/etc/pve/{name}", text)
    before = pve.tree()
    with pytest.raises(EpycError, match=message):
        pve.site(**settings)
    assert pve.tree() == before


def test_a_pattern_takes_every_vm_that_can_be_tuned_and_only_those_get_pages(pve):
    pve.create(102, **WEB)
    pve.create(103, cores=2, memory=1024)
    pve.create(104, name="plugs", hotplug="memory", numa=1, memory=2048)
    pve.create(105, name="golden", template=1, memory=20480, numa=1, hugepages=1024)
    pve.create(106, name="secret", memory=2048, **{"amd-sev": "type=snp"})
    pve.write("/etc/pve/lxc/200.conf", "hostname: ct\nmemory: 1024\n")
    plan = pve.plan(**ALL)
    assert {one["name"]: one["vmid"] for one in plan["guests"]} == {
        "web@101": 101,
        "web@102": 102,
        "vm103": 103,
        "secret": 106,
    }
    assert (pools(plan), "leaves out plugs" in said(plan)) == ({(GIB, 1): 9}, True)
    pve.site(**ALL)
    assert [words[0] for words in pve.sets] == ["106", "103", "101", "102"]
    assert not pve.site(**ALL).changed


def test_a_renamed_vm_keeps_its_place_and_its_originals(pve):
    before = pve.text(101)
    pve.role("guests", reserved="auto", guests=[{"name": "*"}])
    pve.qm(101).set("--name", "shop")
    pve.role("guests", reserved="auto", guests=[{"name": "*"}])
    assert (len(pve.sets), list(pve.facts()["state"]["applied"]["guests"])) == (1, ["guest:shop"])
    pve.revert()
    assert pve.text(101) == before.replace("web", "shop")


def test_a_vm_that_leaves_the_list_is_untuned_with_its_pool_in_one_run(pve):
    before = pve.text(101)
    pve.site(**listing(name="other", vmid=101))
    pve.site(**PINNED, guests=[])
    assert (pve.text(101), live_pages(pve, 1)) == (before, 0)


def test_one_list_serves_a_cluster(pve):
    pve.create(102, name="db", cores=2, memory=8192)
    pve.migrate_away(102)
    settings = {**PINNED, "guests": [{"name": "web", "near": 1}, {"name": "db"}]}
    plan = pve.plan(**settings)
    assert (pools(plan), "other nodes have: db (pve2)" in said(plan)) == ({(GIB, 1): 4}, True)

    before = pve.text(101)
    pve.site(**settings)
    pve.migrate_away(101)
    assert (pve.site(**settings).changed, pve.verify(**settings).having("drift")) == (False, {})
    command = shlex.split(said(pve.revert()).partition("took its tuning to the node pve2; `")[2].partition("`")[0])
    (pve.root / "etc/pve/nodes/pve2/qemu-server/101.conf").rename(pve.root / "etc/pve/qemu-server/101.conf")
    pve.qm(101).set(*command[3:])
    assert pve.text(101) == before


def test_a_locked_vm_keeps_its_pages_and_its_originals_until_the_next_revert(pve):
    before = pve.text(101)
    pve.site(**ALL)
    tuned = pve.text(101)
    pve.write("/etc/pve/qemu-server/101.conf", f"lock: backup\n{tuned}")
    with pytest.raises(EpycError, match="VM 101 is locked"):
        pve.revert()
    assert live_pages(pve, 1) == 4
    pve.write("/etc/pve/qemu-server/101.conf", tuned)
    pve.revert()
    assert pve.text(101) == before


def test_vms_do_not_count_as_gone_while_the_clusters_file_system_is_down(pve):
    before = pve.text(101)
    pve.site(**ALL)
    pve.write("/usr/share/perl5/PVE/QemuServer.pm", "")
    (pve.root / "etc/pve").rename(pve.root / "unmounted")
    for step in (lambda: pve.site(**ALL), pve.revert):
        with pytest.raises(EpycError, match="start pve-cluster"):
            step()
    (pve.root / "unmounted").rename(pve.root / "etc/pve")
    pve.revert()
    assert pve.text(101) == before


@pytest.mark.parametrize("runs", [False, True])
def test_on_a_sysroot_the_file_is_edited_as_qm_would(pve, simulated, runs):
    other = Proxmox(simulated(sockets=2))
    for host in (pve, other):
        host.create(101, "\n[PENDING]\nballoon: 512\n" + SNAPSHOT, **WEB, numa1="cpus=0") if runs else host.create(
            101, SNAPSHOT, **WEB
        )
        if runs:
            host.write("/run/qemu-server/101.pid", "7")
            host.write("/proc/7/cmdline", "kvm\0-pidfile\0/var/run/qemu-server/101.pid")
    before, plain = other.text(101), Site(other.root)
    pve.site(**ALL)
    assert any(command.startswith("qm set 101 --sockets 1 --affinity") for command in plain.site(**ALL).not_run)
    assert sorted(other.text(101).splitlines()) == sorted(pve.text(101).splitlines())
    assert not plain.site(**ALL).changed
    plain.revert()
    assert other.text(101) == before


def test_a_pattern_leaves_out_a_hibernated_vm_unless_it_is_tuned(pve):
    pve.site(**ALL)
    pve.create(108, name="asleep", lock="suspended")
    pve.write("/etc/pve/qemu-server/101.conf", pve.read("/etc/pve/qemu-server/101.conf") + "\nlock: suspended\n")
    planned = pve.plan(**ALL)
    assert "leaves out asleep: it is hibernated" in said(planned)
    assert [one["name"] for one in planned["guests"]] == ["web"]
    assert not pve.site(**ALL).changed
