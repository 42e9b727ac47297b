# SPDX-License-Identifier: GPL-3.0-or-later
"""Pools, pins and sizes that their owners chose, before tuning or after it."""

import struct

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.domains import define, domain, host_with, run_service, start, stop, stored
from tests.support.guests import WEB, domain_xml, guest, pins_xml, rome
from tests.support.site import plan, with_state

GIB = 1 << 20
PINNED = {"reserved": "auto", "hugepages": "guests"}
ALL = [{"name": "*"}]
POOL = "/sys/devices/system/node/node{}/hugepages/hugepages-{}kB/{}_hugepages"
ON_2M = "<memoryBacking><hugepages><page size='2' unit='MiB'/></hugepages></memoryBacking>"


def said(planned, words):
    return [note for note in planned["notes"] if words in note]


def pages(planned):
    return {pool["size_kb"]: pool["nodes"] for pool in planned["hugepages"]}


def give(host, node, size_kb, total, free):
    for name, count in (("nr", total), ("free", free)):
        host.write(POOL.format(node, size_kb, name), f"{count}\n")


def test_a_pool_holds_a_stopped_guests_pages_beside_those_of_a_program(host):
    define(host, "vnf", domain_xml("vnf", memory_gb=8))
    give(host, 0, GIB, 16, 12)
    assert pages(host.plan(**PINNED, guests=[{"name": "vnf", "near": 0}])) == {GIB: {"0": 12}}


@pytest.fixture
def with_own_pool(host):
    define(host, "router", domain_xml("router", inside=ON_2M + "<numatune><memory nodeset='1'/></numatune>"))
    define(host, "db", domain_xml("db"))
    host.write("/proc/cmdline", "quiet hugepagesz=2M hugepages=2048\n")
    for node in (0, 1):
        give(host, node, 2048, 1024, 1024)
    return host


def test_taking_the_owners_pools_off_the_line_strands_no_other_domain(with_own_pool):
    settings = {"kernel_args_absent": ["hugepagesz", "hugepages"], "guests": [{"name": "db", "near": 0}]}
    assert pages(with_own_pool.plan(**settings, hugepages="guests")) == {GIB: {"0": 1}, 2048: {"1": 512}}
    with pytest.raises(EpycError, match="pages of 2M, without which router would not start"):
        with_own_pool.plan(**settings, hugepages=[{"size": "1G", "count": 4}])


def test_an_adopted_domain_stays_in_its_owners_pool_or_the_plan_says_what_it_gets(with_own_pool):
    planned = with_own_pool.plan(hugepages="unmanaged", guests=ALL)
    assert {one["name"]: one["hugepage_kb"] for one in planned["guests"]} == {"db": None, "router": 2048}
    assert not said(planned, "its memory goes")
    assert said(with_own_pool.plan(**PINNED, guests=ALL), "router: its memory goes from pages of 2M to pages of 1G")


def test_the_plan_names_a_cpu_model_that_it_replaces(host):
    define(host, "web", WEB)
    assert said(host.plan(guests=ALL), "web: its CPU model qemu64 becomes")
    assert not said(host.plan(guests=[{"name": "*", "cpu_mode": "keep"}]), "CPU model")


@pytest.mark.parametrize("runs_again", [False, True])
def test_a_size_that_the_owner_has_set_since_outlasts_the_revert(host, runs_again):
    cell = "<cpu><numa><cell id='0' cpus='0-1' memory='4194304'/></numa></cpu>"
    define(host, "db", domain_xml("db", memory_gb=4, inside=cell))
    host.site(guests=ALL)
    define(host, "db", host.read("/etc/libvirt/qemu/db.xml").replace(str(4 * GIB), str(8 * GIB)))
    if runs_again:
        host.site(guests=ALL)
    host.revert()
    root = stored(host, "db")
    assert (root.findtext("memory"), root.find("cpu/numa"), root.find("cputune")) == (str(8 * GIB), None, None)


