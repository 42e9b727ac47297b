# SPDX-License-Identifier: GPL-3.0-or-later
"""The `kubernetes` hooks with the real kubectl and API server. No kubelet runs: the tests report for it."""

import json

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.drain import kubernetes
from ansible_collections.ccx.epyc.plugins.module_utils.drain.tool import Tool
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from tests.support.cluster import control_plane, pod_spec
from tests.support.drains import hook_play
from tests.support.site import HOST_PYTHON, ansible, recap

# YAML would read it as a number.
NODE = "007"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(server.config))
    monkeypatch.setenv("KUBECACHEDIR", str(server.config.parent / "cache"))
    server.kubectl("delete", "nodes,pods,poddisruptionbudgets", "--all", "--force")
    server.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": {"rack": "a"}}})
    return server


@pytest.fixture
def hook(tmp_path):
    def run(step, **variables):
        play = hook_play(tmp_path, f"kubernetes_{step}")
        variables = json.dumps({"kubernetes_node": NODE, "ansible_python_interpreter": HOST_PYTHON, **variables})
        done = ansible("ansible-playbook", "-i", "worker,", "-c", "local", "-e", variables, play, cwd=tmp_path)
        print(done.stdout, done.stderr)
        return done

    return run


def start_pod(cluster, scratch=False):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    metadata = {"name": "web", "labels": {"app": "web"}, "ownerReferences": [owner]}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(NODE, scratch)})


def report(cluster, what, **status):
    cluster.kubectl("patch", *what.split(), "--subresource=status", "-p", json.dumps({"status": status}))


def drain(boot="first"):
    return kubernetes.drain(Tool(Host()), NODE, boot, 60, delete_emptydir=False)


def undrain(boot="first"):
    return kubernetes.undrain(Tool(Host()), NODE, boot)


def test_a_pod_with_an_empty_dir_is_the_operators_choice(cluster, hook):
    start_pod(cluster, scratch=True)
    assert "set epyc_reboot_delete_emptydir: true" in hook("drain").stdout
    assert recap(hook("undrain"), "worker")["changed"] == 1
    assert (cluster.is_cordoned(NODE), len(cluster.get("pods")["items"])) == (False, 1)
    assert "annotations" not in cluster.get("node", NODE)["metadata"]

    assert recap(hook("drain", epyc_reboot_delete_emptydir=True), "worker")["changed"] == 1
    assert (cluster.is_cordoned(NODE), cluster.get("pods")["items"]) == (True, [])


def test_a_disruption_budget_holds_until_the_time_is_up(cluster, hook):
    start_pod(cluster)
    report(cluster, "pod web", phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    cluster.kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
    report(cluster, "poddisruptionbudget web", observedGeneration=1, currentHealthy=1, desiredHealthy=1)
    done = hook("drain", epyc_reboot_drain_timeout=2)
    assert done.returncode
    assert "disruption budget" in done.stdout
    assert recap(hook("undrain"), "worker")["changed"] == 1
    assert (cluster.is_cordoned(NODE), len(cluster.get("pods")["items"])) == (False, 1)


def test_after_a_reboot_only_the_new_boots_readiness_counts(cluster):
    assert [drain("first")["changed"], drain("second")["changed"]] == [True, False]
    for boot, ready in (("first", "True"), ("second", "False"), ("second", "True")):
        assert cluster.is_cordoned(NODE)
        report(cluster, f"node {NODE}", nodeInfo={"bootID": boot}, conditions=[{"type": "Ready", "status": ready}])
        awaited = undrain("second")["awaited"]
    assert (awaited, cluster.is_cordoned(NODE)) == (None, False)
    assert not undrain("second")["changed"]


@pytest.mark.parametrize("after_our_drain", [False, True])
def test_someone_elses_cordon_stays(cluster, after_our_drain):
    if after_our_drain:
        drain()
        cluster.kubectl("uncordon", NODE)
    cluster.kubectl("cordon", NODE)
    start_pod(cluster)
    assert drain()["changed"]
    assert "someone else cordoned it" in undrain()["notices"][0]
    assert (cluster.is_cordoned(NODE), cluster.get("pods")["items"]) == (True, [])


def test_our_cordon_is_known_without_managed_fields(cluster):
    cluster.kubectl("patch", "node", NODE, "--type=merge", "-p", '{"metadata": {"managedFields": [{}]}}')
    drain()
    assert "managedFields" not in cluster.get("node", NODE, "--show-managed-fields")["metadata"]
    undrain()
    assert not cluster.is_cordoned(NODE)
