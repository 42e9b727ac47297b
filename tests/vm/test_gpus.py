# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm, Open MPI and libvirt on two sockets of two nodes, with stand-in GPUs. The tests run in order.

Node N has the CPUs 2N and 2N + 1. Nodes 1 and 2 each have a display adapter of AMD's, and a NIC beside it.
"""

import json
import re

import pytest

from tests.support.drains import until
from tools.testhosts.machine import GPUS
from tools.testhosts.play import play

SETTINGS = {"epyc_profile": "gpu", "epyc_reserved": {"cpus": "0"}, "epyc_confine": "none", "epyc_irq_mode": "unmanaged"}
PAIRS = {"0000:51:00.0": "0000:52:00.0", "0000:61:00.0": "0000:62:00.0"}
PORTS = "50:00.0 50:01.0 60:00.0 60:01.0"
LAUNCH = "/etc/epyc/bin/epyc-launch"
SHOW = "sh -c 'echo $EPYC_GPU $ROCR_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status | cut -f2) {}'"
POLICY = '$(head -1 /proc/self/numa_maps | cut -d" " -f2)'
# Each node's L3 has two cores, of which the host keeps CPU 0.
THREADS = [(0, 0, 1), (1, 0, 2), (1, 1, 3), (2, 0, 4), (2, 1, 5), (3, 0, 6), (3, 1, 7)]
DOMAIN = """<domain type='qemu'><name>{name}</name><memory unit='MiB'>64</memory><vcpu>2</vcpu>
<os><type arch='x86_64' machine='q35'>hvm</type></os><features><acpi/></features>
<devices><controller type='usb' model='none'/>{devices}</devices></domain>"""
HOSTDEV = """<hostdev mode='subsystem' type='pci' managed='yes'>
<source><address domain='0' bus='{}' slot='0' function='0'/></source></hostdev>"""
# No driver takes the adapters, so their folders get the render nodes that amdgpu would add.
RENDER_NODES = """set -e; minor=128; mkdir -p /dev/dri
for gpu in {}; do
    real=$(realpath /sys/bus/pci/devices/$gpu) copy=/run/$gpu
    mkdir -p $copy/drm/renderD$minor
    for name in class vendor device config uevent numa_node local_cpus local_cpulist; do cp $real/$name $copy/; done
    ln -s $(realpath $real/iommu_group) $copy/iommu_group
    mount --bind $copy $real
    mknod -m 666 /dev/dri/renderD$minor c 226 $minor
    minor=$((minor + 1))