@pytest.mark.parametrize("between", ["nothing", "site", "role"])
def test_a_renamed_domain_gets_its_own_definition_back(host, between):
    define(host, "web", WEB)
    host.site(guests=ALL)
    tuned = host.read("/etc/libvirt/qemu/web.xml")
    (host.root / "etc/libvirt/qemu/web.xml").unlink()
    define(host, "shop", tuned.replace("<name>web<", "<name>shop<"))
    if between != "nothing":
        host.site(guests=ALL) if between == "site" else host.role("guests", guests=ALL)
        assert stored(host, "shop").find("cputune/vcpupin") is not None
    host.revert()
    root = stored(host, "shop")
    assert (root.find("cputune/vcpupin"), root.findtext("cpu/model")) == (None, "qemu64")


def test_revert_warns_only_of_a_guest_that_runs_tuned(host):
    for name in "ab":
        define(host, name, domain_xml(name))
    start(host, "a")
    host.site(guests=ALL)
    start(host, "b")
    assert [notice[:17] for notice in host.revert().notices] == ["the guest b keeps"]


def test_a_saved_guest_holds_what_it_resumes_with(host):
    xml = domain_xml("erp", inside=pins_xml(1, 17))
    define(host, "erp", domain_xml("erp"))
    start(host, "erp")
    stop(host, "erp")
    image = host.root / "var/lib/libvirt/qemu/save/erp.save"
    image.parent.mkdir(parents=True)
    # libvirt's virQEMUSaveHeader: the magic, then 19 words.
    image.write_bytes(struct.pack("<16s3I64x", b"LibvirtQemudSave", 2, len(xml) + 1, 1) + xml.encode() + b"\0\xffQEVM")
    assert host.plan(reserved="auto")["reserved_cpus"] == "0,2,8-9,16,18,24-25"


def test_domains_that_may_run_on_whole_nodes_give_way_and_are_named():
    others = [domain("a", 8, cpus="0-63,128-191"), domain("b", 8, cpus="64-127,192-255")]
    assert plan(host_with(rome(), others[:1]), reserved="auto", guests=[guest()])["guests"][0]["nodes"] == [1]
    assert said(plan(host_with(rome(), others), reserved="auto", guests=[guest()]), "also held by the domain a")


def test_ovs_s_polling_threads_keep_their_cores(host):
    run_service(host, "ovs-vswitchd.service", "0-31")
    pid = host.read("/sys/fs/cgroup/system.slice/ovs-vswitchd.service/cgroup.procs")
    for cpu in (2, 3):
        host.write(f"/proc/{pid}/task/9{cpu}/comm", f"pmd-c0{cpu}/id:8\n")
        host.write(f"/proc/{pid}/task/9{cpu}/status", f"Cpus_allowed_list:\t{cpu}\n")
    assert host.plan(**PINNED, guests=[guest(vcpus=4, near=0)])["guests"][0]["cpus"] == "4-5,20-21"


def test_a_service_on_isolated_cpus_gets_a_warning():
    facts = with_state(rome(), system={"cmdline": "isolcpus=2-127,130-255"})
    assert said(plan(facts, services=[{"name": "haproxy", "nodes": 1}]), "haproxy.service gets CPUs 64-127,192-255")


def test_postgresql_is_told_of_pages_that_it_would_not_ask_for(host):
    host.write("/etc/postgresql/17/main/postgresql.conf", "shared_buffers = 4GB\n")
    assert said(host.plan(hugepages=[{"size": "1G", "count": 4}]), "set huge_page_size = 1GB there")
    assert not said(host.plan(hugepages=[{"size": "2M", "count": 4}]), "huge_page_size")


def test_a_misspelt_service_gets_a_warning(host):
    assert "postgres.service is not installed" in str(host.site(services=[{"name": "postgres", "nodes": 1}]).notices)


def test_too_many_vcpus_are_told_in_all():
    with pytest.raises(EpycError, match="need 20 cores in all, and 0 are free; under `epyc_guest_mode: shared`"):
        plan(rome(), reserved="auto", guests=[guest(memory="1G", count=35)])
