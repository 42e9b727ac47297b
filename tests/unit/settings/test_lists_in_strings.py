# SPDX-License-Identifier: GPL-3.0-or-later
"""Lists as `-e name=a,b`, INI inventories and YAML blocks deliver them."""

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.site import plan, settings


@pytest.mark.parametrize("gap", [",", " ", ", ", "\r\n"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("isolation", ["nohz_full", "rcu_nocbs"]),
        ("idle_states_disabled", ["C1", "C2"]),
        ("disable_neighbours", ["ksmtuned", "numad"]),
        ("revert_roles", ["memory", "guests"]),
        ("workloads", ["openmp", "slurm"]),
        ("benchmark_tests", ["latency", "jitter"]),
    ],
)
def test_a_list_of_words_can_be_one_string(name, words, gap):
    assert settings(**{name: gap.join(words)})[name] == words


def test_none_is_no_entry_of_a_list():
    assert settings(isolation="none\n")["isolation"] == "none"
    with pytest.raises(EpycError, match="entry 2 is 'none'"):
        settings(isolation="domain,none")["isolation"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_kernel_arguments_can_be_a_block_of_lines(newline):
    block = yaml.safe_load('|\n console=ttyS0,115200 mds=full\n nosmt\n\n   acpi_osi="Windows 2020"\n')
    wanted = ["console=ttyS0,115200", "mds=full", "nosmt", 'acpi_osi="Windows 2020"']
    assert plan(layout(), kernel_args=block.replace("\n", newline))["kernel_args"] == wanted
    assert plan(layout(), kernel_args_absent=block.replace("\n", newline))["decisions"][-1]["value"] == " ".join(wanted)
