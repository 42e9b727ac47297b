# SPDX-License-Identifier: GPL-3.0-or-later
"""Measurements on the controller, as `HOST/benchmark/LABEL.json` under `epyc_report_dir`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypedDict, cast

from ...module_utils.errors import EpycError
from .. import host_file
from ..stored import Damaged, Each, check, is_count


class Series(TypedDict):
    unit: str
    higher_is_better: bool
    setup: str
    samples: list[float]


class Measurement(TypedDict):
    format: int
    label: str
    time: str
    machine: str
    # By figure.
    series: dict[str, Series]
    notes: list[str]


def _are_samples(value: object) -> bool:
    def is_number(one: object) -> bool:
        return isinstance(one, float) or (isinstance(one, int) and is_count(abs(one)))

    return isinstance(value, list) and bool(value) and all(map(is_number, value))


_SERIES = {"unit": str, "higher_is_better": bool, "setup": str, "samples": _are_samples}
_MEASUREMENT = {"time": str, "machine": str, "series": Each(_SERIES), "notes": [str]}


class Store:
    def __init__(self, report_dir: Path, host: str) -> None:
        self.folder = report_dir / host_file.stem(host) / "benchmark"

    def path(self, label: str) -> Path:
        return self.folder / f"{label}.json"

    def save(self, measurement: Measurement) -> None:
        host_file.write_text(self.path(measurement["label"]), json.dumps(measurement, indent=1) + "\n")

    def labels(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json"))

    def load(self, label: str) -> Measurement:
        if not self.path(label).exists():
            known = ", ".join(self.labels()) or "none"
            raise EpycError(f"there is no measurement {label} in {self.folder}; it has {known}")
        data = host_file.read(self.path(label))
        try:
            check(data, _MEASUREMENT)
        except Damaged as error:
            raise EpycError(f"{self.path(label)} is not a whole measurement: {error}; measure {label} again") from None
        return cast(Measurement, {**data, "label": label})
