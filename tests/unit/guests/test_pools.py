# SPDX-License-Identifier: GPL-3.0-or-later
"""Huge page pools and the guests that live in them."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.domains import define, start
from tests.support.guests import domain_xml, guest, placed, rome
from tests.support.site import plan, with_state

GIB = 1 << 20
PAGES = "<memoryBacking><hugepages><page size='1048576' unit='KiB'/></hugepages></memoryBacking>"
ON_NODE_1 = "<numatune><memory mode='strict' nodeset='1'/></numatune>"


def pool(host, node):
    return int(host.read(f"/sys/devices/system/node/node{node}/hugepages/hugepages-1048576kB/nr_hugepages"))


def listed(first, second):
    return [{"size": "1G", "nodes": {0: first, 1: second}}]


def test_each_guest_gets_the_largest_pages_that_divide_its_memory():
    guests = [
        guest("a", memory="3G"),
        guest("b", memory="1536M"),
        guest("c", hugepages="none"),
        guest("d", memory="1001M"),
    ]
    planned = plan(rome(), profile="virtualization", guests=guests)
    assert [one["hugepage_kb"] for one in planned["guests"]] == [GIB, 2048, None, None]
    assert planned["hugepages"] == [{"size_kb": GIB, "nodes": {"0": 3}}, {"size_kb": 2048, "nodes": {"1": 768}}]


def test_without_guests_the_profile_plans_no_pool():
    assert plan(rome(), profile="virtualization")["hugepages"] == []


def test_enough_pages_in_total_but_too_few_on_the_guests_node():
    assert placed(rome(), guest(memory="20G"), hugepages=listed(10, 30))[0]["nodes"] == [1]
    with pytest.raises(EpycError, match=r"10G on node 0; .* 10G on node 1, counting the pool of 1G pages"):
        placed(rome(), guest(memory="20G", count=2), hugepages=listed(10, 30))


def test_a_guest_on_ordinary_memory_gets_only_what_the_pools_leave():
    assert placed(rome(), guest(memory="40G", hugepages="none"), hugepages=listed(100, 0))[0]["nodes"] == [1]


def test_declared_guests_do_not_count_as_guests_to_be_starved():
    running = [{"name": "db", "memory_mb": 200 << 10, "hugepage_kb": None, "pinned": False}]
    facts = with_state(rome(), work={"guests": running})
    assert placed(facts, guest(memory="200G"))
    with pytest.raises(EpycError, match="would starve"):
        placed(facts, guest("other", memory="200G"))


def test_pools_follow_the_guests_and_go_with_them(host):
    host.site(hugepages="guests", guests=[guest("a", memory="3G"), guest("b", memory="5G")])
    assert (pool(host, 0), pool(host, 1)) == (3, 5)
    host.role("memory", hugepages="guests")
    assert (pool(host, 0), pool(host, 1)) == (3, 5)
    host.site(hugepages="guests", guests=[guest("b", memory="5G")])
    assert (pool(host, 0), pool(host, 1)) == (0, 5)
    host.site(hugepages="guests")
    assert (pool(host, 0), pool(host, 1)) == (0, 0)


def test_a_stopped_domains_pages_are_added_to_the_guests(host):
    host.write("/etc/libvirt/qemu/old.xml", domain_xml("old", memory_gb=6, inside=PAGES + ON_NODE_1))
    settings = {"hugepages": "guests", "guests": [guest(near=1)]}
    host.site(**settings)
    assert pool(host, 1) == 10
    host.site(hugepages="guests", guests=[])
    assert pool(host, 1) == 6


def test_an_unbound_domains_pages_give_a_stable_plan(host):
    host.write("/etc/libvirt/qemu/old.xml", domain_xml("old", memory_gb=5, inside=PAGES))
    settings = {"hugepages": "guests", "guests": [guest(near=1, memory="8G")]}
    host.site(**settings)
    assert pool(host, 0) + pool(host, 1) == 13
    assert not host.site(**settings).changed


@pytest.mark.parametrize(
    ("binding", "smaller", "message"),
    [
        (ON_NODE_1, listed(8, 5), "6 pages of 1G on node 1 are needed by old, so that pool cannot shrink to 5"),
        (ON_NODE_1, "absent", "needed by old"),
        (ON_NODE_1, None, "needed by old"),
        ("", listed(2, 3), "6 pages of 1G in all are needed by old"),
    ],
)
def test_no_pool_shrinks_under_a_defined_domain(host, binding, smaller, message):
    host.site(hugepages=listed(8, 8))
    host.write("/etc/libvirt/qemu/old.xml", domain_xml("old", memory_gb=6, inside=PAGES + binding))
    host.site(hugepages=listed(1, 6))
    with pytest.raises(EpycError, match=message):
        host.site(thp="never", hugepages=smaller)
    assert host.site(thp="never", hugepages=smaller, force_hugepages=True).changed


def test_the_memory_role_alone_does_not_shrink_a_pool_under_a_declared_guest(host):
    host.write("/etc/libvirt/qemu/db.xml", domain_xml("db"))
    host.site(hugepages="guests", guests=[guest()])
    with pytest.raises(EpycError, match="needed by db"):
        host.role("memory", hugepages=listed(2, 2), guests=[guest()])


def test_revert_leaves_the_pages_that_another_domain_needs(host):
    host.write("/etc/libvirt/qemu/db.xml", domain_xml("db"))
    host.site(hugepages=listed(8, 8), guests=[guest(near=0)])
    host.write("/etc/libvirt/qemu/old.xml", domain_xml("old", memory_gb=6, inside=PAGES + ON_NODE_1))
    run = host.revert()
    assert (pool(host, 0), pool(host, 1)) == (0, 6)
    assert any("old" in notice and "next boot" in notice for notice in run.notices)


def test_the_guests_role_alone_warns_that_the_pages_are_missing(host):
    host.write("/etc/libvirt/qemu/db.xml", domain_xml("db"))
    assert "db cannot start until node 0 has" in host.role("guests", hugepages="guests", guests=[guest()]).notices[0]
    assert not host.site(hugepages="guests", guests=[guest(memory="6G")]).notices


class Fragmented(Sysroot):
    """No node finds more than five pages of 1G."""

    def poke(self, path, value):
        super().poke(path, str(min(int(value), 5)) if path.endswith("1048576kB/nr_hugepages") else value)


def test_every_run_says_that_a_guest_cannot_start_and_none_advises_its_restart(host):
    define(host, "db", domain_xml("db"))
    start(host, "db")
    settings, host.open_host = {"hugepages": "guests", "guests": [guest(memory="8G")]}, Fragmented
    runs = [host.site(**settings), host.site(**settings), host.site(True, **settings), host.role("guests", **settings)]
    for run in (*runs, host.verify(**settings)):
        assert any("db cannot start until node 0 has 3 more of its 1G pages" in notice for notice in run.notices)
        waiting = run.having("drift")["guest db"]
        assert "leave it running" in waiting["detail"]
        assert waiting["code"] != "needs_restart"
    host.open_host = Sysroot
    for count in ("nr", "free"):
        host.write(f"/sys/devices/system/node/node0/hugepages/hugepages-1048576kB/{count}_hugepages", "8")
    assert host.site(**settings).having("drift")["guest db"]["code"] == "needs_restart"


def test_guests_that_each_fit_a_short_pool_but_not_together(host):
    for name in ("db-1", "db-2"):
        define(host, name, domain_xml(name))
    host.open_host = Fragmented
    run = host.site(hugepages="guests", guests=[guest(vcpus=2, count=2, near=0)])
    assert [notice[:27] for notice in run.notices if "cannot start" in notice] == ["the guest db-2 cannot start"]


def test_check_mode_counts_the_pages_that_the_run_would_make(host):
    define(host, "db", domain_xml("db"))
    assert not host.site(check=True, hugepages="guests", guests=[guest()]).notices


@pytest.mark.parametrize("roles", [["memory"], ["kernel_cmdline", "memory", "cpupower"]])
@pytest.mark.parametrize("check", [False, True])
def test_a_revert_that_would_leave_guests_without_their_pages_is_refused(host, roles, check):
    define(host, "db", domain_xml("db"))
    untuned = host.tree()
    host.site(thp="never", hugepages="guests", guests=[guest()])
    tuned = host.tree()
    with pytest.raises(EpycError, match=r"db would no longer start .* Add guests to the roles"):
        host.revert(*roles, check=check)
    assert host.tree() == tuned
    host.revert("guests")
    host.revert("kernel_cmdline", "memory")
    assert host.tree() == untuned


def test_the_command_line_alone_is_reverted_only_while_the_memory_role_makes_the_pages(host):
    define(host, "db", domain_xml("db"))
    settings = {"hugepages": "guests", "guests": [guest()]}
    host.role("kernel_cmdline", **settings)
    host.role("guests", **settings)
    with pytest.raises(EpycError, match="without the huge pages of kernel_cmdline"):
        host.revert("kernel_cmdline")
    host.role("memory", **settings)
    assert host.revert("kernel_cmdline").changed


def test_memory_alone_is_reverted_where_no_guest_lives_in_its_pages(host):
    define(host, "db", domain_xml("db"))
    host.site(hugepages=listed(2, 2), guests=[guest(hugepages="none")])
    host.revert("memory")
    assert (pool(host, 0), pool(host, 1)) == (0, 0)
