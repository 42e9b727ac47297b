# SPDX-License-Identifier: GPL-3.0-or-later
"""ESXi hosts in vcsim. What a change did is read from vcsim itself."""

import json
import sys
from contextlib import ExitStack, closing

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.esxi.identity import InventoryHost
from ansible_collections.ccx.epyc.plugins.plugin_utils.esxi.tuning import read_esxi, revert_esxi, tune_esxi
from ansible_collections.ccx.epyc.plugins.plugin_utils.other_hosts.model import Unreachable
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.audit import audit_other
from tests.support.esxi_hosts import GENOA, MOTD, ROME, Host, Vm
from tests.support.site import settings
from tests.support.vsphere import PASSWORD, Vsphere, fault

ESX1 = InventoryHost("esx1")
ALL = [{"name": "*"}]
PER_NODE, RECORD = "numa.vcpu.maxPerVirtualNode", "ccx.epyc.originals"


class Esxi(Vsphere):
    """With one host, named esx1."""

    def settings(self, **values):
        return settings(**{**self.access, **values})

    def read(self, **values):
        return read_esxi(self.settings(**values), ESX1)

    def tune(self, check=False, whole_host=True, **values):
        return tune_esxi(self.settings(**values), ESX1, whole_host, check)

    def revert(self, check=False, **values):
        return revert_esxi(self.settings(**values), ESX1, check)

    def verify(self, **values):
        return statuses({"outcomes": self.read().verify(self.settings(**values))})

    def findings(self, **values):
        done = audit_other(self.read(), lambda: self.settings(**values))
        assert done.status == "read", done.error
        return {(finding.id, finding.evidence) for finding in done.findings}

    def topology(self, name):
        return self.vm(name).config.hardware.numCoresPerSocket, self.extra(name).get(PER_NODE)


def statuses(result):
    return {outcome["item"]: outcome["status"] for outcome in result["outcomes"]}


@pytest.fixture
def esxi(tmp_path):
    with ExitStack() as stack:
        yield lambda *vms, direct=False, **host: stack.enter_context(
            closing(Esxi(tmp_path, [Host("esx1", vms=list(vms), **host)], direct))
        )


@pytest.mark.parametrize("direct", [False, True])
def test_the_vms_of_vmwares_stream_study_are_set_and_reverted(esxi, direct):
    names = [f"stream-{number}" for number in range(1, 9)]
    host = esxi(*map(Vm, names), Vm("other"), direct=direct)
    wanted = {"profile": "hpc", "guests": [{"name": "stream", "count": 8}]}
    plan = host.read().plan(host.settings(**wanted))
    assert [(vm["cores_per_socket"], vm["virtual_nodes"]) for vm in plan["guests"]] == [(4, 1)] * 8
    dry = host.tune(check=True, **wanted)
    assert (dry["changed"], host.writes) == (True, [])
    assert set(host.verify(**wanted).values()) == {"drift"}
    done = host.tune(**wanted)
    assert {**done, "summary": []} == {**dry, "summary": []}, done.get("msg")
    assert [{line.split(":")[0] for line in run["summary"]} for run in (dry, done)] == [{"would change"}, {"changed"}]
    assert [(one["before"], one["after"]) for one in dry["diff"] if "login message" in one["after_header"]] == [
        (MOTD, host.motd("esx1"))
    ]
    assert [host.topology(name) for name in [*names, "other"]] == [(4, "16")] * 8 + [(1, None)]
    assert (host.policy("esx1"), set(host.verify(**wanted).values())) == (1, {"ok"})
    host.writes.clear()
    assert (host.tune(**wanted)["changed"], host.revert(check=True)["changed"], host.writes) == (False, True, [])
    assert host.revert()["changed"]
    assert [(host.topology(name), host.extra(name)) for name in names] == [((1, None), {})] * 8
    assert (host.policy("esx1"), host.motd("esx1"), host.revert()["changed"]) == (2, MOTD, False)
    assert host.methods.count("Login") == host.methods.count("Logout")


