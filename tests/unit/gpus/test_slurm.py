# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm's lines for one node and for the fleet. tests/vm/test_gpus.py gives them to the real daemons."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.workloads import workload_files
from ansible_collections.ccx.epyc.plugins.plugin_utils.workloads.slurm_fleet import fleet_files, hostlist
from tests.support.site import planner

CONF = "/etc/slurm/slurm.conf"
THEIRS = """ClusterName=A  # NodeName=gpu07 Weight=9
SlurmdParameters=shutdown_on_reboot
gresTypes=gpu,nic
NodeName=DEFAULT State=UNKNOWN Weight=5 Sockets=9
include nodes.d/%c*.conf
"""
NODES = """NodeName=cpu[01-99] CPUs=4
nodename=gpu[05-08],gpu10 NodeAddr=10.1.0.[5-8],10.1.0.10 CPUs=8 \\
    Features="ib,liquid" Gres=gpu:mi300x:2,nic:2 CoreSpecCount=1
"""


def lines(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


def files(host, **settings):
    found = workload_files(planner(host.facts(), **settings))
    return lines(found["slurm.conf"]), lines(found.get("gres.conf", ""))


@pytest.mark.parametrize(
    ("slurm", "parameter", "sockets", "cores"),
    [
        ({}, ["SlurmdParameters=numa_node_as_socket"], "Sockets=4 CoresPerSocket=4", ("4-7", "8-11")),
        ({"node_as_socket": False}, [], "Sockets=2 CoresPerSocket=8", ("0-7", "8-15")),
        ({"l3_as_socket": True}, ["SlurmdParameters=l3cache_as_socket"], "Sockets=8 CoresPerSocket=2", ("4-7", "8-11")),
    ],
)
def test_each_gpu_has_whole_sockets_of_the_line_also_beside_reserved_cores(host, slurm, parameter, sockets, cores):
    (*before, node), gres = files(host, profile="gpu", slurm=slurm, reserved={"per": "node", "cores": 1})
    assert (before, sockets in node, node.split()[-1]) == (parameter, True, "Gres=gpu:2")
    assert gres == [
        f"NodeName=gpu07 Name=gpu File=/dev/dri/renderD{128 + number} Cores={own} Flags=amd_gpu_env"
        for number, own in enumerate(cores)
    ]


def test_another_profile_s_line_gains_nothing_unasked(host):
    (node,), _ = files(host, profile="hpc")
    assert ("Gres" in node, "Sockets=2 " in node) == (False, True)


def test_the_operator_s_words_survive_also_once_our_file_has_replaced_theirs(host):
    host.write(CONF, THEIRS)
    host.write("/etc/slurm/nodes.d/a.conf", NODES)
    settings = {"profile": "gpu", "slurm": {"extra": "weight=7  TmpDisk=9"}}
    (parameters, node), gres = files(host, **settings)
    assert parameters == "SlurmdParameters=shutdown_on_reboot,numa_node_as_socket"
    assert node.split()[8:] == [
        *(
            "State=UNKNOWN",
            "weight=7",
            "NodeAddr=10.1.0.7",
            'Features="ib,liquid"',
            "Gres=gpu:mi300x:2,nic:2",
            "TmpDisk=9",
        )
    ]
    assert all(" Type=mi300x " in line for line in gres)
    fleet = fleet_files({"a": host.plan(**settings)["slurm"]})
    assert lines(fleet["slurm-nodes.conf"]) == [parameters, "GresTypes=gpu,nic", node]
    host.write("/etc/slurm/nodes.d/a.conf", fleet["slurm-nodes.conf"])
    assert fleet_files({"a": host.plan(**settings)["slurm"]}) == fleet
    assert "Sockets=4" in files(host, profile="hpc")[0][-1]


@pytest.mark.parametrize(
    ("gres", "cause"), [("gpu:8", "is not the 2 GPUs found"), ("gpu:a:1,gpu:b:1", "several types")]
)
def test_gpus_that_do_not_match_the_operator_s_get_a_warning_and_no_lines(host, gres, cause):
    host.write(CONF, f"NodeName=n1 NodeHostname=gpu07.example.org Gres={gres}")
    planned = host.plan(profile="gpu")
    assert (planned["slurm"]["name"], planned["slurm"]["gres"], planned["slurm"]["words"]["Gres"]) == ("n1", [], gres)
    assert [note for note in planned["notes"] if cause in note]


@pytest.mark.parametrize(
    ("slurm", "cause"),
    [
        ({"l3_as_socket": True, "node_as_socket": True}, "only one of"),
        ({"extra": "cpus=3"}, "which the plan works out"),
        ({"extra": "Weight=1\nPartitionName=x # y"}, "Slurm's words"),
    ],
)
def test_refusals(host, slurm, cause):
    with pytest.raises(EpycError, match=cause):
        host.plan(slurm=slurm)


def test_the_operator_s_limits_stay_or_their_change_is_said(host):
    host.write("/etc/default/slurmd", 'SLURMD_OPTIONS="-f /srv/slurm.conf"\n')
    host.write("/srv/slurm.conf", "NodeName=gpu07 CPUs=16 ThreadsPerCore=2 CoreSpecCount=1 MemSpecLimit=9")
    kept = host.plan(profile="hpc")
    assert (kept["slurm"]["words"]["CPUs"], kept["slurm"]["words"]["CoreSpecCount"]) == ("16", "1")
    assert "takes MemSpecLimit from 9 to" in str(kept["notes"])
    said = str(host.plan(profile="gpu", reserved="minimal")["notes"])
    assert all(words in said for words in ("CPUs from 16 to 32", "CoreSpecCount from 1 to none", "whole cluster"))


def node(name, memory=1000000, units=("socket",), gres=(), **words):
    words = {"CPUs": "8", "RealMemory": str(memory), **words}
    return {"name": name, "words": words, "gres": [*gres], "units": [*units], "parameters": [], "gres_types": []}


def test_alike_nodes_share_a_line():
    gpus = [
        node(f"g{n}", 1000000 - n, gres=["Name=gpu File=/x"], Gres="gpu:1", NodeAddr=f"10.0.0.{n}") for n in (10, 8, 9)
    ]
    fleet = fleet_files({one["name"]: one for one in [*gpus, node("c01"), node("c03"), node("c02", 500000)]})
    assert lines(fleet["slurm-nodes.conf"]) == [
        "GresTypes=gpu",
        "NodeName=c[01,03] CPUs=8 RealMemory=1000000",
        "NodeName=c02 CPUs=8 RealMemory=500000",
        "NodeName=g[8-10] CPUs=8 RealMemory=999990 Gres=gpu:1 NodeAddr=10.0.0.[8-10]",
    ]
    assert lines(fleet["slurm-gres.conf"]) == ["NodeName=g[8-10] Name=gpu File=/x"]


def test_a_list_keeps_its_order_and_its_zeros():
    assert hostlist(["a9", "a10", "a011", "b", "b1", "10.0.0.7", "10.0.0.3", "fd::1"]) == (
        "a[9-10],a011,b,b1,10.0.0.7,10.0.0.3,fd::1"
    )


def test_nodes_must_agree_on_their_sockets_and_differ_in_their_names():
    nodes = {"a": node("a", units=["socket", "node"]), "b": node("b", units=["node"])}
    assert "SlurmdParameters=numa_node_as_socket" in fleet_files(nodes)["slurm-nodes.conf"]
    with pytest.raises(EpycError, match="each socket on a, c; each node on b"):
        fleet_files({**nodes, "c": node("c")})
    with pytest.raises(EpycError, match="a, c are all the node a"):
        fleet_files({**nodes, "c": nodes["a"]})
