# SPDX-License-Identifier: GPL-3.0-or-later
"""What a host runs, read from /proc and the cgroups."""

import json

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.module_utils.state.work import read_work, running_work
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.site import Site

MOUNTS = """\
hugetlbfs /dev/hugepages hugetlbfs rw,relatime,pagesize=2M 0 0
hugetlbfs /dev/hugepages1G hugetlbfs rw,relatime,pagesize=1024M 0 0
hugetlbfs /run/hugepages/kvm/1048576kB hugetlbfs rw,relatime,pagesize=1024M 0 0
"""
FILE_BACKEND = '{"qom-type":"memory-backend-file","id":"pc.ram","mem-path":"%s","size":4294967296}'


@pytest.fixture
def host(tmp_path):
    host = Site(tmp_path)
    host.write("/sys/devices/system/cpu/online", "0-63\n")
    host.write("/sys/fs/cgroup/cgroup.controllers", "cpuset\n")
    host.write("/proc/mounts", MOUNTS)
    return host


def start(host, pid, command, cpus="0-63", vcpus=(), cgroup="machine.slice/x.scope", comm=None):
    argv = command.split()
    host.write(f"/proc/{pid}/comm", f"{comm or argv[0].rpartition('/')[2][:15]}\n")
    host.write(f"/proc/{pid}/cmdline", "".join(f"{word}\0" for word in argv))
    host.write(f"/proc/{pid}/status", f"Name:\tx\nCpus_allowed_list:\t{cpus}\n")
    host.write(f"/proc/{pid}/cgroup", f"0::/{cgroup}\n")
    for number, allowed in enumerate(vcpus):
        host.write(f"/proc/{pid}/task/{pid + 1 + number}/comm", f"CPU {number}/KVM\n")
        host.write(f"/proc/{pid}/task/{pid + 1 + number}/status", f"Cpus_allowed_list:\t{allowed}\n")


def work(host):
    return read_work(Sysroot(str(host.root)))


def test_an_idle_host_runs_nothing(simulated):
    found = work(Site(simulated()))
    assert not found.pop("kubelet")["is_static"]
    assert not any(found.values())


@pytest.mark.parametrize(
    ("command", "name", "memory_mb", "hugepage_kb"),
    [
        ("/usr/libexec/qemu-kvm -name guest=db,,1,debug-threads=on -m size=4194304k", "db,1", 4096, None),
        (
            f"qemu-system-x86_64 -name a -m 4096 -object {FILE_BACKEND % '/dev/hugepages1G/libvirt/1-a'}",
            "a",
            4096,
            1 << 20,
        ),
        (f"qemu-system-x86_64 -name a -m 4096 -object {FILE_BACKEND % '/var/lib/libvirt/ram'}", "a", 4096, None),
        ("qemu-system-x86_64 --name a --m 1.5G -mem-path /dev/hugepages", "a", 1536, 2048),
        (
            "qemu-system-x86_64 -m 2G -object memory-backend-memfd,size=2G,hugetlb=on,hugetlbsize=1G",
            "pid 90",
            2048,
            1 << 20,
        ),
        (
            "/usr/bin/kvm -id 100 -name web,debug-threads=on -m size=1024,slots=255,maxmem=4194304M "
            "-object memory-backend-file,id=ram-node0,size=1024M,mem-path=/run/hugepages/kvm/1048576kB "
            "-object memory-backend-file,id=mem-dimm0,size=1024M,mem-path=/run/hugepages/kvm/1048576kB",
            "web",
            2048,
            1 << 20,
        ),
        ('qemu-system-x86_64 -object {"cut -m nonsense -name', "pid 90", 0, None),
    ],
)
def test_guests_are_read_from_their_command_lines(host, command, name, memory_mb, hugepage_kb):
    start(host, 90, command)
    expected = {"name": name, "memory_mb": memory_mb, "hugepage_kb": hugepage_kb, "pinned": False}
    assert work(host)["guests"] == [expected | ({"vmid": 100} if "-id 100" in command else {})]


@pytest.mark.parametrize(
    "command",
    ["qemu-ga", "qemu-img convert a b", "qemu-system-x86_64 -machine none,accel=kvm", "qemu-system-i386 -xen-domid 3"],
)
def test_qemu_s_other_processes_are_no_guests(host, command):
    start(host, 90, command)
    start(host, 91, "", comm="kvm-pit/90")
    assert work(host)["guests"] == []


@pytest.mark.parametrize(
    ("cpus", "vcpus", "pinned"),
    [
        ("0-63", ["4", "36"], True),
        ("0-63", ["4,36", "5,37"], True),
        ("0-63", ["4", "0-63"], False),
        ("0-31", ["0-31", "0-31"], False),
        ("4,36", [], True),
        ("0-31", [], False),
    ],
)
def test_a_guest_is_pinned_when_it_has_at_most_a_core_for_each_vcpu(host, cpus, vcpus, pinned):
    start(host, 90, "kvm -smp 2,sockets=1", cpus, vcpus)
    assert work(host)["guests"][0]["pinned"] is pinned


def test_work_in_the_host_s_own_slices_is_named(host):
    start(host, 90, "kvm -name scratch", cgroup="user.slice/user-1000.slice/session-4.scope")
    start(host, 95, "kvm -name web", cgroup="qemu.slice/100.scope")
    start(host, 99, "conmon", cgroup="system.slice/wiki.service/runtime")
    assert work(host)["beneath_slices"] == ["Podman's containers", "the guest scratch"]