@pytest.mark.parametrize(
    ("description", "layout"),
    [
        ({}, ("Rome", 4, False, 32, "0-7", "0-1")),
        ({"nodes": 1}, ("Rome", 1, False, 32, "0-7", "0-1")),
        ({"nodes": 16}, ("Rome", None, True, 32, "0-7", "0-1")),
        ({"nodes": 2, "threads": 1, "direct": True}, ("Rome", 2, False, 32, "0-3", "0")),
        ({"cpu": GENOA}, ("Genoa", 4, False, 16, "0-7", "0-1")),
    ],
)
def test_the_layout_is_read(esxi, description, layout):
    facts = esxi(**description).read().facts()
    found = (facts["nps"], facts["l3_as_numa"], len(facts["ccxs"]), facts["ccxs"][0]["cpus"], facts["cores"][0]["cpus"])
    assert (facts["cpu"]["codename"], *found) == layout
    assert sum(node["memory_mb"] for node in facts["nodes"]) == 1 << 20
    assert [(one["names"], one["node"]) for one in facts["devices"]] == [(["vmnic0"], len(facts["nodes"]) - 1)]
    assert "inferred from the model" in facts["notes"][-1]


def test_each_vm_gets_the_fewest_nodes_and_the_widest_sockets(esxi):
    """A node has 16 cores and 128 GiB, and a CCX 4 cores."""
    desktop = {"guestId": "windows11_64Guest"}
    cases = [
        (Vm("tiny", 2), (2, None)),
        (Vm("six", 6), (3, None)),
        (Vm("wide", 32), (4, "16")),
        (Vm("odd", 18), (3, "9")),
        (Vm("large", 16, 400), (4, "4")),
        (Vm("small but large", 8, 200), (4, "4")),
        (Vm("threads", 32, extra={"numa.vcpu.preferHT": "TRUE"}), (8, "32")),
        (Vm("desktop", 16, cores_per_socket=16, config=desktop), (16, "16")),
        (Vm("small desktop", 8, cores_per_socket=8, config=desktop), (4, None)),
        (Vm("server", 16, config={"guestId": "windows9Server64Guest"}), (4, "16")),
        (Vm("a%2fb", 4), (4, None)),
    ]
    host = esxi(*(vm for vm, _ in cases))
    assert "guest a/b" in statuses(host.tune(guests=ALL))
    assert {vm.name: host.topology(vm.name) for vm, _ in cases} == {vm.name: wanted for vm, wanted in cases}
    assert [vm.name for vm, _ in cases if "numa.vcpu.min" in host.extra(vm.name)] == ["small but large"]
    assert [evidence for name, evidence in host.findings() if name == "vm_topology"] == []


def test_what_is_not_ours_to_set_is_left_with_its_reason(esxi):
    host = esxi(
        Vm("prime", 17),
        Vm("template", config={"template": True}),
        Vm("pinned", config={"cpuAffinity": {"affinitySet": [0, 1]}}),
        Vm("vCLS", config={"managedBy": {"extensionKey": "com.vmware.vim.eam", "type": "cluster-agent"}}),
        Vm("lost", config=None),
        policy=0,
        policies=(),
    )
    result = host.tune(profile="hpc", guests=ALL)
    assert (set(statuses(result).values()), result["changed"], host.writes) == ({"not_applicable"}, False, [])
    reasons = {one["item"].removeprefix("guest "): one["detail"] for one in result["outcomes"]}
    words = {"prime": "divide evenly", "template": "template", "pinned": "affinity", "vCLS": "manages it"}
    words |= {"lost": "cannot read", "power policy": "BIOS"}
    assert {name: words[name] in reason for name, reason in reasons.items()} == dict.fromkeys(words, True)


