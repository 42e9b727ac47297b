# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts hosts together as a fleet: in order, by layout and by finding."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import host_file
from .findings.model import SEVERITIES, Finding
from .model import Fleet, Group, Row, Topic, rows_by
from .reader import Reader, unread
from .steps import NOT_READ, READ_HOST


def read_fleet(report_dir: Path, in_play: Iterable[str], inventory: Iterable[str], run: str | None) -> Fleet:
    """The play's hosts, and the rest of the inventory as last read: a run with `--limit` renews its part."""
    played, reader, rows = set(in_play), Reader(run), []
    for name in sorted(played.union(inventory)):
        row = reader.read(name, host_file.path_of(report_dir, name))
        if row and row.state != NOT_READ:
            rows.append(row)
        elif name in played:
            rows.append(unread(name, READ_HOST, "The task ccx.epyc.audit has not finished on this host."))
    return assemble(rows)


def assemble(rows: Iterable[Row]) -> Fleet:
    rows = sorted(rows, key=lambda row: _natural(row.name))
    by_variant = rows_by(rows, lambda row: filter(None, [row.variant]))
    for variant, own in sorted(by_variant.items(), key=lambda entry: -len(entry[1])):
        variant.rows = own
        variant.group.variants.append(variant)
    groups = sorted(dict.fromkeys(variant.group for variant in by_variant), key=lambda group: -len(group.rows))
    for index, group in enumerate(groups):
        group.label = _letters(index)
        for number, variant in enumerate(group.variants, 1):
            variant.label = f"{group.label}{number}"
    # Hosts that could not be read come first, and then each layout's.
    rank = {row: index for index, group in enumerate(groups) for row in group.rows}
    rows.sort(key=lambda row: rank.get(row, -1))
    for number, row in enumerate(rows):
        row.number = number
    _point_out_odd(groups)
    return Fleet(rows, groups, _topics(rows))


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name.lower()))]


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _point_out_odd(groups: list[Group]) -> None:
    """Where most hosts of one model, profile and system share a layout, any that is at most half as common is odd."""
    peers: dict[tuple[str, str, str], dict[Group, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        for row in group.rows:
            peers[group.shape.model, row.profile, row.system][group].append(row)
    for by_group in peers.values():
        usual, most = max(by_group.items(), key=lambda entry: len(entry[1]))
        if 2 * len(most) <= sum(map(len, by_group.values())):
            continue
        for group, rows in by_group.items():
            for row in rows if 2 * len(rows) <= len(most) else []:
                row.odd = f"{group.shape.difference_from(usual.shape)} on {len(most)} hosts of its model and profile"


def _topics(rows: list[Row]) -> list[Topic]:
    topics: dict[Finding, Topic] = {}
    for row in rows:
        for finding in row.findings:
            topic = topics.setdefault(finding._replace(evidence=""), Topic(finding))
            topic.by_evidence.setdefault(finding.evidence, []).append(row)
    return sorted(topics.values(), key=lambda topic: (SEVERITIES.index(topic.example.severity), -len(topic.rows)))
