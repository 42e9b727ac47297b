import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.audit.noise import sample
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.site import Site

HOST_CORE = {"per": "socket", "cores": 1}


@pytest.fixture
def host(simulated):
    """The CCXs have the cores 0-3 and 4-7 on node 0, and 8-11 and 12-15 on node 1. A sibling is 16 higher."""
    return Site(simulated(sockets=2, ccxs=2, cores_per_ccx=4, devices=[{"kind": "nic", "node": 1}]))


@pytest.mark.parametrize(
    ("rule", "cpus"),
    [
        (None, "1-7,9-15,17-23,25-31"),
        ({"ccxs": 1}, "4-7,12-15,20-23,28-31"),
        ({"per": "node", "cores": 5}, "3-7,11-15,19-23,27-31"),
        ({"near": "eth0", "cores": 2}, "14-15,30-31"),
        ("2,18", "2,18"),
    ],
)
def test_a_rule_isolates_part_of_the_workload_cpus(host, rule, cpus):
    planned = host.plan(profile="latency", reserved=HOST_CORE, isolated=rule)
    assert {f"nohz_full={cpus}", f"rcu_nocbs={cpus}", f"isolcpus=managed_irq,{cpus}"} <= set(planned["kernel_args"])
    assert (planned["isolated_cpus"], planned["workload_cpus"]) == (cpus, "1-7,9-15,17-23,25-31")


def test_isolated_cores_keep_off_the_host_s_l3(host):
    planned = host.plan(reserved={"cpus": "0,12,16,28"}, isolated={"near": "eth0", "cores": 2})
    assert "nohz_full=10-11,26-27" in planned["kernel_args"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("8-9,24-25", "CPUs 8,24 are the host's"),
        ("2-3", "sibling threads 18-19"),
        ({"ccxs": 3}, "socket 0 has 2 ccxs for workloads, fewer than 3"),
        ({"ccxs": 1, "cores": 1}, "ccxs or cores"),
        ({"near": "eth9", "cores": 1}, "eth9"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(host, rule, cause):
    with pytest.raises(EpycError, match=cause):
        host.plan(reserved=HOST_CORE, isolated=rule)


def test_noise_names_what_came_to_the_watched_cpus(tmp_path):
    site = Site(tmp_path)

    def lay_out(ticks, runs):
        site.write(
            "/proc/interrupts",
            f"           CPU0       CPU2\n 31: {ticks} {runs} PCI-MSIX-0000:81:00.0   1-edge      eth0-TxRx-0\n"
            f"LOC: {ticks} {ticks} Local timer interrupts\nCAL: {ticks} 4 Function call interrupts\nERR: {ticks}\n",
        )
        site.write("/proc/9/task/9/stat", "9 (kworker/2:1 (x)) I" + " 0" * 35 + " 2 0 0\n")
        site.write("/proc/9/task/9/schedstat", f"500 600 {runs * 2}\n")

    class Passing(Sysroot):
        def wait_until(self, condition, seconds):
            lay_out(110, 4)

    lay_out(10, 1)
    assert [tuple(one.values()) for one in sample(Passing(str(tmp_path)), frozenset({2}), 1)] == [
        ("Local timer interrupts", 100, "2"),
        ("the task kworker/2:1 (x)", 6, "2"),
        ("IRQ 31 (eth0-TxRx-0)", 3, "2"),
    ]
