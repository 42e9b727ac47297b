import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change import engine
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.devices import FRESH, DeviceHost
from tests.support.site import Site, settings

AUTO = [{"name": "eth*", "queues": "auto"}]


@pytest.fixture
def host(simulated):
    """Each node has 8 cores and 16 CPUs."""
    host = DeviceHost(simulated(sockets=2, devices=[{"kind": "nic", "node": 1, "count": 2}]))
    for name in host.nics:
        host.write(f"/sys/class/net/{name}/carrier", "1\n")
    return host


def test_values_are_set_once_return_after_a_reload_and_are_undone(host):
    rules = [{"name": "eth1", "rx_ring": 512}, {"name": "eth*", "queues": 4, "rx_ring": 2048, "adaptive_rx": "on"}]
    assert host.role("devices", check=True, nics=rules).changed
    assert host.reopened == []
    host.role("devices", nics=rules)
    found = [[nic[key] for key in ("combined_count", "rx_pending", "adaptive_rx")] for nic in host.nics.values()]
    assert sorted(found) == [[4, 512, 1], [4, 2048, 1]]
    host.reopened.clear()
    assert (host.role("devices", nics=rules).changed, host.reopened) == (False, [])
    host.nics["eth0"] = dict(FRESH)
    assert list(host.verify(nics=rules).having("drift")) == ["nics values"]
    engine.restore(host.open_host(str(host.root)), "devices")
    assert (host.nics["eth0"]["rx_pending"], set(host.reopened)) == (2048, {"eth0"})
    host.revert()
    assert all({key: value for key, value in nic.items() if value} == FRESH for nic in host.nics.values())


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ({"irq_mode": "local"}, 16),
        ({"irq_mode": "local", "isolated": {"cpus": "14-15,30-31"}}, 12),
        ({"irq_mode": "reserved", "reserved": {"per": "socket", "cores": 1}}, 2),
        ({"irq_rules": [{"name": "eth0", "cpus": "9-11"}]}, 3),
    ],
)
def test_auto_follows_the_cpus_that_serve_the_nic(host, values, count):
    host.role("devices", nics=AUTO, **values)
    assert host.nics["eth0"]["combined_count"] == count


def test_auto_keeps_to_the_maximum_and_sets_both_kinds_where_none_is_combined(host):
    host.nics["eth0"] = {"max_rx": 8, "max_tx": 64, "rx_count": 1, "tx_count": 1}
    host.role("devices", nics=AUTO)
    assert (host.nics["eth0"]["rx_count"], host.nics["eth0"]["tx_count"]) == (8, 16)


def test_a_value_past_the_maximum_is_refused_before_any_write(host):
    with pytest.raises(EpycError, match="eth0 takes at most 4096 for rx_ring"):
        host.site(nics=[{"name": "eth0", "queues": 2, "rx_ring": 8192}])
    assert host.reopened == []


def test_a_change_after_which_the_link_stays_down_is_taken_back(host):
    host.kills_link = lambda fields: fields["combined_count"] == 2
    with pytest.raises(EpycError, match="eth0 lost its link with queues 2; with 32 it is up again"):
        host.role("devices", nics=[{"name": "eth0", "queues": 2}])
    assert host.read("/sys/class/net/eth0/carrier") == "1"
    host.reopened.clear()
    engine.restore(host.open_host(str(host.root)), "devices")
    assert host.reopened == []


def test_a_value_that_the_driver_rounds_is_taken_back(host):
    with pytest.raises(EpycError, match="the driver of eth0 makes 1008 of rx_ring 1001"):
        host.role("devices", nics=[{"name": "eth0", "rx_ring": 1001}])
    assert host.nics["eth0"]["rx_pending"] == 256


def test_a_check_names_each_nic_and_a_rule_that_matches_none(host):
    run = host.role("devices", check=True, nics=[{"name": "bond0", "queues": 2}, {"name": "eth*", "rx_ring": 512}])
    assert run.having("changed")["nics values"]["wanted"] == "eth0 rx_ring 512, eth1 rx_ring 512"
    assert "no NIC matches bond0" in " ".join(run.notices)


def test_revert_finishes_once_the_nic_is_gone(host):
    host.role("devices", nics=AUTO)
    del host.nics["eth0"]
    host.revert()
    assert host.nics["eth1"]["combined_count"] == 32
    assert not (host.root / "var/lib/epyc").exists()


def test_a_capture_cannot_be_asked(simulated):
    assert "nics values" in Site(simulated()).role("devices", nics=AUTO).having("not_applicable")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"queues": 2}, "must pick devices"),
        ({"name": "eth0"}, "must give its devices something"),
        ({"name": "eth0", "queues": 0}, "queues"),
        ({"name": "eth0", "vfs": 2, "vfio_vfs": [2]}, "counted from 0"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(rule, cause):
    with pytest.raises(EpycError, match=cause):
        settings(nics=[rule])["nics"]
