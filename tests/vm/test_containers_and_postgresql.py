# SPDX-License-Identifier: GPL-3.0-or-later
"""Debian 13 with PostgreSQL and Podman, on which Docker arrives after tuning. The tests run in order.

CPU 0 is reserved, and node 1 has the CPUs 2 and 3.
"""

import json
import re

import pytest

from tools.testhosts.machine import TWO_NODES
from tools.testhosts.play import play

SETTINGS = {
    "epyc_reserved": {"cpus": "0"},
    "epyc_confine": "slices",
    "epyc_hugepages": [{"size": "2M", "count": 96}],
    "epyc_services": [{"name": "postgresql", "nodes": 1, "restart": True}],
}
CONFIG = "/etc/docker/daemon.json"
OWN_CPUS = "/bin/grep Cpus_allowed_list /proc/self/status"
SERVER = "$(systemctl show --value -p MainPID postgresql@17-main)"
CONTAINER = "$(docker inspect --format '{{.State.Pid}}' sleeper)"
DAEMON = "$(systemctl show --value -p MainPID docker)"


@pytest.fixture(scope="module")
def guest(boot):
    guest = boot("containers", TWO_NODES)
    guest.run(f"cp {CONFIG} /root/daemon.json; systemctl start postgresql@17-main")
    return guest


def cpus(guest, pid):
    return guest.run(f"grep Cpus_allowed_list /proc/{pid}/status").split()[1]


def sql(guest, query):
    return guest.run(f"cd /; runuser -u postgres -- psql -Atc '{query}'")


def test_postgresql_runs_on_its_node(guest):
    assert sql(guest, "show huge_pages_status") == "off"
    play(guest, "ccx.epyc.site", SETTINGS)
    pids = guest.run("pgrep -x postgres").split()
    assert len(pids) > 1
    assert {cpus(guest, pid) for pid in pids} == {"2-3"}


def test_postgresql_uses_huge_pages_of_its_node(guest):
    assert sql(guest, "show huge_pages_status") == "on"
    huge = guest.run(f"grep huge /proc/{SERVER}/numa_maps")
    assert set(re.findall(r" N(\d+)=", huge)) == {"1"}, huge
    pools = guest.run("cat /sys/devices/system/node/node[01]/hugepages/hugepages-2048kB/nr_hugepages")
    assert pools.split() == ["0", "96"]


def test_podman_s_containers_run_on_the_workload_cpus(guest):
    assert guest.run(f"podman run --rm --network none --rootfs /srv/box {OWN_CPUS}").split()[-1] == "1-3"


def test_verify_names_docker_when_it_arrives(guest):
    guest.run("systemctl unmask containerd docker docker.socket; systemctl start docker")
    guest.run("tar -C /srv/box -c . | docker import - box")
    guest.run("docker run -d --name sleeper --network none --restart always --stop-timeout 1 box /bin/sleep 9999")
    assert cpus(guest, CONTAINER) == "0"
    verified = play(guest, "ccx.epyc.verify", SETTINGS, must_pass=False)
    assert verified.rc
    assert re.search("Docker'+s containers.*trapped on the reserved cores", " ".join(verified.output.split()))


def test_site_frees_the_container_and_restarts_nothing(guest):
    pids = f"echo {CONTAINER} {DAEMON} {SERVER}"
    before = guest.run(pids)
    play(guest, "ccx.epyc.site", SETTINGS)
    assert (guest.run(pids), cpus(guest, CONTAINER)) == (before, "0-3")
    theirs = json.loads(guest.run("cat /root/daemon.json"))
    assert json.loads(guest.run(f"cat {CONFIG}")) == {**theirs, "cgroup-parent": "workload.slice"}


def test_after_docker_s_restart_containers_have_the_workload_cpus_beside_confined_slices(guest):
    guest.run("systemctl restart docker; docker start sleeper")
    play(guest, "ccx.epyc.site", SETTINGS)
    assert [cpus(guest, pid) for pid in (CONTAINER, DAEMON)] == ["1-3", "0"]
    for options, expected in (("", "1-3"), ("--cpuset-cpus 2", "2")):
        assert guest.run(f"docker run --rm --network none {options} box {OWN_CPUS}").split()[-1] == expected
    play(guest, "ccx.epyc.verify", SETTINGS)


def test_containerd_s_own_containers_are_not_trapped(guest):
    assert guest.run(f"ctr run --rm --rootfs /srv/box plain {OWN_CPUS}").split()[-1] == "0-3"


def test_revert_gives_the_file_and_every_cpu_back(guest):
    play(guest, "ccx.epyc.revert")
    guest.run(f"cmp {CONFIG} /root/daemon.json")
    assert [cpus(guest, pid) for pid in (CONTAINER, DAEMON)] == ["0-3", "0-3"]
