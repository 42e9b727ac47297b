# SPDX-License-Identifier: GPL-3.0-or-later
"""Staging against loopback BMCs: our own small ones, and ones built on captures of real machines."""

import json

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import staged
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.bios import refusal, run, stages_once
from tests.support.bmc import dell, hpe, small
from tests.support.site import settings

NPS = "NumaMemoryDomainsPerSocket"
CAPTURES = {
    "rome": ("dell", "dell-r6515-rome-bios.json", None),
    "genoa": ("dell", "dell-r7615-genoa-bios.json", None),
    "milan": ("hpe", "hpe-dl385-gen10plus-v2-milan-bios.json", "hpe-dl385-gen10plus-v2-registry-subset.json"),
}


@pytest.fixture
def captured(shared, serve):
    def start(name):
        vendor, *files = CAPTURES[name]
        bios, known = (file and json.loads((shared / "redfish" / file).read_text()) for file in files)
        return serve(small(vendor, bios["Attributes"], known))

    return start


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rome", {"NumaNodesPerSocket": "4", "CcxAsNumaDomain": "Enabled", "LogicalProc": "Disabled"}),
        ("genoa", {"NumaNodesPerSocket": "4", "CcxAsNumaDomain": "Enabled", "LogicalProc": "Disabled"}),
        ("milan", {NPS: "FourMemoryDomainsPerSocket", "LastLevelCacheAsNUMANode": "Enabled", "ProcSMT": "Disabled"}),
    ],
)
def test_a_captured_bios_takes_a_change_once(captured, name, expected):
    stages_once(captured(name), expected, bios_nps=4, bios_l3_as_numa=True, bios_smt=False, bios_iommu=True)


def test_dell_takes_a_change_once_with_one_job(serve):
    bmc = serve(dell())
    stages_once(bmc, {"NumaNodesPerSocket": "4"}, bios_nps="NPS4", bios_smt="on")
    assert len(bmc.jobs) == 1


def test_hpe_takes_a_change_once(serve):
    stages_once(serve(hpe()), {NPS: "OneMemoryDomainPerSocket"}, bios_nps=1, bios_smt=True)


def test_lenovo_takes_a_change_once_and_its_mode_locks_power_settings(serve):
    mode = "OperatingModes_ChooseOperatingMode"
    attributes = {"Memory_NUMANodesperSocket": "NPS1", "Processors_DFC_States": "Enabled", mode: "MaximumEfficiency"}
    bmc = serve(small("lenovo", attributes))
    assert f"locked by {mode}=MaximumEfficiency" in refusal(bmc, bios_fabric_c_states=False)
    expected = {"Memory_NUMANodesperSocket": "NPS2", "Processors_DFC_States": "Disabled", mode: "CustomMode"}
    stages_once(bmc, expected, bios_nps=2, bios_fabric_c_states=False, bios_unlock=True)


def test_supermicro_names_are_found_under_their_suffixes(serve):
    attributes = {"NUMANodesPerSocket_703E": "Auto", "SMTControl#0037": "Auto", "GlobalC-stateControl": "Auto"}
    attributes |= {"IOMMU_00EA": "Auto", "IOMMU_0196": "Auto", "Secured_Core_IOMMU": "Enabled"}
    bmc = serve(small("supermicro", attributes))
    assert "IOMMU could be IOMMU_00EA or IOMMU_0196;" in refusal(bmc, bios_iommu=True)
    expected = {"NUMANodesPerSocket_703E": "NPS4", "SMTControl#0037": "Disabled", "GlobalC-stateControl": "Enabled"}
    stages_once(bmc, expected, bios_nps=4, bios_smt=False, bios_c_states=True)


def test_an_unknown_vendor_takes_only_its_own_names(serve):
    bmc = serve(small("ami", {"Nps": "1", "Limit": 5, "Turbo": "Enabled", "Flag": False}))
    assert "use epyc_bios_attributes" in refusal(bmc, bios_nps=4)
    assert "did you mean Limit?" in refusal(bmc, bios_attributes={"Limitt": 4})
    assert "whole number" in refusal(bmc, bios_attributes={"Limit": "many"})
    typed = {"nps": 4, "Limit": "7", "Turbo": False, "Flag": "yes"}
    stages_once(bmc, {"Nps": "4", "Limit": 7, "Turbo": "Disabled", "Flag": True}, bios_attributes=typed)