def test_a_clusters_list_costs_one_line_for_the_vms_that_are_elsewhere(esxi):
    host = esxi(Vm("stream-1"), Vm("solver"), Vm("Büro (alt)"))
    elsewhere = [{"name": "stream", "count": 3}, {"name": "sovler"}]
    result = host.tune(guests=[*elsewhere, {"name": "B?ro ?alt?"}])
    assert statuses(result) == {
        "guest Büro (alt)": "changed",
        "guest stream-1": "changed",
        "guests listed but not here": "not_applicable",
    }
    said = "no VM on this host is named sovler (did you mean solver?), stream-2, stream-3"
    assert result["outcomes"][-1]["detail"] == said
    plan = host.read().plan(host.settings(guests=[{"name": "web-*"}], prune=False))
    assert [tuple(made.values()) for made in plan["decisions"]] == [
        ("guests listed but not here", "left alone", "no VM on this host is named web-*")
    ]


def test_a_vm_is_never_resized(esxi):
    host = esxi(Vm("db"))
    result = host.tune(guests=[{"name": "db", "vcpus": 24, "near": "eth0"}])
    assert (host.vm("db").config.hardware.numCPU, host.topology("db")) == (16, (4, "16"))
    assert ["no VM is resized" in result["notices"][0], "no effect on ESXi: near" in result["notices"][1]] == [True] * 2


def test_vsphere_8_gets_its_own_setting_and_goes_back_to_automatic(esxi):
    host = esxi(Vm("db", 32, cores_per_socket=0, hardware=20, extra={PER_NODE: "32"}))
    host.tune(guests=ALL)
    config = host.vm("db").config
    assert (config.numaInfo.coresPerNumaNode, config.hardware.autoCoresPerSocket, host.topology("db")) == (
        16,
        False,
        (4, None),
    )
    assert not host.tune(guests=ALL)["changed"]
    host.revert()
    config = host.vm("db").config
    assert (config.numaInfo.autoCoresPerNumaNode, config.hardware.autoCoresPerSocket) == (True, True)
    assert host.extra("db") == {PER_NODE: "32"}


@pytest.mark.parametrize("power", ["poweredOn", "suspended"])
def test_a_vm_that_is_not_off_is_pending(esxi, power):
    """It lacks only its virtual nodes, which ESXi would take while it runs."""
    host = esxi(Vm("db", cores_per_socket=4, power=power))
    for check in (True, False):
        result = host.tune(check, guests=ALL)
        assert (statuses(result), result["changed"], host.writes) == ({"guest db": "pending_reboot"}, False, [])
    assert host.verify(guests=ALL) == {"guest db": "pending_reboot"}


def test_a_revert_waits_for_a_running_vm(esxi):
    host = esxi(Vm("db"))
    host.tune(guests=ALL)
    host.power("db", on=True)
    assert host.verify(guests=ALL) == {"guest db": "ok"}
    assert (statuses(result := host.revert()), host.topology("db")) == ({"guest db": "pending_reboot"}, (4, "16"))
    assert result["unfinished"] == "These VMs are not reverted: db. Power them off, and run revert again."
    host.power("db", on=False)
    assert ("unfinished" in host.revert(), host.topology("db")) == (False, (1, None))


def test_a_template_fails_a_revert_which_says_truly_what_is_left(esxi):
    host = esxi(Vm("db"), Vm("gold"))
    host.tune(guests=ALL)
    host.vm("gold").MarkAsTemplate()
    host.power("db", on=True)
    for check in (True, False):
        said = host.revert(check)["msg"]
        assert said.startswith("guest gold: it has become a template, which takes no change; convert it to a VM")
        assert ("not reverted: db." in said, "All else" in said) == (True, False)
    host.power("db", on=False)
    assert (host.revert()["msg"].endswith("All else is undone."), host.topology("db")) == (True, (1, None))


def test_a_revert_that_is_cut_off_does_not_call_the_rest_undone(esxi):
    host = esxi(Vm("a"), Vm("b"))
    host.tune(guests=ALL)
    host.interfere = lambda method: (503, "Stopping") if method == "ReconfigVM_Task" else None
    assert host.revert()["msg"].endswith("More may still be tuned.")


def test_an_unreadable_vm_is_named_only_if_it_may_be_tuned(esxi):
    host = esxi(Vm("lost", config=None))
    assert (host.revert()["notices"], len(host.revert(guests=ALL)["notices"])) == ([], 1)
    host.tune(profile="hpc")
    assert ["cannot read lost" in notice for notice in host.revert()["notices"]] == [True]


