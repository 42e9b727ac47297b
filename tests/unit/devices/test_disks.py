import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change import engine
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.devices import DeviceHost


@pytest.fixture
def host(simulated):
    host = DeviceHost(simulated(ccxs=1, devices=[]))
    host.disk("nvme0n1")
    host.disk("nvme1n1", scheduler="none")
    host.disk("sda", spins=1)
    host.disk("sdb")
    host.disk("dm-0", scheduler="none", hardware=False)
    return host


def values(host, option):
    return {path.parts[-3]: path.read_text().strip() for path in host.root.glob(f"sys/block/*/queue/{option}")}


def test_the_first_rule_wins_for_each_value_and_a_type_leaves_volumes_out(host):
    before = host.tree()
    rules = [{"name": "/dev/sdb", "read_ahead_kb": 64}, {"type": "ssd", "read_ahead_kb": 1, "rq_affinity": 0}]
    host.role("devices", disks=[*rules, {"type": "hdd", "read_ahead_kb": 4096}])
    assert values(host, "read_ahead_kb") == {
        "nvme0n1": "128",
        "nvme1n1": "128",
        "sda": "4096",
        "sdb": "64",
        "dm-0": "128",
    }
    assert [disk for disk, value in values(host, "rq_affinity").items() if value == "0"] == ["sdb"]
    host.revert()
    assert host.tree() == before


def test_storage_sets_its_drives_and_one_that_comes_later(host):
    host.role("devices", profile="storage")
    host.disk("nvme2n1")
    engine.restore(host.open_host(str(host.root)), "devices")
    schedulers = values(host, "scheduler")
    assert [schedulers[disk] for disk in ("nvme0n1", "nvme2n1")] == ["mq-deadline kyber [none]"] * 2
    assert (schedulers["sda"], values(host, "rq_affinity")["nvme1n1"]) == ("[mq-deadline] kyber none", "2")
    assert not host.role("devices", profile="storage").changed


def test_a_name_that_is_no_disk_draws_a_warning(host):
    assert (
        "no disk in /sys/block matches sda1"
        in host.role("devices", disks=[{"name": "sda1", "rq_affinity": 2}]).notices[0]
    )


def test_a_scheduler_that_the_kernel_lacks_is_named(host):
    with pytest.raises(EpycError, match="refused 'bfq' for /sys/block/sda/queue/scheduler"):
        host.role("devices", disks=[{"type": "hdd", "scheduler": "bfq"}])