done"""


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("gpu", GPUS)
    guest.run(RENDER_NODES.format(" ".join(PAIRS)))
    return guest


def saved(guest, name):
    return (guest.directory / "epyc-report" / name).read_text()


def threads(output):
    return sorted(tuple(map(int, row)) for row in re.findall(r"rank (\d+) thread (\d+) cpu (\d+)", output))


def test_the_report_finds_the_pairs_and_what_lies_between_them(guest):
    play(guest, "ccx.epyc.report", SETTINGS)
    data = json.loads(saved(guest, "guest.json"))
    found = [(gpu["address"], gpu["node"], gpu["cpus"], *gpu["nics"]) for gpu in data["plan"]["gpus"]]
    assert found == [("0000:51:00.0", 1, "2-3", "0000:52:00.0"), ("0000:61:00.0", 2, "4-5", "0000:62:00.0")]
    assert {one["id"] for one in data["report"]["findings"]} >= {"translating_iommu", "acs_redirects"}


def test_slurm_accepts_the_fleet_s_files_and_keeps_the_operator_s_words(guest):
    play(guest, "ccx.epyc.site", SETTINGS, "--tags", "workloads")
    play(guest, "ccx.epyc.plan", SETTINGS)
    guest.write("/etc/slurm/nodes.conf", saved(guest, "slurm-nodes.conf"))
    guest.write("/etc/slurm/gres.conf", saved(guest, "slurm-gres.conf"))
    guest.run("systemctl start munge slurmctld slurmd")
    until(lambda: guest.ssh("sinfo -h -o %T").stdout.strip() not in ("", "unknown", "unknown*"), "the node")
    node = guest.run("scontrol show node guest")
    print(node, guest.run("slurmd --version; cat /etc/slurm/nodes.conf /etc/slurm/gres.conf"))
    for word in ("State=IDLE ", "Sockets=4 ", "Features=fast,liquid", "NodeAddr=127.0.0.1", "standin:2(S:1-2)"):
        assert word in node


def test_a_job_with_a_gpu_lands_on_that_gpu_s_cores(guest):
    plain = guest.run(f"srun --gpus=1 -c2 {SHOW.format('$SLURM_STEP_GPUS')}").split()[1:]
    assert plain in (["2-3", "0"], ["4-5", "1"])
    for start in ("srun -n2 -c2 --gpus=2", "salloc --exclusive --gpus-per-node=2 srun --ntasks-per-node=2"):
        both = guest.run(f"{start} {LAUNCH} {SHOW.format(POLICY)}")
        assert sorted(both.splitlines()) == ["0000:51:00.0 0 2-3 prefer:1", "0000:61:00.0 1 4-5 prefer:2"]


def test_a_job_whose_cgroup_has_only_the_second_gpu_knows_it_as_its_first(guest):
    guest.run("echo ConstrainDevices=yes >> /etc/slurm/cgroup.conf; systemctl restart slurmd")
    both = guest.run(f"srun -n2 -c2 --gpus-per-task=1 {LAUNCH} {SHOW.format(POLICY)}")
    assert sorted(both.splitlines()) == ["0000:51:00.0 0 2-3 prefer:1", "0000:61:00.0 0 4-5 prefer:2"]


def test_mpirun_s_ranks_get_their_gpus(guest):
    both = guest.run(f"mpirun --allow-run-as-root -np 2 {LAUNCH} {SHOW.format(POLICY)}")
    assert sorted(both.splitlines()) == ["0000:51:00.0 0 2-3 prefer:1", "0000:61:00.0 1 4-5 prefer:2"]


@pytest.mark.parametrize(
    "start", ["salloc --exclusive srun --ntasks-per-node=$EPYC_RANKS_L3", "mpirun --allow-run-as-root -np 4"]
)
def test_a_hybrid_job_has_a_rank_on_each_l3_and_a_thread_on_each_core(guest, start):
    assert threads(guest.run(f". /etc/epyc/launch.env; {start} $EPYC_LAUNCH --per l3 threads")) == THREADS


def test_domains_follow_their_devices_and_start(guest):
    guest.run("systemctl stop slurmd slurmctld; modprobe vfio-pci")
    for name, buses in {"one": ["0x81"], "two": ["0x52", "0x62"]}.items():
        xml = DOMAIN.format(name=name, devices="".join(map(HOSTDEV.format, buses)))
        guest.run("virsh define /dev/stdin", stdin=xml)
    before = guest.run("virsh dumpxml --inactive two")
    settings = {**SETTINGS, "epyc_guests": [{"name": "*"}]}
    play(guest, "ccx.epyc.site", settings, "--tags", "guests")
    guest.run("virsh start one && virsh start two")
    pins = (guest.run(f"virsh vcpupin {name}") for name in ("one", "two"))
    assert [re.findall(r"(?m)^ *\d +(\S+)", one) for one in pins] == [["6", "7"], ["2", "4"]]
    assert guest.run("basename $(readlink /sys/bus/pci/devices/0000:81:00.0/driver)") == "vfio-pci"
    tree = guest.run("virsh qemu-monitor-command two --hmp info qtree")
    order = re.findall(r'numa_node = (\d+)|host = "([^"]+)"', tree)
    assert sorted(zip((node for node, _ in order if node), (host for _, host in order if host), strict=True)) == [
        ("0", "0000:52:00.0"),
        ("1", "0000:62:00.0"),
    ]
    assert play(guest, "ccx.epyc.site", settings, "--tags", "guests").changed == 0
    guest.run("virsh destroy one && virsh destroy two")
    play(guest, "ccx.epyc.revert", {"epyc_revert_roles": ["guests"]})
    assert guest.run("virsh dumpxml --inactive two") == before
    guest.run("virsh undefine one && virsh undefine two")


def test_the_redirects_go_with_the_iommu_s_translation_and_come_back(guest):
    def controls():
        return {
            int(word, 16) & 0xC for word in guest.run(f"for p in {PORTS}; do setpci -s $p ECAP_ACS+6.w; done").split()
        }

    settings = {"epyc_iommu": "passthrough", "epyc_acs_redirect": False}
    play(guest, "ccx.epyc.site", settings)
    assert controls() == {0xC}
    guest.reboot()
    assert (guest.run("cat /sys/bus/pci/devices/0000:51:00.0/iommu_group/type"), controls()) == ("identity", {0})
    play(guest, "ccx.epyc.revert")
    assert controls() == {0xC}