def test_nothing_asked_needs_no_bmc():
    assert not stage(settings(profile="hpc"))["changed"]


def test_the_registry_picks_the_spelling_and_refuses_what_it_lacks(serve):
    bmc = serve(dell())
    assert "NumaNodesPerSocket cannot be 0 here; the BMC offers 1, 2, 4" in refusal(bmc, bios_nps=0, bios_smt=False)
    assert "Dell has only 0, 1, 2, 4" in refusal(bmc, bios_nps="auto")
    stages_once(bmc, {"DeterminismSlider": "PerformanceDeterminism"}, bios_determinism="performance")


def test_a_read_only_attribute_is_refused_unless_a_profile_explains_it(serve):
    bmc = serve(dell())
    entries = bmc.registry["RegistryEntries"]["Attributes"]
    entries += [{"AttributeName": name, "ReadOnly": True} for name in ("ProcCStates", "CcxAsNumaDomain")]
    assert "CcxAsNumaDomain as read-only" in refusal(bmc, bios_l3_as_numa=True)
    stages_once(bmc, {"ProcCStates": "Disabled", "SysProfile": "Custom"}, bios_c_states=False, bios_unlock=True)


def test_without_a_registry_the_operator_is_told(captured):
    assert "no attribute registry" in run(captured("genoa"), bios_nps=2)["notices"][0]


def test_an_attribute_that_this_generation_lacks_is_named(captured):
    assert "no attribute DfCState" in refusal(captured("rome"), bios_fabric_c_states=False)


@pytest.mark.parametrize(("asid", "expected"), [(1, {"CpuMinSevAsid": 100}), (16, {})])
def test_snp_brings_what_it_needs_and_keeps_a_chosen_asid_split(serve, asid, expected):
    bmc = serve(dell())
    bmc.current["CpuMinSevAsid"] = asid
    assert "contradicts epyc_bios_iommu: false" in refusal(bmc, bios_sev="sev-snp", bios_iommu=False)
    stages_once(bmc, {"Sme": "Enabled", "Snp": "Enabled", **expected}, bios_sev="SEV-SNP")


@pytest.mark.parametrize(
    ("profiles", "values", "lock", "free"),
    [
        ({}, {"bios_c_states": False}, "WorkloadProfile=GeneralPowerEfficientCompute", "Custom"),
        (
            {"WorkloadProfile": "HighPerformanceCompute(HPC)", NPS: "FourMemoryDomainsPerSocket"},
            {"bios_nps": 1},
            "WorkloadProfile=HighPerformanceCompute(HPC)",
            "Custom",
        ),
        (
            {"WorkloadProfile": "Custom", "AMDPerformanceWorkloadProfile": "ContainerOptimized"},
            {"bios_smt": False},
            "AMDPerformanceWorkloadProfile=ContainerOptimized",
            "Disabled",
        ),
    ],
)
def test_hpes_real_registry_names_the_profile_that_locks(captured, profiles, values, lock, free):
    bmc = captured("milan")
    bmc.current.update(profiles)
    assert f"locked by {lock}; epyc_bios_unlock" in refusal(bmc, **values)
    run(bmc, bios_unlock=True, **values)
    assert bmc.pending[lock.partition("=")[0]] == free
    assert len(bmc.pending) == 2
    assert not run(bmc, **values)["changed"]


def test_a_lock_on_the_wanted_value_is_no_obstacle(serve):
    bmc = serve(hpe())
    bmc.current.update({"WorkloadProfile": "LowLatency", NPS: "FourMemoryDomainsPerSocket"})
    assert not run(bmc, bios_nps=4)["changed"]
    assert "locked by WorkloadProfile=LowLatency" in refusal(bmc, bios_nps=1)


def test_a_pending_profile_that_would_force_another_value_is_named(serve):
    bmc = serve(hpe())
    bmc.pending["WorkloadProfile"] = "LowLatency"
    assert "locked by WorkloadProfile=LowLatency" in refusal(bmc, bios_nps="auto")


@pytest.mark.parametrize("replaces", [False, True])
def test_others_pending_changes_stay(serve, replaces):
    bmc = serve(hpe())
    bmc.pending["BootMode"], bmc.habits.replaces_pending = "LegacyBios", replaces
    assert "Also pending, and kept: BootMode" in run(bmc, bios_smt=False)["summary"]
    assert bmc.pending == {"BootMode": "LegacyBios", "ProcSMT": "Disabled"}


