"""Settings as people type them."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.catalog import CATALOG
from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.resolve import Settings
from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.setting import Keyword
from tests.support.site import settings

GIB = 1024 * 1024


@pytest.mark.parametrize(
    ("name", "spellings", "expected"),
    [
        ("mitigations", [False, "off", "Off", " off\n", "False"], "off"),
        ("mitigations", ["auto,nosmt", "auto, nosmt"], "auto,nosmt"),
        ("numa_balancing", [False, "no", "No", "false", "0", 0, "off", "disable"], False),
        ("numa_balancing", [True, "yes", "TRUE", "1", 1, "on"], True),
        ("max_cstate", [1, "1", " 1 ", 1.0, "+1"], 1),
        ("sched_migration_cost_ns", [5000000, "5_000_000", "5,000,000"], 5000000),
        ("thp", ["never", "Never", "NEVER", "\ufeffnever\u00a0"], "never"),
        ("thp", ["unmanaged", "Unmanaged"], Keyword.UNMANAGED),
        ("ksm", ["absent"], Keyword.ABSENT),
        ("thp", [None, "", "  "], None),
        ("reserved", ["none", "None", False, "no"], "none"),
        ("idle_states_disabled", [["C1", "C2"], "C1,C2", "C1, C2", "C1 C2", "[C1, C2]", "['C1', 'C2']"], ["C1", "C2"]),
    ],
)
def test_every_spelling_gives_the_same_value(name, spellings, expected):
    assert [settings(**{name: spelling})[name] for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize("size", ["1G", "1g", "1GB", "1GiB", "1024M", "1 GiB", "1Gi", "1048576kB", "1.0G"])
def test_sizes_are_binary(size):
    assert settings(hugepages=[{"size": size, "count": 1}])["hugepages"] == [{"size": GIB, "count": 1}]


@pytest.mark.parametrize(
    "pools",
    [
        [{"size": "2M", "nodes": {0: 512, 1: 1024}}],
        [{"Size": "2m", "nodes": {"0": "512", "1": "1024"}}],
        {"size": "2M", "nodes": {0: 512, 1: 1024}},
        '[{"size": "2M", "nodes": {"0": 512, "1": 1024}}]',
        "[{size: 2M, nodes: {0: 512, 1: 1024}}]",
    ],
)
def test_structures_may_come_as_text_or_without_their_list(pools):
    assert settings(hugepages=pools)["hugepages"] == [{"size": 2048, "nodes": {0: 512, 1: 1024}}]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("thp", "disable", "epyc_thp is 'disable': it must be one of always, madvise, never"),
        ("thp", "nevr", "did you mean never"),
        ("thp", ["never"], "it is a list, where a single value is needed"),
        ("ksm", "maybe", "true or false"),
        ("max_cstate", True, "whole number from 0 to 9"),
        ("max_cstate", -1, "whole number from 0 to 9"),
        ("governor", "performance; reboot", "a name as the kernel has it"),
        ("hugepages", [{"size": "1G"}], "exactly one of total, count and nodes"),
        ("hugepages", [{"size": "1G", "totl": "2G"}], "did you mean total"),
        ("hugepages", [{"size": 1024, "total": "2G"}], "size with its unit"),
        ("hugepages", [{"size": "1G", "total": "120%"}], "up to 100%"),
        ("hugepages", [{"size": "1G", "count": 1}, {"size": "1024M", "count": 2}], "two pools of 1G"),
        ("hugepages", "[{size: 1G", "not valid YAML"),
        ("hugepages", "[&a [1], *a]", "alias"),
        ("reserved", {"per": "socket"}, "ccxs: N"),
        ("reserved", {"cpus": "0-3", "cores": 1}, "cpus: LIST"),
        ("reserved", {"cpus": "0-99999999999"}, "past the limit"),
        ("kernel_args", ["x"] * 257, "past the limit of 256"),
        ("kernel_args", ["a=1\nb=2"], "on one line"),
        ("guests", [{"name": "客" * 90, "vcpus": 1, "memory": "1G"}], "over 200 bytes"),
        ("profile", "hcp", "none of none, consolidation"),
    ],
)
def test_bad_values_are_named_with_what_would_work(name, value, message):
    with pytest.raises(EpycError, match=f"epyc_{name}") as refusal:
        settings(**{name: value})
    assert message in str(refusal.value)


def test_all_bad_values_are_named_at_once():
    with pytest.raises(EpycError, match=r"(?s)epyc_thp.*epyc_ksm"):
        settings(thp="x", ksm="z")


@pytest.mark.parametrize(
    ("variable", "meant"),
    [
        ("epyc_hugepage", "epyc_hugepages"),
        ("epyc_govenor", "epyc_governor"),
        ("epyc_huge_pages", "epyc_hugepages"),
        ("epyc_tph", "epyc_thp"),
        ("epyc_THP", "epyc_thp"),
        ("epyc_numa_ballancing", "epyc_numa_balancing"),
        ("epyc_reserved_cpus", "epyc_reserved"),
    ],
)
def test_a_misspelt_setting_gets_the_nearest_name(variable, meant):
    with pytest.raises(EpycError, match=rf"{variable} is not a setting; did you mean {meant}\?"):
        Settings({variable: "x"})


def test_a_sites_own_variables_are_neither_refused_nor_expanded():
    def expand(value):
        assert value == "never"
        return value

    own = dict.fromkeys(
        ["epyc_rack", "epyc_owner", "epyc_site", "epyc_model", "epyc_reboot_required"], "{{ undefined }}"
    )
    assert Settings({**own, "epyc_thp": "never"}, expand)["thp"] == "never"


@pytest.mark.parametrize("name", [name for name, setting in CATALOG.items() if not setting.lazy])
@pytest.mark.parametrize("value", [[[{}]], {"x": {1: None}}, 1e400, "\0", "{", [None], {None: 1}, "9" * 70000])
def test_no_value_gives_a_traceback(name, value):
    try:
        assert settings(**{name: value})[name] is not None
    except EpycError as refusal:
        assert "epyc_" in str(refusal) or "profile" in str(refusal)
        assert len(str(refusal)) < 1000
