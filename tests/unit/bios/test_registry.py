# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding an attribute registry, and reading it as its vendor means it."""

import itertools

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.conditions import causes
from tests.support.bios import refusal, run, stages_once
from tests.support.bmc import ami, dell, registry, small, supermicro
from tests.support.bmc_server import link

LISTING = "/redfish/v1/Registries"


def list_registries(bmc, **entries):
    """Each entry is its `Registry`, and the one value that it offers for NPS."""
    bmc.answers[LISTING]["Members"] = [link(f"{LISTING}/{name}") for name in entries]
    for name, (registry_name, nps) in entries.items():
        bmc.answers[f"{LISTING}/{name}"] = {"Registry": registry_name, "Location": [{"Uri": f"/store/{name}"}]}
        if nps:
            bmc.answers[f"/store/{name}"] = registry({"NumaNodesPerSocket": [nps]})


@pytest.mark.parametrize(
    "entries",
    [
        {"BiosAttributeRegistry.v1_0_0": ("", "right")},
        {"BiosAttributeRegistry": ("", "right"), "BiosAttributeRegistryOther.v1_0_3": ("", "wrong")},
        {"BiosAttributeRegistry.v2_0_0": ("", "wrong"), "biosattributeregistry.1.0.3": ("", "right")},
        {"BiosAttributeRegistry.v1_9_0": ("", "wrong"), "BiosAttributeRegistry.v1_10_0": ("", "right")},
        {"BiosAttributeRegistry.v1_0_3": ("", None), "BiosAttributeRegistry.v1_0_0": ("", "right")},
        {"Nic": ("NicAttributeRegistry.1.0", "wrong"), "Bios": ("BiosAttributeRegistry.1.0", "right")},
    ],
)
def test_the_registry_is_found_however_it_is_listed(serve, entries):
    bmc = serve(dell())
    list_registries(bmc, **entries)
    assert refusal(bmc, bios_nps=4).endswith("the BMC offers right")


def test_another_registry_is_never_taken_and_may_be_unreadable(serve):
    bmc = serve(dell())
    list_registries(bmc, Nic=("NicAttributeRegistry.1.0", "wrong"), Base=("Base.1.0", None))
    bmc.fail(f"{LISTING}/Base", 500)
    assert "no attribute registry" in run(bmc, bios_nps=4)["notices"][0]


def test_a_bios_that_goes_by_display_names(serve):
    bmc = serve(supermicro())
    assert "the BMC offers NPS1, NPS2, NPS4, Auto" in refusal(bmc, bios_nps=0)
    # "1" is both a name and a display name, so the other attributes decide.
    expected = {"NUMANodesPerSocket_703E": "NPS4", "SMTControl_0037": "Disable", "Lanes_0001": "8"}
    stages_once(bmc, expected, bios_nps=4, bios_smt=False, bios_attributes={"Lanes": 8})


def test_a_bios_that_goes_by_names_is_not_sent_a_display_name(serve):
    bmc = serve(small("ami", {"Mode": "0"}, registry({"Mode": ["Slow", "Fast"]}, numbered=True)))
    assert "the BMC offers 0, 1" in refusal(bmc, bios_attributes={"Mode": "Fast"})


def test_a_switch_is_spelt_as_the_bios_spells_it(serve):
    stages_once(serve(ami()), {"Smt": "Disable"}, bios_attributes={"Smt": False})
    unlisted = serve(small("supermicro", {"SMTControl": "Enable", "Turbo": "Off"}))
    stages_once(unlisted, {"SMTControl": "Disable", "Turbo": "On"}, bios_smt=False, bios_attributes={"Turbo": True})


def terms(*operators):
    term = {"MapFromProperty": "CurrentValue", "MapFromCondition": "GTR", "MapFromValue": 9}
    return [
        {**term, "MapFromAttribute": name, **({"MapTerms": word} if word else {})}
        for name, word in zip("ABC", operators, strict=True)
    ]


@pytest.mark.parametrize(
    ("operators", "meaning"),
    [
        pytest.param((None, None, None), lambda a, b, c: a or b or c, id="Dell"),
        pytest.param((None, "AND", "OR"), lambda a, b, c: (a and b) or c, id="HPE, AND first"),
        pytest.param((None, "OR", "AND"), lambda a, b, c: (a or b) and c, id="HPE, OR first"),
        pytest.param(("AND", "OR", None), lambda a, b, c: (a and b) or c, id="Lenovo, AND first"),
        pytest.param(("OR", "AND", None), lambda a, b, c: (a or b) and c, id="Lenovo, OR first"),
        pytest.param((None, None, "AND,OR"), lambda a, b, c: a or (b and c), id="Supermicro, AND first"),
        pytest.param((None, None, "OR,AND"), lambda a, b, c: a and (b or c), id="Supermicro, OR first"),
        pytest.param(("AND", "AND", "AND"), lambda a, b, c: a and b and c, id="on every term"),
        pytest.param((None, "AND,AND,AND", "OR"), lambda a, b, c: (a and b) or c, id="too many"),
    ],
)
def test_each_vendors_way_to_join_terms(operators, meaning):
    for met in itertools.product([False, True], repeat=3):
        values = {name: 10 if is_met else 9 for name, is_met in zip("ABC", met, strict=True)}
        assert bool(causes(terms(*operators), values)) == meaning(*met), met


def test_a_term_of_a_false_branch_is_no_cause():
    assert causes(terms(None, "AND", "OR"), {"A": 10, "B": 0, "C": 10}) == ["C"]


@pytest.mark.parametrize("flag", [True, "true"])
def test_lenovos_and_locks_only_when_both_terms_hold(serve, flag):
    known = registry({"X": []}, [("X", "A", "EQU", 0, None)])
    condition = {"MapFrom": terms("AND", "AND", None), "MapToProperty": "GrayOut", "MapToValue": flag}
    known["RegistryEntries"]["Dependencies"][0]["Dependency"].update(condition)
    bmc = serve(small("lenovo", {"X": "1", "A": 10, "B": 10, "C": 10}, known))
    assert "X is locked by A=10" in refusal(bmc, bios_attributes={"X": 2})
    bmc.current["C"] = 0
    stages_once(bmc, {"X": "2"}, bios_attributes={"X": 2})


def test_a_lock_that_needs_a_profile_too_is_lifted_through_the_profile(serve):
    bmc = serve(dell())
    condition = bmc.registry["RegistryEntries"]["Dependencies"][0]["Dependency"]["MapFrom"]
    condition.insert(0, {**condition[0], "MapFromAttribute": "BootMode", "MapTerms": "AND"})
    stages_once(bmc, {"ProcCStates": "Disabled", "SysProfile": "Custom"}, bios_c_states=False, bios_unlock=True)
