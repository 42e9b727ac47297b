# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.advice import advised_nps, size_of
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.bmc import hpe
from tests.support.layouts import layout
from tests.support.site import settings

# Under NPS4 each of its 8 nodes has 16 cores and 32G.
ROME = size_of(layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256))


@pytest.mark.parametrize(
    ("profile", "nps"),
    {"throughput": 1, "database": 1, "hpc": 4, "storage": 4, "latency": 4, "consolidation": 1, "kubernetes": 1}.items(),
)
def test_each_profiles_advice(profile, nps):
    assert advised_nps(settings(profile=profile), None) == (nps, f"profile {profile}")


@pytest.mark.parametrize("profile", ["none", "virtualization"])
def test_no_advice_without_a_profile_or_guests(profile):
    assert advised_nps(settings(profile=profile), ROME) is None


@pytest.mark.parametrize(
    ("count", "vcpus", "memory", "nps"),
    [(1, 240, "200G", 1), (4, 56, "50G", 1), (10, 24, "20G", 1), (1, 2, "40G", 1), (6, 24, "20G", 4), (30, 8, "6G", 4)],
)
def test_virtualization_advises_nps4_only_if_every_guest_lies_within_a_node(count, vcpus, memory, nps):
    guests = [{"name": "vm", "vcpus": vcpus, "memory": memory, "count": count}]
    assert advised_nps(settings(profile="virtualization", guests=guests), ROME).nps == nps


def test_a_sites_profile_may_give_its_own_advice():
    own = {"mine": {"extends": "hpc", "advised_nps": 2}}
    assert advised_nps(settings(profile="mine", profiles=own), ROME).nps == 2


# The BMC has 128 cores, and the facts have 32. Under NPS4 this guest needs 64.
GUESTS = {"profile": "virtualization", "bios_advice": True, "guests": [{"name": "vm", "vcpus": 16, "memory": "4G"}]}
OUR_FACTS = {"epyc": layout(sockets=2, ccxs=2, cores_per_ccx=8, memory_gb=256)}
ANSIBLES_FACTS = {"processor_count": 2, "processor_cores": 16, "memtotal_mb": 256 << 10}


def advice(bmc, facts=None):
    rows = stage(settings(**bmc.access, **GUESTS), check_mode=True, ansible_facts=facts)["attributes"]
    return rows[0]["wanted"].removesuffix("PerSocket") if rows else None


@pytest.mark.parametrize("facts", [OUR_FACTS, ANSIBLES_FACTS])
@pytest.mark.parametrize("missing", [[], ["Processors", "ProcessorSummary", "MemorySummary"]])
def test_the_hosts_facts_tell_what_the_bmcs_summary_does_not(serve, facts, missing):
    bmc = serve(hpe())
    for key in missing:
        del bmc.system[key]
    assert advice(bmc, facts) == "OneMemoryDomain"


@pytest.mark.parametrize("facts", [None, {**ANSIBLES_FACTS, "processor_count": 1}, {"epyc": {"cores": 7}}])
def test_without_this_machines_facts_the_bmcs_processors_are_counted(serve, facts):
    assert advice(serve(hpe()), facts) == "FourMemoryDomains"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"TotalEnabledCores": 16}, "OneMemoryDomain"),
        ({"Oem": {"Hpe": {"CoresEnabled": 16}}}, "OneMemoryDomain"),
        ({"TotalCores": None}, None),
        ({"ProcessorType": "GPU"}, None),
        ({"Status": {"State": "Absent"}}, None),
    ],
)
def test_only_the_enabled_cores_of_cpus_count(serve, change, expected):
    bmc = serve(hpe())
    for number in (1, 2):
        bmc.answers[f"/redfish/v1/Systems/1/Processors/{number}"].update(change)
    assert advice(bmc) == expected
