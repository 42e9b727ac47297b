# SPDX-License-Identifier: GPL-3.0-or-later
"""kubelet and containerd in a guest, under a control plane on this machine's loopback. The tests run in order."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from tests.support.cluster import control_plane, require, workload
from tests.support.drains import until
from tools.testhosts.machine import SMT
from tools.testhosts.play import play

# The guest's cores are 0-1, 2-3, 4-5 and 6-7.
SETTINGS = {
    "epyc_reserved": {"cpus": "0-1"},
    "epyc_confine": "none",
    "epyc_kubelet": {"apply": True},
    "epyc_reboot_drain": "kubernetes",
}
CONFIG = "/var/lib/kubelet/config.yaml"
CHECKPOINTS = "cat /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("kubelet", "kube-controller-manager", "kube-scheduler")
    with control_plane(tmp_path_factory.mktemp("cluster"), True) as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(cluster.config))
        yield cluster


@pytest.fixture(scope="module")
def guest(boot, cluster):
    guest = boot("kubernetes", SMT)
    # The guest reaches the API server at the same port of its own loopback, also after a reboot.
    forward = f"-R{cluster.port}:127.0.0.1:{cluster.port}"
    ssh = ["ssh", "-N", "-oControlPath=none", "-oExitOnForwardFailure=yes", "-oServerAliveCountMax=6", forward]
    loop = f"while kill -0 {os.getpid()}; do {shlex.join([*ssh, *guest.ssh_command()[1:]])}; sleep 3; done"
    with subprocess.Popen(["sh", "-c", loop], start_new_session=True, stderr=subprocess.DEVNULL) as tunnel:
        try:
            with open(shutil.which("kubelet"), "rb") as program:
                subprocess.run(guest.ssh_command("sudo install /dev/stdin /usr/bin/kubelet"), stdin=program, check=True)
            guest.write("/etc/kubernetes/kubelet.conf", cluster.node_config())
            guest.run("ctr --namespace k8s.io images import --snapshotter native /opt/pause.tar")
            guest.run("systemctl enable --now kubelet")
            exclusive = workload("ReplicaSet", "exclusive")
            exclusive["spec"]["template"]["spec"]["containers"][0]["resources"] = {
                "limits": {"cpu": 2, "memory": "32Mi"}
            }
            cluster.create(exclusive, workload("DaemonSet", "agent"))
            running(cluster)
            yield guest
        finally:
            print(guest.ssh("journalctl -n 80 -o cat -u kubelet -u containerd").stdout)
            os.killpg(tunnel.pid, signal.SIGKILL)


def running(cluster):
    """The id of each workload's container, once both run."""

    def containers():
        pods = [pod for pod in cluster.get("pods")["items"] if "deletionTimestamp" not in pod["metadata"]]
        states = [
            (pod["metadata"]["labels"]["app"], one)
            for pod in pods
            for one in pod["status"].get("containerStatuses", [])
        ]
        return {app: one["containerID"].rpartition("/")[2] for app, one in states if "running" in one["state"]}

    until(lambda: len(containers()) == 2, "both pods")
    return containers()


def cpus(guest, cluster, app):
    """What the kernel allows the container's process; nothing while the API server still shows an earlier one."""
    procs = f"$(find /sys/fs/cgroup/kubepods.slice -name '*{running(cluster)[app]}*')/cgroup.procs"
    return parse(guest.ssh(f"grep Cpus_allowed_list /proc/$(cat {procs})/status | cut -f2").stdout.strip())


def assert_placed(guest, cluster):
    until(lambda: len(cpus(guest, cluster, "exclusive")) == 2, "the pod's own CPUs")
    own = cpus(guest, cluster, "exclusive")
    assert own in ({2, 3}, {4, 5}, {6, 7})
    until(
        lambda: cpus(guest, cluster, "agent") == set(range(2, 8)) - own, "the other pod to leave those and the host's"
    )


def test_settings_that_kubelet_refuses_are_rolled_back(guest, cluster):
    guest.run(f"cp {CONFIG} /root/ && echo 'featureGates: {{CPUManagerPolicyBetaOptions: false}}' >> {CONFIG}")
    settings = {**SETTINGS, "epyc_kubelet": {"apply": True, "l3_alignment": True}}
    run = play(guest, "ccx.epyc.site", settings, "--tags", "workloads", must_pass=False)
    guest.run(f"cp /root/config.yaml {CONFIG}")
    said = " ".join(run.output.split())
    assert "Beta-level Options not enabled" in said
    assert "It runs with the earlier ones again" in said
    assert '"policyName":"none"' in guest.run(CHECKPOINTS)
    assert not cluster.is_cordoned("guest")


def test_a_guaranteed_pod_gets_a_whole_workload_core_and_no_pod_the_reserved_one(guest, cluster):
    before, boot = running(cluster), guest.boot_id()
    play(guest, "ccx.epyc.site", SETTINGS)
    assert_placed(guest, cluster)
    assert running(cluster)["exclusive"] != before["exclusive"]
    assert guest.boot_id() == boot


def test_kubelet_comes_back_from_a_rollout_that_changes_the_pools(guest, cluster):
    more = {"epyc_hugepages": [{"size": "2M", "count": 8}], "epyc_kernel_args": ["loglevel=6"], "epyc_reboot": True}
    play(guest, "ccx.epyc.site", {**SETTINGS, **more})
    assert "loglevel=6" in guest.run("cat /proc/cmdline")
    assert guest.run("journalctl -b -u kubelet | grep -c 'Failed with result' || true") == "0"
    assert cluster.get("node", "guest")["status"]["capacity"]["hugepages-2Mi"] == "16Mi"
    assert_placed(guest, cluster)
    assert play(guest, "ccx.epyc.site", {**SETTINGS, **more}).changed == 0


def test_revert_restarts_kubelet_with_its_own_settings(guest, cluster):
    play(guest, "ccx.epyc.revert", {"epyc_reboot_drain": "kubernetes", "epyc_revert_roles": ["workloads"]})
    assert '"policyName":"none"' in guest.run(CHECKPOINTS)
    assert "epyc" not in guest.run(
        "systemctl cat kubelet; ls /etc /etc/tmpfiles.d | grep -E '^epyc(-kubelet.*)?$'; true"
    )
    until(lambda: cpus(guest, cluster, "exclusive") == set(range(8)), "the pod on all CPUs")