def test_a_pending_change_away_from_the_wanted_value_is_cancelled(serve):
    bmc = serve(hpe())
    bmc.pending["ProcSMT"] = "Disabled"
    result = run(bmc, bios_smt=True)
    assert (result["changed"], result["reboot_required"]) == (True, False)
    bmc.restart_machine()
    assert bmc.current["ProcSMT"] == "Enabled"


def test_dell_values_that_wait_without_a_job_get_one(serve):
    bmc = serve(dell())
    bmc.pending["NumaNodesPerSocket"] = "4"
    assert run(bmc, check=True, bios_nps=4)["changed"]
    assert not bmc.jobs
    assert run(bmc, bios_nps=4)["changed"]
    assert not run(bmc, bios_nps=4)["changed"]
    bmc.restart_machine()
    assert bmc.current["NumaNodesPerSocket"] == "4"


def test_an_older_dell_gets_its_job_by_post(serve):
    bmc = serve(dell())
    del bmc.bios["@Redfish.Settings"]["SupportedApplyTimes"]
    run(bmc, bios_nps=2)
    assert [method for method, _ in bmc.writes] == ["PATCH", "POST"]
    bmc.restart_machine()
    assert bmc.current["NumaNodesPerSocket"] == "2"


@pytest.mark.parametrize("check", [False, True])
def test_a_waiting_dell_job_is_named_and_kept(serve, check):
    bmc = serve(dell())
    bmc.pending["BootMode"] = "Bios"
    bmc.add_job()
    assert "job JID_1 waits" in refusal(bmc, check=check, bios_nps=4)


def test_one_of_several_systems_must_be_named(serve):
    bmc = serve(dell())
    bmc.answers["/redfish/v1/Systems"]["Members"].append({"@odata.id": "/redfish/v1/Systems/Other"})
    bmc.answers["/redfish/v1/Systems/Other"] = bmc.system
    assert "System.Embedded.1, Other" in refusal(bmc, bios_nps=4)
    assert run(bmc, bios_nps=4, bmc_system="System.Embedded.1")["changed"]


def test_a_system_without_a_bios_is_passed_over(serve):
    bmc = serve(dell())
    bmc.answers["/redfish/v1/Systems"]["Members"].insert(0, {"@odata.id": "/redfish/v1/Systems/Gpus"})
    bmc.answers["/redfish/v1/Systems/Gpus"] = {"Manufacturer": "Example Corp"}
    assert "set epyc_bmc_system" in refusal(bmc, bios_nps=4, bmc_system="Gpus")
    assert run(bmc, bios_nps=4)["changed"]
    bmc.fail("/redfish/v1/Systems/Gpus", 500)
    with pytest.raises(EpycError, match="HTTP 500; set epyc_bmc_system"):
        run(bmc, bios_nps=4)


def test_advice_is_followed_on_request_and_a_setting_overrides_it(serve):
    bmc = serve(dell())
    assert "needs a profile" in refusal(bmc, bios_advice=True)
    assert not run(bmc, profile="hpc", bios_smt=True)["changed"]
    assert not run(bmc, profile="hpc", bios_advice=True, bios_nps=1)["changed"]
    assert "NPS is left alone" in run(bmc, profile="virtualization", bios_advice=True)["notices"][0]
    guests = [{"name": "web", "vcpus": 8, "memory": "4G", "count": 20}]
    stages_once(bmc, {"NumaNodesPerSocket": "4"}, profile="virtualization", bios_advice=True, guests=guests)


@pytest.mark.parametrize(
    ("pending", "has_job", "expected"),
    [
        ({}, False, None),
        ({"BootMode": "Bios"}, True, None),
        ({"NumaNodesPerSocket": "4"}, False, None),
        ({"NumaNodesPerSocket": "4", "BootMode": "Bios"}, True, ("NumaNodesPerSocket=4", True)),
        ({"LogicalProc": "Disabled"}, True, ("LogicalProc=Disabled", True)),
        ({"SysProfile": "Custom"}, True, ("SysProfile=Custom", True)),
        ({"ProcCStates": "Disabled"}, True, ("ProcCStates=Disabled", False)),
    ],
)
def test_what_a_reboot_learns(serve, pending, has_job, expected):
    bmc = serve(dell())
    bmc.pending.update(pending)
    if has_job:
        bmc.add_job()
    assert staged(settings(**bmc.access)) == expected
