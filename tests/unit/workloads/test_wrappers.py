# SPDX-License-Identifier: GPL-3.0-or-later
"""Services that only stand for others. The units have the directives of Debian's. Node 1 is CPUs 4-7,12-15."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.cgroups import LiveCgroups, start_service
from tests.support.site import Site

UNITS = "/usr/lib/systemd/system"
WRAPPER = "[Service]\nType=oneshot\nExecStart=/bin/true\nRemainAfterExit=on\n"
MAIN, OTHER = "postgresql@17-main.service", "postgresql@17-other.service"
CLUSTERS = "system.slice/system-postgresql.slice"
BOUND = [{"name": "postgresql", "nodes": 1}]


@pytest.fixture
def restarted():
    return []


@pytest.fixture
def site(simulated, restarted):
    class Systemd(LiveCgroups):
        def run(self, argv, timeout=600, stdin=""):
            restarted.extend(argv[2:] if argv[1] == "try-restart" else [])
            return super().run(argv, timeout, stdin)

    site = Site(simulated(sockets=2, ccxs=2), Systemd)
    site.write(f"{UNITS}/postgresql.service", WRAPPER)
    template = (
        "[Unit]\nPartOf=postgresql.service\nBefore=postgresql.service\n[Service]\nExecStart=-/usr/bin/pg_ctlcluster\n"
    )
    site.write(f"{UNITS}/postgresql@.service", template)
    site.write(f"{UNITS}/shop.service", "[Unit]\nPartOf=postgresql.service\nAfter=postgresql.service\n")
    start_service(site, MAIN, 700, parent=CLUSTERS)
    return site


def with_drop_in(site, name="70-epyc-binding.conf"):
    return sorted(path.parent.name[:-2] for path in site.root.glob(f"etc/systemd/system/*.service.d/{name}"))


def drifted(site, services):
    return {name: one["found"] for name, one in site.verify(services=services).having("drift").items()}


def test_the_servers_are_bound_and_not_the_wrapper_or_its_clients(site, restarted):
    before = site.tree()
    assert f"systemctl restart {MAIN}" in " ".join(site.role("workloads", services=BOUND).notices)
    assert (with_drop_in(site), restarted) == (["postgresql@.service"], [])
    assert "CPUAffinity=4-7,12-15" in site.read("/etc/systemd/system/postgresql@.service.d/70-epyc-binding.conf")
    assert drifted(site, BOUND) == {f"binding {MAIN}": "0-15"}
    assert not site.role("workloads", services=BOUND).changed
    assert f"{MAIN} keeps its CPUs" in " ".join(site.revert().notices)
    assert site.tree() == before


def test_each_server_is_restarted_once_and_a_new_one_is_checked_too(site, restarted):
    asked = [{**BOUND[0], "restart": True}]
    site.role("workloads", services=asked)
    start_service(site, MAIN, 710, "4-7,12-15", CLUSTERS)
    assert not site.role("workloads", services=asked).changed
    assert (restarted, drifted(site, asked)) == ([MAIN], {})
    start_service(site, OTHER, 720, "0-3", CLUSTERS)
    assert drifted(site, asked) == {f"binding {OTHER}": "0-3"}


def test_a_server_with_a_binding_of_its_own_is_judged_by_that(site):
    asked = [*BOUND, {"name": MAIN, "nodes": 0}]
    site.role("workloads", services=asked)
    start_service(site, MAIN, 710, "0-3,8-11", CLUSTERS)
    assert (with_drop_in(site), drifted(site, asked)) == (["postgresql@.service", MAIN], {})


def test_a_server_that_is_installed_after_its_binding_is_seen(simulated):
    site = Site(simulated(sockets=2, ccxs=2))
    site.role("workloads", services=BOUND)
    site.write(f"{UNITS}/postgresql.service", WRAPPER)
    site.write(f"{UNITS}/postgresql@.service", "[Unit]\nPartOf=postgresql.service\n")
    assert "/etc/systemd/system/postgresql@.service.d/70-epyc-binding.conf" in drifted(site, BOUND)
    site.role("workloads", services=BOUND)
    assert with_drop_in(site) == ["postgresql@.service"]


def test_pages_follow_the_servers(site):
    pools = site.plan(services=BOUND, hugepages=[{"size": "2M", "count": 96}])["hugepages"]
    assert {node: count for node, count in pools[0]["nodes"].items() if count} == {"1": 96}


def test_a_wrapper_of_nothing_is_refused_unless_a_drop_in_gives_it_a_program(site):
    site.write(f"{UNITS}/suite.service", WRAPPER)
    asked = [{"name": "suite", "nodes": 1}]
    with pytest.raises(EpycError, match=r"suite\.service runs no program"):
        site.check_host(services=asked)
    site.write("/etc/systemd/system/suite.service.d/own.conf", "[Service]\nExecStart=\nExecStart=/opt/suite\n")
    site.role("workloads", services=asked)
    assert with_drop_in(site) == ["suite.service"]


def test_processes_in_a_service_s_own_cgroups_are_judged_and_having_none_is_said(site):
    asked = [{"name": "cron", "nodes": 1}]
    site.role("workloads", services=asked)
    start_service(site, "cron.service", 730)
    site.write("/sys/fs/cgroup/system.slice/cron.service/cgroup.procs", "")
    assert "has no process" in site.verify(services=asked).having("not_applicable")["binding cron.service"]["detail"]
    site.write("/sys/fs/cgroup/system.slice/cron.service/payload/cgroup.procs", "730\n")
    assert drifted(site, asked) == {"binding cron.service": "0-15"}


def test_confining_a_wrapper_confines_its_servers(site):
    asked = {"reserved": "0,8", "confine_services": "postgresql"}
    site.role("reserved_cores", **asked)
    assert with_drop_in(site, "60-epyc.conf") == ["postgresql@.service"]
    site.write(f"/sys/fs/cgroup/{CLUSTERS}/{MAIN}/cpuset.cpus.effective", "0-15\n")
    assert site.verify(**asked).having("drift")[f"CPUs of {MAIN}"]["found"] == "0-15"
    site.role("reserved_cores", **asked, services=BOUND)
    assert with_drop_in(site, "60-epyc.conf") == []
