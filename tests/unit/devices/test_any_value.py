import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change import engine
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.resources.value import is_same
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.site import Site, settings

THP = "/sys/kernel/mm/transparent_hugepage"
FRESH = {
    "/proc/sys/vm/swappiness": "60",
    "/proc/sys/vm/stat_interval": "1",
    "/proc/sys/net/ipv4/tcp_rmem": "4096\t131072\t6291456",
    "/proc/sys/net/ipv4/conf/eth0.7/rp_filter": "0",
    "/sys/module/one/parameters/poll": "N",
    "/sys/module/two/parameters/poll": "N",
}


@pytest.fixture
def host(simulated):
    host = Site(simulated(ccxs=1, devices=[]))
    for path, value in FRESH.items():
        host.write(path, f"{value}\n")
    return host


def test_values_are_set_kept_for_the_boot_and_undone(host):
    before = host.tree()
    values = {
        "sysctl": {
            "vm.swappiness": 5,
            "net/ipv4/conf/eth0.7/rp_filter": True,
            "net.ipv4.tcp_rmem": "4096  131072 6291456",
        },
        "sysfs": {"/sys/module/*/parameters/poll": "Y", f"{THP}/shmem_enabled": "advise"},
    }
    assert host.site(check=True, **values).changed
    assert host.tree() == before
    host.site(**values)
    assert [host.read(path) for path in FRESH] == ["5", "1", "4096\t131072\t6291456", "1", "Y", "Y"]
    lines = {line for path in host.root.glob("etc/sysctl.d/zz-epyc-*") for line in path.read_text().splitlines()}
    assert {"vm.swappiness = 5", "net.ipv4.conf.eth0/7.rp_filter = 1"} <= {line.lstrip("-") for line in lines}
    assert not host.site(**values).changed
    host.write("/sys/module/two/parameters/poll", "N\n")
    assert list(host.verify(**values).having("drift")) == ["/sys/module/*/parameters/poll"]
    engine.restore(Sysroot(str(host.root)), "devices")
    assert host.read("/sys/module/two/parameters/poll") == "Y"
    host.revert()
    assert host.tree() == before


def test_only_a_value_that_the_kernel_may_refuse_at_boot_is_marked_as_optional(host):
    host.write("/proc/sys/kernel/nmi_watchdog", "0\n")
    host.site(sysctl={"kernel.nmi_watchdog": 0, "vm.swappiness": 5})
    lines = [line for path in host.root.glob("etc/sysctl.d/zz-epyc-*") for line in path.read_text().splitlines()]
    assert sorted(line for line in lines if not line.startswith("#")) == [
        "-kernel.nmi_watchdog = 0",
        "kernel.nmi_watchdog = 0",
        "vm.swappiness = 5",
    ]


def test_entries_merge_through_extends_and_a_variable(host):
    profiles = {"own": {"extends": "latency", "sysctl": {"vm/swappiness": 1, "vm.stat_interval": 99}}}
    merged = settings(profiles=profiles, profile="own", sysctl={"vm.stat_interval": 5})["sysctl"]
    assert [merged[key] for key in ("kernel.nmi_watchdog", "vm.swappiness", "vm.stat_interval")] == ["0", "1", "5"]


def test_two_plays_keep_their_entries_and_one_entry_can_be_left_or_undone(host):
    host.role("memory", sysctl={"vm.swappiness": 5})
    host.role("memory", sysctl={"vm.stat_interval": 7})
    assert [host.read(path) for path in list(FRESH)[:2]] == ["5", "7"]
    host.role("memory", profile="latency", sysctl={"vm.swappiness": "absent", "vm.stat_interval": "unmanaged"})
    assert [host.read(path) for path in list(FRESH)[:2]] == ["60", "7"]


