# SPDX-License-Identifier: GPL-3.0-or-later
"""A plan as marks on a layout. Each owner is named in words as well as coloured."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...module_utils.topology.model import Topology
from ..wording import some
from .geometry import CORE_HEIGHT, LINE_HEIGHT, Geometry
from .overlay import HOST, STYLES, WORKLOAD, Held, Overlay, owners

# Generous widths of a character, since the reader's font is not known.
_LABEL_CHARACTER, _CAPTION_CHARACTER = 6.6, 6.8
_TINTS = 4


class Text(NamedTuple):
    x: int
    y: int
    words: str
    heading: str = ""


@dataclass
class Picture:
    geometry: Geometry
    # By style: an SVG path round those cores, and their labels.
    areas: dict[str, str]
    labels: dict[str, list[Text]]
    captions: list[Text]


class Painter:
    """Draws the plans of one layout. Those that need the same room share a geometry, which a page holds once."""

    def __init__(self, facts: Topology) -> None:
        self._facts = facts
        self._geometries: dict[tuple[tuple[int, int], ...], Geometry] = {}

    def paint(self, overlay: Overlay) -> Picture:
        lines = {node: len(captions) for node, captions in overlay.captions.items()}
        # Equal room keeps the sockets' rows level.
        inside = [node["id"] for node in self._facts["nodes"] if node["socket"] is not None]
        lines |= dict.fromkeys(inside, max((lines.get(node, 0) for node in inside), default=0))
        if (key := tuple(sorted(lines.items()))) not in self._geometries:
            self._geometries[key] = Geometry(self._facts, lines)
        picture = Picture(self._geometries[key], defaultdict(str), defaultdict(list), [])
        _mark_cores(picture, overlay)
        for node, captions in overlay.captions.items():
            spot = picture.geometry.spots[node]
            for line, (heading, things) in enumerate(captions, 1):
                words = _listed(things, int(spot.width / _CAPTION_CHARACTER) - len(heading) - 2)
                picture.captions.append(Text(spot.x, spot.y + line * LINE_HEIGHT, words, heading))
        return picture


def _mark_cores(picture: Picture, overlay: Overlay) -> None:
    by_cpu = owners(overlay)
    # In the order of drawing, so that neighbours differ.
    tints: dict[int | Held, int] = {}
    for strip in picture.geometry.strips:
        x = strip.x
        for owner, cores in groupby(by_cpu.get(cpu, WORKLOAD) for cpu in strip.cpus):
            width = strip.step * len(list(cores))
            room = int((width - 2) / _LABEL_CHARACTER)
            if isinstance(owner, Held):
                style, words = "held", owner.name if len(owner.name) <= room else STYLES[owner.style]
            elif owner == HOST:
                style, words = "host", "host" if room >= 4 else "H"
            elif owner == WORKLOAD:
                style, words = "work", "workload" if room >= 8 else "W"
            else:
                name = overlay.guests[owner - 1].name
                style, words = "guest", name if len(name) <= room else f"#{owner}"
            if owner != WORKLOAD:
                tint = f"held {owner.style}" if isinstance(owner, Held) else style
                tint += f" tint{tints.setdefault(owner, len(tints) % _TINTS)}" if style == "guest" else ""
                picture.areas[tint] += f"M{x} {strip.y}h{width}v{CORE_HEIGHT}H{x}z"
            picture.labels[style].append(Text(x + width // 2, strip.y + CORE_HEIGHT - 6, words))
            x += width


def _listed(things: list[str], room: int) -> str:
    """As many as fit on a line."""
    for most in range(min(len(things), room), 0, -1):
        if len(words := some(things, most)) <= room:
            return words
    rest = f" and {len(things) - 1} more" if things[1:] else ""
    return f"{things[0][: max(room - len(rest) - 1, 1)]}…{rest}"
