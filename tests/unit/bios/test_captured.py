# SPDX-License-Identifier: GPL-3.0-or-later
"""Real BMCs' answers, from the service root to the attribute registry. Only HPE's machine is an EPYC server."""

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.firmware import Firmware
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.record import Record
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.redfish import ROOT, Bmc
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.size import machine_size
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import staged
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.bios import refusal, stages_once
from tests.support.bmc import captured
from tests.support.layouts import layout
from tests.support.site import settings

# Each machine's switch for SMT, and its word for off.
SMT = {
    "dell": ("LogicalProc", "Disabled"),
    "hpe": ("ProcSMT", "Disabled"),
    "supermicro": ("Hyper_Threading_ALL__F27F", "Disable"),
    "ami": ("ProcessorHyperThreadingDisable", "Disabled"),
}
NPS = "NumaMemoryDomainsPerSocket"


@pytest.fixture
def real(shared, serve):
    return lambda vendor: serve(captured(shared, vendor))


def firmware_of(bmc):
    values = settings(**bmc.access)
    client = Bmc.from_settings(values)
    return Firmware(client, client.get(ROOT).body, None, Record(values, client.origin))


@pytest.mark.parametrize("vendor", SMT)
def test_a_value_is_checked_and_staged_once(real, vendor):
    bmc, (name, off) = real(vendor), SMT[vendor]
    assert off in refusal(bmc, bios_attributes={name: "Sometimes"}).partition("the BMC offers ")[2].split(", ")
    stages_once(bmc, {name: off}, bios_attributes={name: False})


@pytest.mark.parametrize("vendor", SMT)
def test_a_reboot_learns_of_a_change_and_of_nothing_else(real, vendor):
    bmc, (name, off) = real(vendor), SMT[vendor]
    values = settings(**bmc.access, bios_attributes=dict.fromkeys([name], False))
    assert staged(values, warn=pytest.fail) is None
    assert not stage(values)["notices"]
    assert staged(values, warn=pytest.fail) == (f"{name}={off}", True)
    bmc.restart_machine()
    assert staged(values, warn=pytest.fail) is None


@pytest.mark.parametrize("vendor", SMT)
def test_every_enumeration_is_offered_in_the_bioss_own_words(real, vendor):
    bmc = real(vendor)
    registry = firmware_of(bmc).registry()
    entries = [entry for entry in bmc.registry["RegistryEntries"]["Attributes"] if entry["Type"] == "Enumeration"]
    present = {entry["AttributeName"]: entry["Value"] for entry in entries if entry["AttributeName"] in bmc.current}
    assert len(present) > 100
    for name, choices in present.items():
        assert registry.values(name) == [choice[bmc.habits.value_key] for choice in choices], name


@pytest.mark.parametrize(("vendor", "cores"), {"dell": 36, "hpe": 128, "supermicro": 64, "ami": 112}.items())
def test_each_machines_cores_are_counted(real, vendor, cores):
    size = machine_size(firmware_of(real(vendor)), {})
    assert (size.sockets, size.cores) == (2, cores)


def test_dells_profile_is_unlocked_by_its_real_registry(real):
    bmc = real("dell")
    assert "locked by SysProfile=PerfOptimized; epyc_bios_unlock" in refusal(bmc, bios_c_states=True)
    stages_once(bmc, {"ProcCStates": "Enabled", "SysProfile": "Custom"}, bios_c_states=True, bios_unlock=True)
    assert len(bmc.jobs) == 1


@pytest.mark.parametrize(
    ("facts", "nps"),
    [
        ({}, "FourMemoryDomainsPerSocket"),
        ({"epyc": layout(sockets=2, ccxs=2, cores_per_ccx=8)}, "OneMemoryDomainPerSocket"),
    ],
)
def test_hpe_follows_the_advice_for_guests(real, facts, nps):
    bmc = real("hpe")
    guests = [{"name": "vm", "vcpus": 16, "memory": "4G"}]
    stage(settings(**bmc.access, profile="virtualization", bios_advice=True, guests=guests), ansible_facts=facts)
    assert bmc.pending == {NPS: nps}


def test_supermicros_locks_go_by_display_names_too(real):
    bmc = real("supermicro")
    bmc.current["KMSSecurityPolicy_0106"] = "Key Rotation"
    assert "locked by KMSSecurityPolicy_0106=Key Rotation" in refusal(bmc, bios_attributes={"TPMSecurityPolicy": True})


@pytest.mark.parametrize("missing", ["while empty", "always"])
@pytest.mark.parametrize("is_named", [True, False])
def test_ami_with_the_faults_of_its_older_firmware(real, missing, is_named):
    bmc, (name, off) = real("ami"), SMT["ami"]
    bmc.habits.pending_missing = missing
    if not is_named:
        del bmc.bios["@Redfish.Settings"]["SettingsObject"]
    values = settings(**bmc.access, bios_attributes={name: off})
    assert staged(values) is None
    assert stage(values)["changed"]
    assert bmc.pending == {name: off}
    assert staged(values) == (f"{name}={off}", True)


def test_the_advice_for_gpus_has_the_fabric_s_settings_and_names_what_is_lacking(real):
    bmc = real("hpe")
    result = stage(settings(**bmc.access, profile="gpu", bios_advice=True, bios_unlock=True, bios_iommu=False), True)
    wanted = {row["name"]: row["wanted"] for row in result["attributes"]}
    assert (
        wanted.items()
        >= {
            NPS: "OneMemoryDomainPerSocket",
            "PerformanceDeterminism": "PowerDeterministic",
            "InfinityFabricPstate": "P0",
            "DataFabricCStateEnable": "Disabled",
            "XGMIForceLinkWidth": "x16",
            "ProcAmdIoVt": "Disabled",
        }.items()
    )
    assert "advised max_tdp: true, aspm: false;" in result["notices"][-1]