def test_a_running_vm_has_drifted_if_it_was_edited_and_is_pending_if_the_plan_was(esxi):
    host = esxi(Vm("edited"), Vm("was right", cores_per_socket=4), Vm("resized"), Vm("old record"))
    host.tune(guests=ALL)
    host.edit("edited", numCoresPerSocket=8)
    host.edit("was right", numCoresPerSocket=8)
    host.edit("resized", numCPUs=24)
    host.edit("old record", {RECORD: '{"format": 1, "originals": {"numCoresPerSocket": "1"}}'}, numCoresPerSocket=8)
    wanted = {"edited": "drift", "was right": "drift", "resized": "pending_reboot", "old record": "drift"}
    for name in wanted:
        host.power(name, on=True)
    assert host.verify(guests=ALL) == {f"guest {name}": status for name, status in wanted.items()}


def test_a_vm_that_is_no_longer_listed_is_named_as_such_until_it_is_undone(esxi):
    host, values = esxi(Vm("a"), Vm("off"), Vm("on")), {"guests": [{"name": "a"}]}
    host.tune(guests=ALL)
    host.power("on", on=True)
    assert host.verify(**values) == {"guest a": "ok", "guest off": "drift", "guest on": "pending_reboot"}
    assert host.verify(**values, prune=False) == {"guest a": "ok"}
    read, given = host.read(), host.settings(**values)
    assert [made["value"] for made in read.plan(given)["decisions"][1:]] == ["to be undone"] * 2
    assert read.summary(given, "alias", []) == [
        "its own name: esx1",
        "esxi will change: guest off",
        "and, once powered off: guest on",
    ]
    assert ["no longer listed" in line and "undone" in line for line in host.tune(**values)["summary"]] == [True] * 2
    assert "guest off" not in host.verify(**values)


def test_a_lone_esxi_is_not_taken_for_another_host(esxi):
    host = esxi(direct=True)
    address = host.access["vsphere_address"]

    def tune(name, others, **values):
        inventory = InventoryHost(name, lambda: {name: address, **others})
        return tune_esxi(host.settings(profile="hpc", **values), inventory, True, False)

    for others in ({"esx3": f"https://{address}/sdk"}, {"esx1.example.org": "vcenter.example.org"}):
        with pytest.raises(EpycError, match="is no vCenter, but the ESXi host esx1, which the inventory also has as"):
            tune("esx2", others)
    with pytest.raises(EpycError, match="the ESXi host esx1, and epyc_vsphere_host is esx10"):
        tune("esx1", {}, vsphere_host="esx10")
    assert host.writes == []
    assert tune("alias", {"esx3": "esx3.example.org"})["changed"]
    for name, values in (("ESX1.example.org", {}), ("127.0.0.1", {}), ("alias", {"vsphere_host": "esx1"})):
        assert statuses(tune(name, {"esx3": address}, **values)) == {"power policy": "ok"}


def test_brackets_in_a_name_also_stand_for_themselves(esxi):
    host = esxi(Vm("Web Server (old) [1]"), Vm("db1"), Vm("db3"))
    with pytest.raises(EpycError, match=r"write \? for any other sign"):
        host.tune(guests=[{"name": "Web Server (old) [1]"}])
    result = host.tune(guests=[{"name": "Web Server ?old? [1]"}, {"name": "db[12]"}])
    assert list(statuses(result)) == ["guest Web Server (old) [1]", "guest db1"]


def test_a_finding_asks_for_no_setting_that_is_there(esxi):
    host = esxi(Vm("wide", 32))

    def fixes(**values):
        return [one.mend for one in audit_other(host.read(), lambda: host.settings(**values)).findings]

    assert ["epyc_" in fix for fix in fixes()] == [True] * 3
    assert ["epyc_" in fix for fix in fixes(profile="hpc", guests=ALL)] == [False] * 3


