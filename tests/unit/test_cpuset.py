# SPDX-License-Identifier: GPL-3.0-or-later
import random

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import cpuset
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError


@pytest.mark.parametrize(
    "typed",
    [
        "0-3,8",
        "0-3, 8",
        "0-3 8",
        " 0 - 3 ,, 8,\r\n",
        "8,3,0-2,1-2",
        "0-3;8",
        "0\u20133,\u00a08",
        "\ufeff0-3,8\n\0",
        "\uff10-\uff13\uff0c\uff18",
        "00-03,008",
        '[0, 1, "2-3", 8]',
        "'0-3,8'",
        "0-3,N",
        "0-3,n-N",
        [0, 1, "2-3", 8],
        [["0-1"], (2, 3), {8}],
        [range(4), "8"],
    ],
)
def test_a_set_reads_the_same_however_it_is_typed(typed):
    assert cpuset.parse(typed, last=8) == {0, 1, 2, 3, 8}


@pytest.mark.parametrize("empty", ["", "\n", [], "  (null)\n"])
def test_empty_sets(empty):
    assert cpuset.parse(empty) == frozenset()


def _containing_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("3-0", "write 0-3"),
        ("4-N", "last CPU is not known"),
        ("0-8192", "highest CPU number is 8191"),
        ("0-99999999999999999999", "highest CPU number is 8191"),
        ("0," * 9000, "limit of 8192 entries"),
        (range(10**12), "limit of 8192 entries"),
        *((bad, "not a CPU or a range") for bad in ("0-", "-1", -1, "1-2-3", "0x3", "1.5", "all", "0-7:2", "^8")),
        *((bad, "not a CPU set") for bad in (None, True, 1.5, {"cpus": 1}, [0, None], _containing_itself())),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_set_is_refused_with_the_cause(typed, message):
    with pytest.raises(EpycError, match=message):
        cpuset.parse(typed)


def test_the_largest_set_is_accepted():
    assert cpuset.parse([f"{low}-8191" for low in range(8192)]) == set(range(8192))


@pytest.mark.parametrize(
    ("cpus", "as_list", "as_mask"),
    [
        ([], "", "0"),
        ([0], "0", "1"),
        ([31], "31", "80000000"),
        ([32], "32", "1,00000000"),
        ([1, 0, 1, 64, 3], "0-1,3,64", "1,00000000,0000000b"),
    ],
)
def test_both_kernel_notations(cpus, as_list, as_mask):
    assert (cpuset.to_list(cpus), cpuset.to_mask(cpus)) == (as_list, as_mask)


@pytest.mark.parametrize("mask", ["1,0000000f", "00000001,0000000F\n", "0x10000000f", "1,f", "0,1,0000000f\n\0"])
def test_mask_spellings(mask):
    assert cpuset.from_mask(mask) == {0, 1, 2, 3, 32}


@pytest.mark.parametrize("mask", ["", "0-3", "f,", "1,123456789", "g", "1" + "0" * 2048], ids=lambda mask: mask[:12])
def test_a_bad_mask_is_refused(mask):
    with pytest.raises(EpycError, match="mask"):
        cpuset.from_mask(mask)


def test_notations_round_trip():
    rng = random.Random(1)
    for _ in range(100):
        cpus = set(rng.sample(range(700), rng.randrange(700)))
        assert cpuset.parse(cpuset.to_list(cpus)) == cpus == cpuset.from_mask(cpuset.to_mask(cpus))


def test_notations_agree_with_a_real_kernel(machine_tree):
    masks = list(machine_tree("other-xeon-irqs").glob("sys/devices/system/cpu/cpu*/topology/thread_siblings"))
    assert len(masks) == 104
    for mask in masks:
        assert (
            cpuset.to_list(cpuset.from_mask(mask.read_text()))
            == mask.with_name(f"{mask.name}_list").read_text().strip()
        )
