# SPDX-License-Identifier: GPL-3.0-or-later
"""The results of `verify` as a textfile for node_exporter."""

from __future__ import annotations

import posixpath
import time
from collections import Counter

from .errors import EpycError
from .host import Host
from .outcome import DRIFT, NOT_APPLICABLE, OK, PENDING_REBOOT, OutcomeData


def write(host: Host, path: str, outcomes: list[OutcomeData], failed: bool) -> None:
    if not host.is_dir(posixpath.dirname(path)):
        raise EpycError(f"epyc_verify_textfile: {posixpath.dirname(path)} is not a directory on the host")
    host.replace(path, render(outcomes, time.time(), failed), 0o644)


def render(outcomes: list[OutcomeData], now: float, failed: bool = False) -> str:
    counts = Counter(outcome["status"] for outcome in outcomes)
    unwell = {
        f'{{role="{_escape(outcome["role"])}",item="{_escape(outcome["item"])}",status="{outcome["status"]}"}}': 1
        for outcome in outcomes
        if outcome["status"] in (DRIFT, PENDING_REBOOT)
    }
    totals = {f'{{status="{status}"}}': counts[status] for status in (OK, PENDING_REBOOT, DRIFT, NOT_APPLICABLE)}
    families = (
        ("items", "Planned items by their state at the last verify.", totals),
        ("item_state", "An item that has drifted or waits for a reboot.", unwell),
        ("failed", "Whether the last verify could not compare the host with its plan.", {"": int(failed)}),
        ("timestamp_seconds", "When verify last ran.", {"": int(now)}),
    )
    lines = []
    for name, meaning, samples in families:
        lines += [f"# HELP epyc_verify_{name} {meaning}", f"# TYPE epyc_verify_{name} gauge"]
        lines += [f"epyc_verify_{name}{labels} {value}" for labels, value in samples.items()]
    return "\n".join(lines) + "\n"


def _escape(label: str) -> str:
    return label.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