def test_a_certificate_for_another_name(esxi):
    host = esxi()
    address = host.access["vsphere_address"].replace("127.0.0.1", "localhost")
    with pytest.raises(EpycError, match="is not for localhost; set epyc_vsphere_address to a name that it has"):
        host.read(vsphere_address=address)
    assert host.read(vsphere_address=address, vsphere_validate_certs=False, vsphere_ca_path="gone.pem")


def test_a_vm_that_starts_during_the_run_is_not_changed(esxi):
    host = esxi(Vm("a"), Vm("b", cores_per_socket=4))
    host.interfere = lambda method: host.power("b", on=True) if method == "ReconfigVM_Task" else None
    assert statuses(host.tune(guests=ALL)) == {"guest a": "changed", "guest b": "pending_reboot"}
    assert host.extra("b") == {}


def test_a_concurrent_edit_is_kept_and_stops_no_other_vm(esxi):
    host = esxi(Vm("a"), Vm("b"))

    def edit_once(method):
        if method == "ReconfigVM_Task" and not host.writes:
            host.edit("a", numCPUs=24)

    host.interfere = edit_once
    result = host.tune(guests=ALL)
    assert (result["failed"], result["changed"]) == (True, True)
    assert result["msg"] == "guest a: someone else edited it after it was read, so it is not changed; run again"
    assert (host.extra("a"), host.topology("a"), host.topology("b")) == ({}, (1, None), (4, "16"))
    assert ("failed" in host.tune(guests=ALL), host.topology("a")) == (False, (4, "12"))


def test_the_free_licence_can_be_read_but_not_changed(esxi):
    host = esxi(Vm("db"), direct=True)
    host.is_free = True
    assert host.findings(profile="hpc")
    result = host.tune(profile="hpc", guests=ALL)
    assert (result["failed"], result["changed"], result["msg"].count("licence")) == (True, False, 2)


def test_the_policy_stays_unless_its_original_is_saved(esxi):
    host = esxi()
    refusal = fault("NoPermission", "<privilegeId>Host.Config.AdvancedConfig</privilegeId>")
    host.interfere = lambda method: refusal if method == "UpdateOptions" else None
    assert "lacks the privilege Host.Config.AdvancedConfig" in host.tune(profile="hpc")["msg"]
    assert host.policy("esx1") == 2


def test_a_failed_revert_keeps_the_original(esxi):
    host = esxi(policy=3)
    host.tune(profile="hpc")
    host.interfere = lambda method: fault("HostConfigFault") if method == "ConfigurePowerPolicy" else None
    assert host.revert()["failed"]
    host.interfere = lambda method: None
    assert (host.revert()["changed"], host.policy("esx1"), host.motd("esx1")) == (True, 3, MOTD)


@pytest.mark.parametrize(
    ("values", "key", "policy"), [({}, 1, "high_performance"), ({"esxi_power_policy": "low_power"}, 3, "low_power")]
)
def test_a_revert_warns_of_a_policy_whose_original_may_be_lost(esxi, values, key, policy):
    host = esxi()
    host.tune(profile="hpc", **values)
    assert [host.revert(**values)["notices"] for _ in range(2)] == [[], []]
    host.tune(profile="hpc", **values)
    host.motd("esx1", "Authorised use only\n")
    result = host.revert(**values)
    assert [notice.split(",")[0] for notice in result["notices"]] == [f"the power policy stays {policy}"]
    assert (result["changed"], host.policy("esx1"), host.motd("esx1")) == (False, key, "Authorised use only\n")
    assert "failed" not in host.revert(esxi_power_policy="a mistake")


def test_a_change_without_effect_fails(esxi):
    host = esxi()
    host._amended = lambda text: text
    assert "accepted the change, but power policy is balanced" in host.tune(profile="hpc")["msg"]


def test_the_first_originals_last_through_new_plans_and_other_edits(esxi):
    host = esxi(Vm("db", cores_per_socket=2, extra={PER_NODE: "8"}), policy=3)
    host.tune(profile="hpc", guests=ALL)
    host.motd("esx1", host.motd("esx1") + "Rack 7\n")
    host.edit("db", numCPUs=18, numCoresPerSocket=6)
    assert host.verify(profile="hpc", guests=ALL) == {"power policy": "ok", "guest db": "drift"}
    host.tune(esxi_power_policy="Balanced", guests=ALL)
    assert (host.policy("esx1"), host.topology("db")) == (2, (3, "9"))
    host.revert()
    assert (host.policy("esx1"), host.topology("db"), host.motd("esx1")) == (3, (2, "8"), MOTD + "Rack 7\n")


