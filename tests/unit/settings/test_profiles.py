import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.site import plan, settings, with_state

TABLE = {
    "throughput": (None, None, "none", "none"),
    "database": ("never", False, "none", "none"),
    "hpc": ("always", False, "none", "none"),
    "storage": (None, False, "none", "none"),
    "latency": ("never", False, "auto", "slices"),
    "virtualization": ("never", False, "auto", "slices"),
    "consolidation": ("always", True, "none", "none"),
    "kubernetes": (None, False, "auto", "none"),
}


@pytest.mark.parametrize("profile", TABLE)
def test_shipped_profiles(profile):
    values = settings(profile=profile)
    assert tuple(values[name] for name in ("thp", "numa_balancing", "reserved", "confine")) == TABLE[profile]
    assert values["governor"] == "performance"


@pytest.mark.parametrize("profile", TABLE)
def test_no_profile_weakens_security(profile):
    assert not settings(profile=profile)["ksm"]
    assert not {"mitigations=off", "iommu=pt"} & set(plan(layout(), profile=profile)["kernel_args"])


@pytest.mark.parametrize("name", ["virtualisation", "Virtualization", " virtualization "])
def test_profile_spellings(name):
    assert settings(profile=name).profile.name == "virtualization"


def test_a_setting_overrides_the_profile_and_says_so():
    values = settings(profile="hpc", thp="madvise")
    assert (values["thp"], values.source("thp"), values.source("governor")) == ("madvise", "epyc_thp", "profile hpc")


def test_a_sites_profiles_extend_ours_and_each_other():
    own = {"base": {"extends": "hpc", "epyc_thp": "Never"}, "cfd": {"extends": "base", "boost": "no", "governor": None}}
    values = settings(profile="cfd", profiles=own)
    assert [values[name] for name in ("thp", "boost", "numa_balancing", "governor")] == ["never", False, False, None]


def test_a_sites_profile_may_extend_the_shipped_one_of_its_name():
    values = settings(profile="hpc", profiles={"hpc": {"extends": "hpc", "ksm": False}})
    assert (values["thp"], values["ksm"]) == ("always", False)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"a": {"extends": "b"}, "b": {"extends": "a"}}, "a extends b extends a"),
        ({"a": {"extends": "hcp"}}, "the profile a extends 'hcp'"),
        ({"a": {"govenor": "x"}}, "did you mean governor"),
        ({"a": {"thp": "off"}}, "thp in the profile a is 'off'"),
        ({"a": {"reboot": True}}, "no profile can set"),
        ({"a": "hpc"}, "must be a mapping"),
    ],
)
def test_bad_profiles(own, message):
    with pytest.raises(EpycError, match=message):
        settings(profile="a", profiles=own)


def test_virtualization_yields_to_unpinned_guests_unless_a_setting_decides():
    facts = with_state(
        layout(), work={"guests": [{"name": "web", "memory_mb": 1024, "hugepage_kb": None, "pinned": False}]}
    )
    planned = plan(facts, profile="virtualization", numa_balancing=False)
    assert not any(arg.startswith("transparent_hugepage") for arg in planned["kernel_args"])
    assert "numa_balancing=disable" in planned["kernel_args"]
    assert "web" in next(made["reason"] for made in planned["decisions"] if made["subject"] == "thp")


@pytest.mark.parametrize("profile", TABLE)
def test_every_value_that_a_profile_applies_comes_with_a_reason(profile):
    decisions = plan(layout(), profile=profile)["decisions"]
    assert [made for made in decisions if made["value"] != "none" and made["reason"] == f"profile {profile}"] == []


def test_a_reason_goes_with_the_value_that_it_explains():
    values = settings(
        profile="a", profiles={"a": {"extends": "hpc", "thp": "never", "ksm": True, "reasons": {"ksm": "RAM"}}}
    )
    assert (values.reason("thp"), values.reason("ksm")) == ("profile a", "profile a: RAM")
