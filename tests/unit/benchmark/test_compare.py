# SPDX-License-Identifier: GPL-3.0-or-later
"""Telling a difference from noise, and the table."""

import itertools
import random

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.noise import p_value
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.store import Store
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.table import compare, verdict

BASE = [98, 99, 100, 101, 102]


def series(samples, higher=True, setup="CPUs 0-3"):
    return {"unit": "GB/s", "higher_is_better": higher, "setup": setup, "samples": samples}


def measurement(label, **figures):
    return {"format": 1, "label": label, "time": "noon", "machine": "a host", "series": figures, "notes": []}


@pytest.mark.parametrize("seed", range(20))
def test_the_p_value_equals_a_count_of_every_ordering(seed):
    rng = random.Random(seed)
    size, total = rng.randint(1, 6), rng.randint(7, 11)
    one = rng.sample(range(total), size)
    centre = size * (total - 1) / 2
    distances = [abs(sum(ranks) - centre) for ranks in itertools.combinations(range(total), size)]
    expected = sum(distance >= abs(sum(one) - centre) for distance in distances) / len(distances)
    assert p_value(one, [rank for rank in range(total) if rank not in one]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "higher", "expected"),
    [
        (BASE, [110, 111, 112, 113, 114], True, "better"),
        (BASE, [110, 111, 112, 113, 114], False, "worse"),
        (BASE, [80, 81, 82, 83, 84], False, "better"),
        (BASE, [90, 95, 130, 140, 150], True, "within noise"),
        ([100] * 7, [100] * 7, True, "within noise"),
        ([100] * 7, [101] * 7, True, "within noise"),
        ([0] * 7, [5] * 7, True, "better"),
        (BASE[:4], [200, 201, 202, 203], True, "too few runs to tell"),
    ],
)
def test_verdicts(old, new, higher, expected):
    assert verdict(series(old, higher), series(new, higher)) == expected


def test_an_unchanged_host_is_seldom_called_changed():
    rng = random.Random(1)
    verdicts = [verdict(*(series([rng.lognormvariate(0, 1) for _ in range(7)]) for _ in "ab")) for _ in range(1000)]
    assert verdicts.count("within noise") >= 980


def test_the_table_has_medians_spread_and_what_is_not_alike():
    before = measurement("before", same=series(BASE), moved=series(BASE), gone=series([1]))
    after = measurement("after", same=series([118, 117, 120, 123, 500]), moved=series(BASE, setup="CPUs 2-3"))
    lines = [" ".join(line.split()) for line in compare(before, after)]
    assert lines[2:6] == [
        "test unit before after change verdict",
        "same GB/s 100.0 +-1.0% (5) 120.0 +-2.1% (5) +20.0% better",
        "moved GB/s 100.0 +-1.0% (5) 100.0 +-1.0% (5) +0.0% within noise *",
        "gone GB/s 1.000 (1) - not in both",
    ]
    assert "* before ran on CPUs 0-3; after on CPUs 2-3." in lines


@pytest.mark.parametrize("text", ["", "[]", '{"series": {"x": {}}}', '{"format": 1, "label": "old"'])
def test_a_missing_or_damaged_measurement_is_named(tmp_path, text):
    store = Store(tmp_path, "host")
    store.save(measurement("old", triad=series(BASE)))
    with pytest.raises(EpycError, match=r"no measurement new in .*; it has old"):
        store.load("new")
    store.path("old").write_text(text)
    with pytest.raises(EpycError, match="measure old again"):
        store.load("old")