def test_an_original_that_no_longer_fits_is_left_and_named(esxi):
    host = esxi(Vm("db", cores_per_socket=8))
    host.tune(guests=ALL)
    host.edit("db", numCPUs=12)
    assert host.revert()["notices"] == ["guest db: numCoresPerSocket stays, as 8 no longer fits"]
    assert (host.topology("db"), host.extra("db")) == ((4, None), {})


@pytest.mark.parametrize(
    ("values", "undone"),
    [
        ({}, set()),
        ({"guests": [{"name": "a"}]}, {"guest b", "power policy"}),
        ({"guests": [{"name": "a"}], "whole_host": False}, set()),
        ({"guests": [{"name": "a"}], "prune": False}, set()),
        ({"profile": "hpc", "guests": "unmanaged", "esxi_power_policy": "unmanaged"}, set()),
        ({"guests": "absent", "whole_host": False}, {"guest a", "guest b"}),
        ({"esxi_power_policy": "absent", "whole_host": False}, {"power policy"}),
    ],
)
def test_what_is_undone_follows_the_rules_of_site(esxi, values, undone):
    host = esxi(Vm("a"), Vm("b"))
    host.tune(profile="hpc", guests=ALL)
    host.tune(**values)
    originals = {f"guest {name}": host.topology(name) == (1, None) for name in "ab"} | {
        "power policy": host.policy("esx1") == 2
    }
    assert {item for item, is_back in originals.items() if is_back} == undone


@pytest.mark.parametrize(
    ("record", "said"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        (json.dumps({"format": 1, "originals": {"numCoresPerSocket": "x"}}), "is damaged"),
        (json.dumps({"format": 1, "originals": {"memoryMB": "4"}}), "is damaged"),
        (json.dumps({"format": 2}), "is from a newer"),
    ],
)
def test_a_bad_record_refuses_tuning_and_holds_up_no_other_revert(esxi, record, said):
    host = esxi(Vm("a"), Vm("b"))
    host.tune(guests=[{"name": "b"}])
    host.edit("a", {RECORD: record})
    with pytest.raises(EpycError, match=f"{RECORD} of the VM a {said}"):
        host.tune(profile="hpc", guests=ALL)
    assert (statuses(host.revert()), host.policy("esx1")) == ({"guest a": "failed", "guest b": "changed"}, 2)


def test_findings(esxi):
    host = esxi(
        Vm("fits", cores_per_socket=4, config={"cpuHotAddEnabled": True}),
        Vm("hot", 32, cores_per_socket=4, config={"cpuHotAddEnabled": True}),
        Vm("stale", 32, cores_per_socket=32, extra={"numa.autosize.vcpu.maxPerVirtualNode": "32"}),
        Vm("auto", cores_per_socket=0, hardware=20),
    )
    assert host.findings(profile="consolidation") == {
        ("unsuited_nps", "the host runs NPS4, not NPS1 (profile consolidation)"),
        ("slow_power_policy", "the policy is balanced"),
        ("vm_wider_than_node", "hot has 32 vCPUs and 32 GiB; a node has 16 cores and 128 GiB"),
        ("vm_wider_than_node", "stale has 32 vCPUs and 32 GiB; a node has 16 cores and 128 GiB"),
        ("hot_add_hides_vnuma", "hot has 32 vCPUs and 32 GiB, and sees one node"),
        ("vm_topology", "stale has 32 cores a socket, not 4 and 32 vCPUs a virtual node, not 16"),
    }

    def of_host(**values):
        return {name for name, _ in host.findings(esxi_power_policy="balanced", **values) if "vm_" not in name}

    assert (
        of_host(profile="hpc")
        == of_host(profile="virtualization", guests=[{"name": "fits"}])
        == {"hot_add_hides_vnuma"}
    )
    assert "unsuited_nps" in of_host(profile="virtualization", guests=ALL)


