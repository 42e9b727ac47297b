# SPDX-License-Identifier: GPL-3.0-or-later
"""Names that YAML reads as numbers or booleans. The numbers expected are those of YAML 1.1's int and float types."""

import json

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.session import benchmark
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.store import Store
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import PLANNERS, plan_role, whole_plan
from ansible_collections.ccx.epyc.plugins.plugin_utils.target import Target
from tests.support.guests import domain_xml, guest
from tests.support.layouts import layout
from tests.support.site import Site, plan, planner, settings, with_state

SPELLINGS = {"007": "7", "010": "8", "0x1F": "31", "0b11": "3", "12:30": "750", "1_000": "1000", "1.10": "1.1"}


def planned(name, *domains, tuned=(), **more):
    """The plan for one guest whose name is written as `name`, on a host with these domains."""
    defined = [{"name": one, "vcpus": 1, "cpus": "", "helper_cpus": "", "memory": [], "lacks": []} for one in domains]
    applied = {"guests": {f"guest:{one}": {"memo": None, "stale": False} for one in tuned}}
    facts = with_state(layout(), virt={"defined": defined}, applied=applied)
    return plan(facts, guests=[guest(yaml.safe_load(name), 2, "1G", **more)])


def doubts(made):
    return [note for note in made["notes"] if "YAML" in note]


@pytest.mark.parametrize(("written", "number"), SPELLINGS.items())
def test_a_number_that_may_stand_for_a_domain_is_refused(written, number):
    for domains in ([written], [written, number]):
        with pytest.raises(EpycError, match=f"name of {number} as a number.* the domain {written} the same; put"):
            planned(written, *domains)
    quoted = planned(f'"{written}"', written, number)
    assert (quoted["guests"][0]["name"], doubts(quoted)) == (written, [])


@pytest.mark.parametrize(("written", "number"), SPELLINGS.items())
def test_a_number_that_no_domain_confirms_is_noted(written, number):
    [note] = doubts(planned(written, "web", "0x_", "2024-13-45"))
    assert note.startswith(f"epyc_guests: check the name {number}. ")


def test_a_power_of_ten_is_a_number_only_in_json():
    assert planned("1e3", "1e3")["guests"][0]["name"] == "1e3"
    with pytest.raises(EpycError, match="the domain 1e3 the same"):
        planned(str(json.loads("1e3")), "1e3")


def test_a_count_does_not_hide_the_number():
    with pytest.raises(EpycError, match=r"name of 7-2 as a number.* the domain 007-2 "):
        planned("007", "007-2", count=2)


@pytest.mark.parametrize("name", ["101", "22.04"])
def test_a_plain_number_works_and_its_domain_confirms_it(name):
    made = planned(name, name, "0101", "22.4")
    assert (made["guests"][0]["name"], doubts(made)) == (name, [])


def test_a_guest_that_is_tuned_under_its_number_stays_beside_a_like_domain():
    assert doubts(planned("7", "7", "007", tuned=["7"]))
    with pytest.raises(EpycError, match="the domain 007"):
        planned("007", "007", tuned=["7"])


def test_a_like_domain_that_is_listed_itself_is_no_doubt(simulated):
    host = Site(simulated())
    for name in ("7", "007"):
        host.write(f"/etc/libvirt/qemu/{name}.xml", domain_xml(name))
    made = host.plan(guests=[guest(7, 2, "1G"), guest("007", 2, "1G")])
    assert ([one["name"] for one in made["guests"]], doubts(made)) == (["7", "007"], [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("guests: [{name: no, vcpus: 1, memory: 1G}]", "as booleans; put the name in quotes"),
        ("guests: [{name: 07, vcpus: 1, memory: 1G}, {name: '7', vcpus: 1, memory: 1G}]", "read it as a number"),
        ("services: [{name: db@, instances: [on, off]}]", "as booleans"),
        ("services:\n- name: db\n  device: 0000:41:00.0", "PCI address without letters"),
        ("device_cores:\n  devices:\n  - 0000:41:00.0", "PCI address without letters"),
        ("benchmark_label: off", "as booleans"),
    ],
)
def test_a_refusal_names_yaml_as_the_cause(text, cause):
    with pytest.raises(EpycError, match=cause):
        settings(**yaml.safe_load(text))["benchmark_label"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("services: [{name: db@, instances: [01, 6379, a]}]", ["epyc_services: check the names 1, 6379"]),
        ("services: [{name: 010, nodes: 0}]", ["epyc_services: check the name 8"]),
        ("slurm: {name: 007}", ["epyc_slurm: check the name 7"]),
        ("services: [{name: db@, instances: 2}, {name: web@, instances: ['01']}]", []),
    ],
)
def test_other_names_are_noted(text, expected):
    assert [note.partition(". ")[0] for note in doubts(plan(layout(), **yaml.safe_load(text)))] == expected


def test_what_goes_to_ansible_is_of_plain_types():
    values = {"guests": [guest(101, 2)], "services": [{"name": 7, "nodes": 0}], "slurm": {"name": 7}}
    made = planner(layout(), workloads="all", **values)
    subjects = [subject for role in PLANNERS for subject in plan_role(made, role).items()]
    # The safe dumper takes no subclass either.
    assert yaml.safe_dump([whole_plan(made), [(name, getattr(one, "items", None)) for name, one in subjects]])


def test_a_benchmark_label_is_judged_by_those_that_are_stored(tmp_path):
    store = Store(tmp_path, "host")
    for label in ("6.10", "6.12"):
        store.save({"format": 1, "label": label, "time": "", "machine": "", "series": {}, "notes": []})

    def run(text):
        return benchmark(Target(settings(**yaml.safe_load(text)), None, with_state(layout()), True), store)

    for text in ("benchmark_compare: [6.10, 6.12]", "benchmark_baseline: 6.10", "benchmark_label: 6.10"):
        with pytest.raises(EpycError, match=r"label 6\.1 as a number.* the stored label 6\.10 the same"):
            run(text)
    assert "notices" not in run("benchmark_compare: ['6.10', '6.12']")
    assert run("benchmark_label: 6.20")["notices"][0].startswith("epyc_benchmark_label: check the name 6.2. ")
