# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests that take their names and sizes from the domains that exist."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.advice import advised_nps, size_of
from tests.support.domains import define, domain, host_with, start, stored
from tests.support.guests import WEB, domain_xml, host_pins, rome
from tests.support.site import plan, settings

EVERY = [{"name": "*"}]
USED = host_with(rome(), [domain("db-1", 8, 32), domain("db-2", 4, 8), domain("web", 2, 1)])


def sizes(planned):
    return [(one["name"], one["vcpus"], one["memory_mb"]) for one in planned["guests"]]


def resized(planned):
    return [note for note in planned["notes"] if "changes size" in note]


def test_a_star_tunes_every_domain_at_its_own_size_and_revert_gives_them_back(host):
    define(host, "a", domain_xml("a", 4, 3))
    define(host, "b (old)", domain_xml("b (old)", 2, 1))
    before, asked = host.tree(), {"reserved": "auto", "hugepages": "guests", "guests": EVERY}
    assert not resized(host.plan(**asked))
    host.site(**asked)
    found = [(len(host_pins(root)), root.findtext("memory")) for root in (stored(host, "a"), stored(host, "b (old)"))]
    assert found == [(4, str(3 << 20)), (2, str(1 << 20))]
    assert not host.site(**asked).changed
    host.revert()
    assert host.tree() == before


def test_a_domain_that_comes_later_is_drift_until_it_is_tuned_and_moves_no_other(host):
    define(host, "web", domain_xml("web", 4))
    host.site(guests=EVERY)
    pins = host_pins(stored(host, "web"))
    define(host, "app", domain_xml("app", 4))
    assert list(host.verify(guests=EVERY).having("drift")) == ["domain app"]
    host.site(guests=EVERY)
    assert host_pins(stored(host, "web")) == pins != host_pins(stored(host, "app"))


def test_a_name_goes_before_a_pattern_and_a_pattern_before_a_later_one():
    planned = plan(
        USED, guests=[{"name": "db-[0-9]", "near": 1}, {"name": "*", "near": 0}, {"name": "db-2", "vcpus": 6}]
    )
    assert sizes(planned) == [("db-1", 8, 32 << 10), ("web", 2, 1 << 10), ("db-2", 6, 8 << 10)]
    assert [one["nodes"] for one in planned["guests"][:2]] == [[1], [0]]


def test_a_change_of_size_is_said():
    (note,) = resized(plan(USED, guests=[{"name": "db-1", "vcpus": 8, "memory": "16G"}, {"name": "web"}]))
    assert note.startswith("db-1 changes size at its next start, from 32G to 16G.")
    (note,) = resized(plan(USED, guests=[{"name": "w?b", "vcpus": 4}]))
    assert "from 2 vCPUs to 4." in note


def test_a_domain_that_starts_below_its_maximum_is_said_to_grow(host):
    define(host, "web", WEB)
    assert resized(host.plan(guests=EVERY)) == [
        "web changes size at its next start, from 1 vCPU and 512M to its maximum of 2 and 1G."
    ]


def test_a_pattern_leaves_out_what_cannot_be_tuned_and_says_why(host):
    define(host, "plain", domain_xml("plain").replace("unit='GiB'>1<", "unit='KB'>1000000<"))
    define(host, "dimms", domain_xml("dimms", inside="<devices><memory model='dimm'/></devices>"))
    define(host, "brief", domain_xml("brief"))
    start(host, "brief")
    (host.root / "etc/libvirt/qemu/brief.xml").unlink()
    planned = host.plan(guests=[*EVERY, {"name": "db*"}])
    # 10^9 bytes are 953.7 MiB.
    assert sizes(planned) == [("plain", 2, 954)]
    for said in (
        "leaves out dimms: it has hot-plugged",
        "leaves out brief: a pattern takes only",
        "no domain matches db*",
    ):
        assert any(said in note for note in planned["notes"]), said


def test_a_tuned_domain_that_cannot_be_read_is_not_taken_for_one_that_left(host):
    define(host, "web", domain_xml("web"))
    host.site(guests=EVERY)
    define(host, "web", "<domain><name>")
    with pytest.raises(EpycError, match=r"web is tuned, but its domain is not found: .*web\.xml"):
        host.plan(guests=EVERY)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "wbe"}, "wbe has no domain here to take its vcpus and memory from"),
        ({"name": "webs", "vcpus": 2}, r"its memory from \(did you mean web\?\); define it, or give its memory"),
        ({"name": "db", "count": 3}, "db-3 has no domain"),
        ({"name": "db*", "count": 2}, "stands for domains that exist, so it takes no count"),
        ({"name": "*/x"}, "or a pattern"),
    ],
)
def test_a_guest_without_a_size_or_a_domain_is_refused(entry, message):
    with pytest.raises(EpycError, match=message):
        plan(USED, guests=[entry])


def test_the_advice_on_nps_follows_adopted_sizes_and_waits_for_them():
    asked, size = settings(profile="virtualization", guests=EVERY), size_of(rome())
    assert advised_nps(asked, size) is None
    # Under NPS4 a node has 32G.
    assert [advised_nps(asked, size, [domain("db", 8, gb)]).nps for gb in (16, 48)] == [4, 1]
