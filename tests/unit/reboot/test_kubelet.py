# SPDX-License-Identifier: GPL-3.0-or-later
"""`epyc_kubelet: {apply: true}`, and kubelet's start after our reboots."""

import shutil
from pathlib import Path

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.kubelet import CONFIG, CPU_STATE, DROP_IN, UNIT_DROP_INS, Node
from tests.support.rebooting import Killed
from tests.support.site import Site

APPLY = {"kubelet": {"apply": True}, "reserved": {"cpus": "0"}, "confine": "none"}
POOL = {"hugepages": [{"size": "2M", "count": 8}]}
SMALL = {"ccxs": 2, "cores_per_ccx": 2, "smt": False, "devices": [], "nps": 2}
SAMPLE = Path(__file__).parents[1] / "change/formats/record-2-kubelet.json"
K3S = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"


@pytest.fixture
def node(simulated):
    return Node(simulated(**SMALL))


def turn(node, **values):
    """The second play of `site` or `revert`, with no reboot asked for."""
    return node.reboot(asked=False, **values)


def apply(node, **values):
    node.site(**{**APPLY, **values})
    return turn(node, **{**APPLY, **values})


def test_settings_wait_in_the_record_until_the_node_s_turn(node):
    before = node.tree()
    assert node.site(check=True, **APPLY).having("changed")["kubelet's settings"]
    assert node.tree() == before
    assert not node.site(**APPLY).pending.keys() & {"kubelet", "kubelet's settings"}
    assert "wait for kubelet's restart" in node.verify(**APPLY).having("drift")["kubelet's settings"]["detail"]
    node.start_kubelet()
    assert node.config == {"kind": "KubeletConfiguration"}
    assert turn(node, **APPLY)["rebooted"] is False
    assert (node.config["cpuManagerPolicy"], node.config["reservedSystemCPUs"], node.boots) == ("static", "0", [])
    assert node.read(f"{UNIT_DROP_INS}/zz-epyc.conf").splitlines()[-1].split() == [
        *("ExecStart=/usr/bin/kubelet", "$KUBELET_CONFIG_ARGS", "$KUBELET_EXTRA_ARGS"),
        "--config-dir=/etc/epyc/kubelet.conf.d",
    ]
    if not SAMPLE.exists():
        shutil.copy(node.root / "var/lib/epyc/record.json", SAMPLE)
    starts = node.starts
    assert not (node.site(**APPLY).changed or turn(node, **APPLY)["changed"] or node.verify(**APPLY).having("drift"))
    assert node.starts == starts


def test_a_node_with_pods_needs_a_drain(node):
    node.run_pod()
    with pytest.raises(EpycError, match=r"runs 1 pod.*epyc_reboot_drain: kubernetes"):
        apply(node)
    assert node.starts == 1
    apply(node, reboot_drain="kubernetes")
    assert node.config["cpuManagerPolicy"] == "static"


def test_settings_that_kubelet_refuses_are_rolled_back(node):
    node.write(CONFIG, "featureGates: {CPUManagerPolicyBetaOptions: false}\n")
    with pytest.raises(EpycError, match="Beta-level Options not enabled\nIt runs with the earlier ones again"):
        apply(node)
    assert "cpuManagerPolicy" not in node.config
    assert "kubelet's settings" in node.verify(**APPLY).having("drift")


def test_a_node_that_does_not_become_ready_gets_our_earlier_settings_back(node):
    apply(node)
    node.is_ready = lambda config: config["reservedSystemCPUs"] == "0"
    with pytest.raises(EpycError, match="after 10 s, the node was not ready"):
        apply(node, reserved={"cpus": "0-1"}, reboot_timeout=10)
    assert node.config["reservedSystemCPUs"] == "0"


def test_a_node_that_was_not_ready_before_is_not_held_to_it(node):
    node.is_ready = lambda config: False
    apply(node)
    assert node.config["cpuManagerPolicy"] == "static"


@pytest.mark.parametrize("writes", range(0, 12, 2))
def test_the_next_run_finishes_a_killed_restart(node, writes):
    node.site(**APPLY)
    node.writes_left = writes
    with pytest.raises(Killed):
        turn(node, **APPLY)
    node.writes_left = None
    apply(node)
    assert node.config["cpuManagerPolicy"] == "static"


@pytest.mark.parametrize("undo", [Node.revert, lambda node: node.role("workloads", kubelet={"apply": "no"})])
def test_undoing_waits_for_the_turn_too(node, undo):
    before = set(node.disk())
    node.role("workloads", kubelet={"apply": True})
    turn(node)
    assert undo(node).changed
    node.start_kubelet()
    assert node.config["cpuManagerPolicy"] == "static"
    turn(node)
    assert node.config == {"kind": "KubeletConfiguration"}
    node.revert()
    assert set(node.disk()) == before