def test_l3_as_numa_is_a_finding_unless_it_was_chosen(esxi):
    host = esxi(nodes=16, policy=1)
    assert host.findings(profile="hpc") == {("unsuited_l3_as_numa", "it is on, and Broadcom advises off")}
    assert host.findings(profile="hpc", bios_l3_as_numa=True) == set()


def test_a_guess_at_the_ccxs_says_so_and_can_be_corrected(esxi):
    host = esxi(cpu=("AMD EPYC 7Z92 48-Core Processor", ROME[1], 48))
    assert "CCXs of 4 cores are a guess" in host.read().topology["notes"][-1]
    assert "unsuited_nps" not in dict(host.findings(profile="hpc"))
    assert len(host.read(esxi_cores_per_ccx=3).topology["ccxs"]) == 32
    with pytest.raises(EpycError, match="is 5, which does not divide a node's 12 cores"):
        host.read(esxi_cores_per_ccx=5)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (
            {"vsphere_password": "hunter2"},
            "the login was refused; check epyc_vsphere_username and epyc_vsphere_password",
        ),
        ({"vsphere_password": None}, "set epyc_vsphere_password"),
        ({"vsphere_ca_path": None}, r"certificate of 127.0.0.1 is not trusted \(self.signed"),
        ({"vsphere_ca_path": __file__}, "no certificate can be read"),
        ({"vsphere_host": "esx2"}, r"no host named esx2 \(did you mean esx1\?\)"),
        ({"vsphere_address": "https://root:hunter2@127.0.0.1"}, "epyc_vsphere_address: it must be a host name"),
        ({"vsphere_address": "127.0.0.1:99999"}, "past 65535"),
    ],
)
def test_a_refusal_names_its_cause_and_no_password(esxi, values, said):
    host = esxi()
    with pytest.raises(EpycError, match=said) as refusal:
        host.tune(profile="hpc", **values)
    assert ["hunter2" in str(refusal.value), PASSWORD in str(refusal.value), host.writes] == [False, False, []]
    assert host.methods.count("Login") <= 1


def test_an_address_is_taken_as_a_browser_shows_it(esxi):
    host = esxi()
    address = f" https://{host.access['vsphere_address']}/ui/#/host "
    assert host.read(vsphere_address=address, vsphere_ca_path=None, vsphere_validate_certs="no", vsphere_host="ESX1")


def test_a_server_that_is_away_or_something_else(esxi):
    host = esxi(state="notResponding")
    with pytest.raises(Unreachable, match=r"lost touch with the host \(notResponding\)"):
        host.read()
    host.interfere = lambda method: (404, "Not found")
    with pytest.raises(EpycError, match="answers, but not as ESXi or vCenter"):
        host.read()
    host.interfere = lambda method: None if method == "GET" else (503, "Starting")
    with pytest.raises(Unreachable, match="does not answer: 503"):
        host.read()


def test_a_sysroot_keeps_a_run_from_any_real_server(esxi, monkeypatch):
    host = esxi()
    assert host.read(sysroot="/demo")
    monkeypatch.setattr("ansible_collections.ccx.epyc.plugins.plugin_utils.esxi.vsphere._LOOPBACK", ())
    with pytest.raises(EpycError, match="epyc_sysroot is set"):
        host.read(sysroot="/demo")


@pytest.mark.parametrize("installed", ["none", "8.0.1.0.2"])
def test_without_a_recent_pyvmomi_the_message_says_how_to_install_it(monkeypatch, tmp_path, installed):
    unset = settings()
    if installed != "none":
        (tmp_path / "pyvmomi.egg-info").write_text(f"Name: pyvmomi\nVersion: {installed}\n")
    with monkeypatch.context() as patch, pytest.raises(EpycError) as refusal:
        patch.setattr(sys, "path", [str(tmp_path)])
        read_esxi(unset, ESX1)
    assert f"which has {installed}; run `{sys.executable} -m pip install --upgrade pyvmomi`" in str(refusal.value)
