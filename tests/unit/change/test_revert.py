import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.profiles import shipped_names
from tests.support.site import Site

PROFILES = shipped_names()
PAGES = [{"size": "2M", "count": 64}]


@pytest.fixture
def host(simulated):
    return Site(simulated(sockets=2, ccxs=2, cores_per_ccx=2))


@pytest.mark.parametrize("profile", PROFILES)
def test_site_then_revert_gives_the_original_tree(host, profile):
    original = host.tree()
    assert host.site(profile=profile, hugepages=PAGES).changed
    tuned = host.tree()
    assert not host.site(profile=profile, hugepages=PAGES).changed
    assert host.revert(check=True).changed
    assert host.tree() == tuned
    assert not host.revert().pending
    assert host.tree() == original
    assert not host.revert().changed


@pytest.mark.parametrize("first", PROFILES)
def test_so_does_any_other_profile_in_between(simulated, first):
    host = Site(simulated(ccxs=2, cores_per_ccx=2, smt=False))
    original = host.tree()
    for second in PROFILES:
        host.site(profile=first)
        host.site(profile=second)
        host.revert()
        assert host.tree() == original, second


def test_on_the_captured_debian_guest(machine):
    host = Site(machine("qemu-debian12"))
    original = host.tree()
    for profile in PROFILES:
        host.site(profile=profile, hugepages=PAGES)
        assert not host.site(profile=profile, hugepages=PAGES).changed
    host.revert()
    assert host.tree() == original


def test_one_role_is_reverted_and_the_others_stay(host):
    original = host.read("/sys/kernel/debug/sched/migration_cost_ns")
    host.site(profile="hpc")
    host.revert("memory")
    assert host.read("/sys/kernel/debug/sched/migration_cost_ns") == original
    assert not host.role("cpupower", profile="hpc").changed
