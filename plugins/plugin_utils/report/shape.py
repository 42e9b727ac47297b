# SPDX-License-Identifier: GPL-3.0-or-later
"""What makes two hosts' layouts the same, and how they differ."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.topology.model import Topology
from ..wording import count, memory

_PUFFERY = re.compile(r"^AMD |\((?:R|TM)\)| \d+-Core Processor.*| Processor$")
# Equal hosts differ by what the kernel and the firmware keep of a node. A missing DIMM makes a larger difference.
_SLACK_SHARE, _SLACK_MB = 0.04, 1024


class Shape:
    def __init__(self, facts: Topology) -> None:
        self.facts = facts
        self.model = _PUFFERY.sub("", facts["cpu"]["model_name"] or "").strip() or "Unknown CPU"
        self.smt = "on" if facts["threads_per_core"] > 1 else "off"
        self.memory_mb = sum(node["memory_mb"] or 0 for node in facts["nodes"])
        nodes = [(node["id"], node["cpus"]) for node in facts["nodes"]]
        ccxs = [(ccx["cpus"], ccx["socket"]) for ccx in facts["ccxs"]]
        modes = [facts["nps"], facts["l3_as_numa"], facts["threads_per_core"], facts["virtual"]]
        self.key = json.dumps([self.model, modes, nodes, ccxs, len(facts["cores"]), facts["cores"][0]])

    def has_memory_of(self, other: Shape) -> bool:
        pairs = zip(self.facts["nodes"], other.facts["nodes"], strict=True)
        return all(_is_close(ours["memory_mb"] or 0, theirs["memory_mb"] or 0) for ours, theirs in pairs)

    def counts(self, *names: str) -> list[str]:
        lists: Mapping[str, Any] = self.facts
        return [count(len(lists[f"{name}s"]), name) for name in names]

    @property
    def brief(self) -> str:
        return ", ".join(self.counts("socket", "node", "core") + ([memory(self.memory_mb)] if self.memory_mb else []))

    def difference_from(self, usual: Shape) -> str:
        """Such as `NPS1, against NPS4`."""
        pairs = [pair for pair in zip(self._traits(), usual._traits(), strict=True) if all(pair) and pair[0] != pair[1]]
        if not _is_close(self.memory_mb, usual.memory_mb):
            pairs.append((memory(self.memory_mb), memory(usual.memory_mb)))
        if not pairs and self.counts("node") != usual.counts("node"):
            pairs.append((self.counts("node")[0], usual.counts("node")[0]))
        if not pairs:
            return f"{'memory per node' if self.key == usual.key else 'CPU numbering'} differs from that"
        return ", against ".join(" and ".join(side) for side in zip(*pairs, strict=True))

    def _traits(self) -> list[str]:
        nps = "" if self.facts["nps"] is None else f"NPS{self.facts['nps']}"
        l3 = f"L3 as NUMA {'on' if self.facts['l3_as_numa'] else 'off'}"
        return [nps, l3, f"SMT {self.smt}", *self.counts("socket", "core")]


def _is_close(one_mb: int, other_mb: int) -> bool:
    return abs(one_mb - other_mb) <= max(_SLACK_MB, _SLACK_SHARE * one_mb)