def test_xen_domains_count_as_guests(host):
    class Dom0(Sysroot):
        def query(self, argv, timeout=60, stdin=""):
            rows = ["Name ID Mem VCPUs\tState\tTime(s)", "Domain-0 0 1024 4 r----- 51.2", "web   12  2048 2 -b---- 3.0"]
            return Completed(0, "\n".join(rows), "")

    assert read_work(Dom0(str(host.root)))["guests"] == []
    host.write("/proc/xen/capabilities", "control_d\n")
    assert [guest["name"] for guest in read_work(Dom0(str(host.root)))["guests"]] == ["web"]


def test_slurm_jobs_are_counted_by_their_steps(host):
    for pid, title in enumerate(
        ["slurmstepd infinity", *(f"slurmstepd: [{step}]" for step in ("7.batch", "7.0", "8.extern"))]
    ):
        start(host, 90 + pid, title, comm="slurmstepd")
    assert (work(host)["jobs"], work(host)["present"]) == (2, ["slurm"])


@pytest.mark.parametrize(
    "pods",
    [
        ["kubepods/pod1a", "kubepods/burstable/pod2b", "kubepods/besteffort/pod3c"],
        [
            "kubepods.slice/kubepods-pod1a.slice",
            "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod2b.slice",
            "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod3c.slice",
        ],
    ],
)
def test_pods_with_processes_are_counted_under_either_cgroup_driver(host, pods):
    for pod, populated in zip(pods, "110", strict=True):
        host.write(f"/sys/fs/cgroup/{pod}/cgroup.events", f"populated {populated}\nfrozen 0\n")
    assert work(host)["pods"] == 2


DAEMON, REPLICA = "d" * 64, "e" * 64
SANDBOXES = [
    {"id": DAEMON, "labels": {"controller-revision-hash": "5", "pod-template-generation": "1"}},
    {"id": REPLICA, "labels": {"controller-revision-hash": "db-5"}},
]


@pytest.mark.parametrize(
    "pod", ["kubepods/burstable/pod{}/{}", "kubepods.slice/kubepods-pod{}.slice/cri-containerd-{}.scope"]
)
@pytest.mark.parametrize(
    ("answers", "left"),
    [
        ({"crictl": Completed(0, json.dumps({"items": SANDBOXES}), "")}, 1),
        ({"crictl": Completed(1, "", "no endpoint"), "ctr": Completed(0, f"{DAEMON}\n", "")}, 1),
        ({"crictl": Completed(0, "no JSON", "")}, 2),
        ({}, 2),
    ],
    ids=["crictl", "ctr", "nonsense", "no answer"],
)
def test_static_pods_and_those_of_daemon_sets_are_no_running_work(host, pod, answers, left):
    class Node(Sysroot):
        def query(self, argv, *_):
            return answers.get(argv[0])

    host.write("/run/containerd/containerd.sock", "")
    for uid, sandbox in (("1a_2b", DAEMON), ("3c_4d", REPLICA), ("5e" * 16, "f" * 64)):
        host.write(f"/sys/fs/cgroup/{pod.format(uid, sandbox)}/cgroup.procs", "7\n")
    found = read_work(Node(str(host.root)))
    assert (found["pods"], running_work(found)) == (3, {"pod": left})


def test_system_containers_are_running_work(host):
    for folder, populated in {"lxc/100": 1, "lxc/101": 0, "lxc.monitor/100": 1, "lxc.payload.web": 1}.items():
        host.write(f"/sys/fs/cgroup/{folder}/cgroup.events", f"populated {populated}\nfrozen 0\n")
    host.write("/sys/fs/cgroup/lxc/cgroup.events", "populated 1\n")
    assert running_work(work(host)) == {"container": 2}


@pytest.mark.parametrize(
    ("text", "cpus"),
    [
        ('kind: KubeletConfiguration\r\nreservedSystemCPUs: "0,32"  # ours\r\n', "0,32"),
        ("reservedSystemCPUs: 0, 1, 32-33\n", "0-1,32-33"),
        ('{"kind": "KubeletConfiguration", "reservedSystemCPUs": "0-3", "port": 10250}', "0-3"),
        ("# reservedSystemCPUs: 0-3\n", None),
        ('reservedSystemCPUs: ""\n', None),
        ("reservedSystemCPUs: 0-99999999999\n", None),
    ],
)
def test_kubelet_s_reserved_cpus_come_from_its_configuration(host, text, cpus):
    host.write("/var/lib/kubelet/config.yaml", text)
    assert work(host)["kubelet_reserved"] == cpus


@pytest.mark.parametrize(
    ("flags", "cpus"),
    [("", "0"), ("--config-dir /etc/k.d", "0-1"), ("--reserved-cpus=0-2 --config-dir=/etc/k.d", "0-2")],
)
def test_a_running_kubelet_s_flags_decide(host, flags, cpus):
    host.write("/etc/k.yaml", "reservedSystemCPUs: '0'\n")
    host.write("/etc/k.d/10-cpus.conf", "reservedSystemCPUs: 0-1\n")
    start(host, 90, f"/usr/bin/kubelet --config=/etc/k.yaml {flags}")
    assert work(host)["kubelet_reserved"] == cpus


def test_installed_services_are_present(simulated):
    root = simulated(services=["docker", "containerd", "slurmd", "libvirtd", "kubelet"])
    assert set(work(Site(root))["present"]) == {"docker", "containerd", "slurm", "libvirt", "kubelet"}


def test_ceph_and_corosync_count_on_proxmox_only_once_configured(host):
    for path in ("/etc/pve/storage.cfg", "/lib/systemd/system/corosync.service", "/usr/bin/ceph"):
        host.write(path, "")
    assert work(host)["present"] == ["proxmox"]
    for path in ("/etc/pve/corosync.conf", "/var/lib/ceph/osd/ceph-0/whoami"):
        host.write(path, "")
    assert work(host)["present"] == ["proxmox", "ceph", "corosync"]
