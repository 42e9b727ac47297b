# SPDX-License-Identifier: GPL-3.0-or-later
"""The huge page pools in the record, and which of them wait for a reboot."""

from __future__ import annotations

from typing import Literal, TypedDict, cast

from .. import sizes
from ..boot import effects
from ..host import Host
from ..record.model import Item, Ledger, key_of
from ..record.store import Record


class PoolItem(Item):
    """Its name is the page size in kB."""

    kind: Literal["hugepages"]
    # The page count for each node id.
    nodes: dict[str, int]


class Shortage(TypedDict):
    """How things stood when a pool came up short."""

    boot_id: str
    planned: dict[str, int]
    counts: dict[str, int]
    enough_is_free: bool


class PoolLedger(Ledger, total=False):
    # The pages that were not ours, on each node with CPUs.
    before: dict[str, int]
    # The wanted counts, and the boot in which they were first wanted.
    asked: dict[str, int]
    asked_in: str
    stuck: Shortage
    # The last boot in which our pages on unplanned nodes were freed, and the nodes that had to keep some.
    cleared_in: str
    left: list[str]


def pending(host: Host, record: Record) -> dict[str, str]:
    """The pools that were asked for since this boot began and are still short."""
    found = {}
    for item in recorded_pools(record):
        size_kb, ledger = item["name"], cast(PoolLedger, record.ledgers.get(key_of(item), {}))
        if "stuck" in ledger and ledger["asked_in"] == host.boot_id():
            counts = {node: count for node, count in page_counts(host, size_kb).items() if node in item["nodes"]}
            if short := describe_shortfall(size_kb, item["nodes"], counts):
                found[pool_label(size_kb)] = short
    return found


def recorded_pools(record: Record) -> list[PoolItem]:
    subjects = record.wanted.get("memory", {}).values()
    return [cast(PoolItem, item) for subject in subjects for item in subject["items"] if item["kind"] == "hugepages"]


def page_counts(host: Host, size_kb: str) -> dict[str, int]:
    return {str(node): count for node, count in effects.pool_sizes(host, int(size_kb)).items()}


def pool_label(size_kb: str) -> str:
    return f"{sizes.show(int(size_kb))} pages"


def describe_shortfall(size_kb: str, planned: dict[str, int], counts: dict[str, int]) -> str:
    short = [f"{planned[node] - count} on node {node}" for node, count in counts.items() if count < planned[node]]
    return f"{pool_label(size_kb)} are short by {', '.join(short)}" if short else ""
