# SPDX-License-Identifier: GPL-3.0-or-later
import json
import re
from pathlib import Path

import jinja2
import pytest
import yaml
from ansible.errors import AnsibleFilterError

from ansible_collections.ccx.epyc.plugins.filter.cpu_sets import FilterModule
from tests.support.site import ansible

ROOT = Path(__file__).resolve().parents[2]
NAMES = sorted(FilterModule().filters())


def render(expression):
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    environment.filters.update(FilterModule().filters())
    return environment.compile_expression(expression)()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("4 | cpu_list", "4"),
        ("'2-N' | cpu_ids(last='4')", [2, 3, 4]),
        ("'0-3,2-5' | cpu_count", 6),
        ("[] | cpu_mask", "0"),
        ("'0-N' | cpu_difference(0, 'N', last=7)", "1-6"),
        ("'0-3' | cpu_difference('0-7')", ""),
        ("'0-7' | cpu_intersection('2-9', [3, 4, 9])", "3-4"),
        ("'' | cpu_union([1, 2], '3')", "1-3"),
        ("'10' | cpu_from_mask", "4"),
    ],
)
def test_results(expression, expected):
    assert render(expression) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("'0-3' | cpu_union('7-4')", "cpu_union: .* write 4-7"),
        ("none | cpu_count", "cpu_count: None is not a CPU set"),
        ("10 | cpu_from_mask", "put the mask in quotes"),
        ("'0-N' | cpu_list(last='many')", "give a CPU number"),
    ],
)
def test_bad_input_names_the_filter_and_the_cause(expression, message):
    with pytest.raises(AnsibleFilterError, match=message):
        render(expression)


def test_an_undefined_variable_is_named():
    with pytest.raises(jinja2.UndefinedError, match="spare"):
        render("'0-3' | cpu_union(spare)")


def test_the_documented_examples_hold_in_ansible(tmp_path):
    manual = (ROOT / "docs/facts.md").read_text().replace("\\|", "|")
    examples = re.findall(r"^\| `(.* ccx\.epyc\.cpu_.*)` \| `(.*)` \|$", manual, re.MULTILINE)
    assert len(examples) >= len(NAMES)
    for name in NAMES:
        page = yaml.safe_load((ROOT / f"plugins/filter/{name}.yml").read_text())["EXAMPLES"]
        pairs = re.findall(r'msg: "{{ (.*) }}"\n *# => (.*)', page)
        assert pairs, name
        examples += pairs
    checks = [f"({expression}) | string == '{result}'" for expression, result in examples]
    checks.append("[{'cpus': '0-1'}, {'cpus': '2'}] | map(attribute='cpus') | ccx.epyc.cpu_list == '0-2'")
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"ansible.builtin.assert": {"that": checks}}]}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    done = ansible("ansible-playbook", tmp_path / "play.yml", cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr


def test_ansible_doc_describes_every_filter():
    done = ansible("ansible-doc", "--type=filter", "--json", *(f"ccx.epyc.{name}" for name in NAMES), cwd=ROOT)
    pages = json.loads(done.stdout)
    for name in NAMES:
        assert pages[f"ccx.epyc.{name}"]["doc"]["options"]["_input"]["required"]
        assert pages[f"ccx.epyc.{name}"]["return"]["_value"]["description"]