def test_verify_finds_a_removed_file_a_stopped_kubelet_and_another_policy(node):
    def drift():
        return node.verify(**APPLY).having("drift")["kubelet's settings"]["found"]

    apply(node)
    node.write(CPU_STATE, '{"policyName":"none"}')
    assert drift() == "another"
    node.stop_kubelet()
    assert drift() == "stopped"
    node.file(DROP_IN).unlink()
    assert drift() == "others"


def test_new_pools_restart_kubelet(node):
    apply(node)
    apply(node, **POOL)
    node.start_kubelet()
    assert (node.starts, node.error) == (4, "")


def test_kubelet_starts_after_fewer_nodes_and_gets_settings_for_them(node):
    apply(node)
    assert len(node.config["reservedMemory"]) == 2
    node.bios = {"nps": 1}
    node.power_cycle()
    assert (node.error, "reservedMemory" in node.config) == ("", False)
    apply(node)
    assert node.config["cpuManagerPolicy"] == "static"


def test_a_static_policy_of_the_operator_s_own_survives_our_reboot(node):
    node.write(CONFIG, "memoryManagerPolicy: Static\n")
    node.file("/var/lib/kubelet/memory_manager_state").unlink()
    node.start_kubelet()
    node.site_and_reboot(kernel_args=["loglevel=6"], **POOL)
    assert (len(node.boots), node.error) == (1, "")
    assert not list(node.root.glob("etc/tmpfiles.d/*kubelet*"))


@pytest.mark.parametrize(("own", "mb"), [("500Mi", 500), ('"1Gi"  # ours', 1024), ("1G", 954), ("0.5Gi", 512)])
def test_the_operator_s_eviction_thresholds_stand_and_the_sum_is_right(node, own, mb):
    node.write(CONFIG, f"evictionHard:\n  memory.available: {own}\n  nodefs.available: 3%\n")
    apply(node, kubelet={"apply": True, "reserved_memory": "2G"})
    assert node.config["evictionHard"] == {"memory.available": f"{mb}Mi", "nodefs.available": "3%"}
    assert sum(int(one["limits"]["memory"][:-2]) for one in node.config["reservedMemory"]) == 2048 + mb


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (CONFIG, "kubeReservedCgroup: /kube.slice\n", f"beside kubeReservedCgroup in {CONFIG}"),
        (CONFIG, '{"a": 1, "systemReservedCgroup": "/system"}', "beside systemReservedCgroup"),
        ("/etc/default/kubelet", 'KUBELET_EXTRA_ARGS="--kube-reserved-cgroup /k"', "the flag --kube-reserved-cgroup"),
        ("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--v=2 --reserved-cpus=1", "--reserved-cpus, which would"),
        (f"{UNIT_DROP_INS}/20.conf", "[Service]\nExecStart=\nExecStart=/opt/wrapper\n", "through another program"),
    ],
)
def test_what_would_stop_or_override_our_settings_is_refused_beforehand(node, path, text, cause):
    node.write(path, text)
    before = node.tree()
    with pytest.raises(EpycError, match=cause):
        node.site(**APPLY)
    assert node.tree() == before


def test_the_plan_names_a_reserved_cgroup_for_those_who_merge_by_hand(node):
    node.write(CONFIG, 'kubeReservedCgroup: ""\n# systemReservedCgroup: /system\n')
    assert "Cgroup" not in str(node.plan(profile="kubernetes")["notes"])
    node.write(CONFIG, "kubeReservedCgroup: /runtime\n")
    assert f"beside kubeReservedCgroup in {CONFIG}" in str(node.plan(profile="kubernetes")["notes"])


SOFT = "evictionSoft:\n  memory.available: 300Mi\nevictionSoftGracePeriod:\n  memory.available: 1m30s\n"


@pytest.mark.parametrize(
    ("text", "hard"),
    [
        (f"evictionHard:\n  # ours\n\n  memory.available: 200Mi\n{SOFT}", "200Mi"),
        (
            '{"evictionHard": {"nodefs.available": "1%", "memory.available": "200Mi"},\n'
            '"evictionSoft": {"memory.available": "1Gi"}}',
            "200Mi",
        ),
        (SOFT, "100Mi"),
        ('evictionHard: {memory.available: "100%"}', "0%"),
    ],
)
def test_only_the_hard_threshold_counts(node, text, hard):
    node.write(CONFIG, text)
    node.stop_kubelet()
    node.site(**APPLY)
    assert yaml.safe_load(node.read(DROP_IN))["evictionHard"] == {"memory.available": hard}