@pytest.mark.parametrize(
    ("found", "wanted", "same"),
    [
        ("1\t2", "1 2", True),
        ("0x0007", "7", True),
        ("00000000,000000ff", "ff", True),
        ("Y", "1", True),
        ("10", "0x10", False),
        ("10", "a", False),
        ("N", "1", False),
    ],
)
def test_values_compare_as_the_kernel_prints(found, wanted, same):
    assert is_same(found, wanted) == same


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"sysctl": {"kernel.numa_balancing": 0}}, "belongs to epyc_numa_balancing"),
        ({"sysfs": {f"{THP}/enabled": "never"}}, "belongs to epyc_thp"),
        ({"sysfs": {f"{THP}/en*": "never"}}, "belongs to epyc_thp"),
        ({"sysfs": {"/etc/passwd": "x"}}, "not a plain path"),
        ({"sysfs": {"/sys/../etc/passwd": "x"}}, "not a plain path"),
        ({"sysfs": {"/sys/link": "x"}}, "/etc/passwd is not a plain path"),
        ({"sysfs": {"/sys/power/state": "mem"}}, "makes the kernel act"),
        ({"sysfs": {"/sys/module": "1"}}, "is a folder"),
        ({"sysctl": {"vm.dirty_bytes": 8192, "vm.dirty_ratio": 3}}, "each zero the other"),
        ({"sysfs": {"/proc/sys/vm/swappiness": 1}}, "belongs in epyc_sysctl"),
        ({"sysctl": {"kernel.modules_disabled": 1}}, "without a reboot"),
        ({"sysctl": {"vm.drop_caches": 3}}, "write-only"),
        ({"sysctl": {"kernel.osrelease": 3}}, "read-only"),
        ({"sysctl": {"vm.swappiness": "1\nkernel.panic = 1"}}, "one line"),
        ({"sysctl": {"vm.swappiness = 1": 1}}, "other signs"),
    ],
)
def test_what_is_not_a_free_value_is_refused_before_any_write(host, values, cause):
    host.write("/etc/passwd", "root\n")
    (host.root / "sys/link").symlink_to("../etc/passwd")
    for name, mode in (("vm/drop_caches", 0o200), ("kernel/osrelease", 0o444), ("kernel/modules_disabled", 0o644)):
        host.write(f"/proc/sys/{name}", "6.1\n")
        (host.root / "proc/sys" / name).chmod(mode)
    with pytest.raises(EpycError, match=cause):
        host.site(**values)
    assert not (host.root / "var/lib/epyc").exists()


def test_the_plan_names_an_operator_s_file_that_it_overrides(host):
    host.write("/etc/sysctl.d/50-own.conf", "vm/stat_interval = 120\nkernel.nmi_watchdog=0\nvm.swappiness=1\n")
    (piece,) = host.plan(profile="latency")["earlier_tuning"]
    assert "50-own.conf" in str(piece)
    assert "vm.stat_interval: unmanaged in epyc_sysctl" in str(piece)


def test_a_file_that_sorts_after_ours_is_said_to_win(host):
    host.write("/etc/sysctl.d/zz-local.conf", "vm.swappiness=30\n")
    assert "wins at each boot" in str(host.plan(sysctl={"vm.swappiness": 10})["earlier_tuning"])


@pytest.mark.parametrize("word", ["unmanaged", "absent"])
def test_a_narrower_entry_goes_before_its_wildcard_however_they_come_and_go(host, word):
    paths = [f"/proc/sys/net/ipv4/conf/{name}/rp_filter" for name in ("eth1", "eth2", "lo")]
    for path in paths:
        host.write(path, "0\n")
    before = host.tree()
    narrow = {"net.ipv4.conf.eth1.rp_filter": 1, "net.ipv4.conf.lo.rp_filter": word}
    wide = {"net.ipv4.conf.*.rp_filter": 2}
    for entries, expected in [
        (narrow, "100"),
        (narrow | wide, "120"),
        (wide, "222"),
        (wide | narrow, "120"),
        (narrow, "100"),
    ]:
        host.site(sysctl=entries)
        assert "".join(map(host.read, paths)) == expected
        assert not host.site(sysctl=entries).changed
        if expected == "120":
            (file,) = host.root.glob("etc/sysctl.d/zz-epyc-*")
            assert file.read_text().splitlines()[2:] == [
                "net.ipv4.conf.eth1.rp_filter = 1",
                "-net.ipv4.conf.lo.rp_filter",
            ]
    host.revert()
    assert host.tree() == before


def test_undoing_forwarding_does_not_let_redirects_in(host):
    forward, redirects = "/proc/sys/net/ipv4/ip_forward", "/proc/sys/net/ipv4/conf/all/accept_redirects"

    class Forwarding(Sysroot):
        """After inet_forward_change() in net/ipv4/devinet.c."""

        def poke(self, path, value):
            super().poke(path, value)
            if path == forward:
                super().poke(redirects, str(1 - int(value)))

    host.open_host = Forwarding
    for original in "01":
        host.write(forward, "0\n")
        host.write(redirects, f"{original}\n")
        host.site(sysctl={"net.ipv4.ip_forward": 1})
        host.revert()
        assert (host.read(forward), host.read(redirects)) == ("0", original)


def test_a_key_that_the_kernel_lacks_draws_a_warning_unless_it_is_the_profiles(host):
    notices = host.role("memory", profile="latency", sysctl={"vm.swapiness": 1}).notices
    assert [one for one in notices if "this kernel has no" in one] == [
        "this kernel has no /proc/sys/vm/swapiness; check its spelling, or load its module"
    ]


def test_thp_s_other_sizes_obey_unless_they_are_off(host):
    host.write(f"{THP}/hugepages-64kB/enabled", "[always] inherit madvise never\n")
    host.write(f"{THP}/hugepages-32kB/enabled", "always inherit madvise [never]\n")
    before = host.tree()
    host.site(thp="madvise")
    assert "[inherit]" in host.read(f"{THP}/hugepages-64kB/enabled")
    assert "[never]" in host.read(f"{THP}/hugepages-32kB/enabled")
    assert not host.site(thp="madvise").changed
    host.revert()
    assert host.tree() == before