def test_a_stricter_policy_and_a_larger_reservation_stand(node):
    memory = "systemReserved:\n  cpu: 1\n  memory: 6Gi\nkubeReserved: {memory: 2Gi}\n"
    node.write(CONFIG, f"topologyManagerPolicy: single-numa-node\nreservedSystemCPUs: 0-1\n{memory}")
    assert "reservedSystemCPUs 0-1 become 0," in str(node.plan(**APPLY)["notes"])
    apply(node)
    assert (node.config["topologyManagerPolicy"], node.config["systemReserved"]["memory"]) == (
        "single-numa-node",
        "8192Mi",
    )


def test_a_later_drop_in_that_overrides_ours_is_refused(node):
    node.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--config-dir=/etc/k.d\n")
    node.write("/etc/k.d/zzz.conf", "kind: KubeletConfiguration\nmaxPods: 9\n")
    node.check_host(**APPLY)
    node.write("/etc/k.d/zzz.conf", "kind: KubeletConfiguration\nreservedSystemCPUs: '3'\n")
    with pytest.raises(EpycError, match=r"zzz\.conf is read after our drop-in, and sets reservedSystemCPUs;"):
        node.site(**APPLY)


def test_no_irq_is_gathered_for_a_kubelet_that_is_not_there(simulated):
    planned = Site(simulated(**SMALL)).plan(profile="kubernetes", kubelet={"apply": True})
    assert "applies nothing" in str(planned["notes"])
    assert not [arg for arg in planned["kernel_args"] if arg.startswith("irqaffinity")]


def test_a_kubelet_without_drop_ins_is_refused(node):
    with pytest.raises(EpycError, match=r"apply needs kubelet 1\.30"):
        node.site(kubelet={"apply": True, "version": "1.29"})


def test_a_version_that_is_not_told_for_once_takes_no_option_away(node):
    apply(node)
    answer, before = node._answer, node.tree()
    node._answer = lambda command: None if "--version" in command else answer(command)
    with pytest.raises(EpycError, match="`kubelet --version` gave none"):
        node.site(**APPLY)
    assert node.tree() == before


def test_a_host_without_kubelet_is_told_so(simulated):
    run = Site(simulated(**SMALL)).site(**APPLY)
    assert "neither kubelet, k3s nor RKE2" in run.having("not_applicable")["kubelet settings"]["detail"]


@pytest.fixture
def k3s(simulated):
    host = Site(simulated(**SMALL))
    host.write("/etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/local/bin/k3s \\\n    server \\\n\n")
    return host


def test_k3s_gets_a_file_in_its_own_folder(k3s):
    settings = {**APPLY, "kubelet": {"apply": True, "version": "1.32"}}
    with pytest.raises(EpycError, match=r"k3s has none before 1\.32"):
        k3s.site(**settings)
    k3s.write(f"{K3S}/00-k3s-defaults.conf", "kind: KubeletConfiguration\n")
    k3s.write(CPU_STATE, '{"policyName":"none"}')
    before = set(k3s.tree()) - {CPU_STATE}
    k3s.site(**settings)
    assert yaml.safe_load(k3s.read(f"{K3S}/zz-epyc.conf"))["reservedSystemCPUs"] == "0"
    k3s.revert()
    assert set(k3s.tree()) == before


@pytest.mark.parametrize(
    "files",
    [
        {"/etc/rancher/k3s/config.yaml": "kubelet-arg:\n- v=2\n\n- 'reserved-cpus=0,2'  # ours\nnode-name: x=y\n"},
        {"/etc/rancher/k3s/config.yaml": 'kubelet-arg: ["--reserved-cpus=0,2", "v=2"]\r\n'},
        {"/etc/rancher/k3s/config.yaml": "kubelet-arg:\n  - config=/k.yaml\n", "/k.yaml": 'reservedSystemCPUs: "0,2"'},
        {"/etc/rancher/k3s/config.yaml.d/5.yaml": "kubelet-arg+: [reserved-cpus=0,2]"},
        {f"{K3S}/50-site.conf": "reservedSystemCPUs: 0,2\n"},
        {"/etc/systemd/system/k3s.service": "ExecStart=/k3s server \\\n '--kubelet-arg' 'reserved-cpus=0,2'\n"},
    ],
)
def test_k3s_s_reserved_cpus_are_seen_wherever_they_are_set(k3s, files):
    for path, text in files.items():
        k3s.write(path, text)
    assert k3s.facts()["state"]["work"]["kubelet_reserved"] == "0,2"
