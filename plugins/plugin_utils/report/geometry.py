# SPDX-License-Identifier: GPL-3.0-or-later
"""Where sockets, nodes, CCXs and cores lie in a picture. Boxes wrap instead of shrinking, so text keeps its size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ...module_utils.cpuset import parse
from ...module_utils.topology.model import Ccx, Node, Topology
from ..wording import memory
from .overlay import NO_NODE

T = TypeVar("T")

# The printable width of a landscape A4 or Letter page, with a little scaling.
_WIDTH, _LEAST_WIDTH = 1120, 560
_GAP, _PAD, _TITLE, _CCX_TITLE = 6, 6, 22, 15
_LEAST_CORE, _EASY_CORE, _LEAST_CCX, _LEAST_NODE = 27, 48, 56, 220
_CORES_IN_A_ROW = 8
CORE_HEIGHT, LINE_HEIGHT = 34, 15


class Box(NamedTuple):
    kind: str
    x: int
    y: int
    width: int
    height: int
    title: str
    aside: str = ""


class Strip(NamedTuple):
    """A row of one CCX's cores, each by its lowest CPU."""

    x: int
    y: int
    step: int
    cpus: list[int]


class Spot(NamedTuple):
    """Where a node's captions begin."""

    x: int
    y: int
    width: int


class Geometry:
    """`lines` is how many lines of captions each node needs room for."""

    def __init__(self, facts: Topology, lines: Mapping[int, int]) -> None:
        self.boxes: list[Box] = []
        self.strips: list[Strip] = []
        self.spots: dict[int, Spot] = {}
        self._lines, self._nodes = lines, {node["id"]: node for node in facts["nodes"]}
        self._cpus: dict[int, list[int]] = defaultdict(list)
        for core in facts["cores"]:
            self._cpus[core["ccx"]].append(min(parse(core["cpus"])))
        self._sockets: dict[int, dict[int | None, list[Ccx]]] = defaultdict(lambda: defaultdict(list))
        for ccx in sorted(facts["ccxs"], key=lambda ccx: (ccx["socket"], ccx["node"] is None, ccx["node"])):
            self._sockets[ccx["socket"]][ccx["node"]].append(ccx)

        most = max(map(len, self._cpus.values()))
        self._columns = _balanced(most, _CORES_IN_A_ROW)
        self._least_ccx = max(self._columns * _LEAST_CORE, _LEAST_CCX)
        self._least_node = max(self._least_ccx + 2 * _PAD, _LEAST_NODE)
        # A node that spans sockets, or has no CPU, is drawn beneath them.
        outside = [node["id"] for node in facts["nodes"] if node["socket"] is None] + [NO_NODE] * (NO_NODE in lines)
        spanned = all(node["socket"] is None for node in facts["nodes"])
        least_socket = (max(self._least_ccx, 90) if spanned else self._least_node) + 2 * _PAD
        easy = len(facts["cores"]) * _EASY_CORE + len(facts["nodes"]) * 4 * _PAD
        self.width = min(max(easy, _LEAST_WIDTH), _WIDTH)
        self.height = self._grid(list(self._sockets), 0, 0, self.width, least_socket, self._socket)
        if outside:
            self.height += _GAP + self._grid(outside, 0, self.height + _GAP, self.width, _LEAST_NODE, self._bare_node)

    def _grid(
        self, things: Sequence[T], x: int, y: int, width: int, least: int, place: Callable[[T, int, int, int], int]
    ) -> int:
        """Gives its height. `place` adds a thing's box first, and gives that box's height."""
        columns = _balanced(len(things), max((width + _GAP) // (least + _GAP), 1))
        step, top = (width + _GAP) // columns, y
        for start in range(0, len(things), columns):
            placed = {}
            for column, thing in enumerate(things[start : start + columns]):
                index = len(self.boxes)
                placed[index] = place(thing, x + column * step, top, step - _GAP)
            height = max(placed.values())
            for index in placed:
                self.boxes[index] = self.boxes[index]._replace(height=height)
            top += height + _GAP
        return top - _GAP - y

    def _socket(self, socket: int, x: int, y: int, width: int) -> int:
        self.boxes.append(Box("socket", x, y, width, 0, f"Socket {socket}"))
        nodes = list(self._sockets[socket].items())
        inside = (x + _PAD, y + _TITLE, width - 2 * _PAD)
        if all(node is not None and self._nodes[node]["socket"] is None for node, _ in nodes):
            ccxs = [ccx for _, members in nodes for ccx in members]
            return _TITLE + self._grid(ccxs, *inside, self._least_ccx, self._ccx) + _PAD
        return _TITLE + self._grid(nodes, *inside, self._least_node, self._node) + _PAD

    def _node(self, entry: tuple[int | None, list[Ccx]], x: int, y: int, width: int) -> int:
        node, ccxs = entry
        words = ("Node offline", "") if node is None else (f"Node {node}", _memory(self._nodes[node]))
        self.boxes.append(Box("node", x, y, width, 0, *words))
        height = _TITLE + self._grid(ccxs, x + _PAD, y + _TITLE, width - 2 * _PAD, self._least_ccx, self._ccx)
        return height + (_PAD if node is None else self._captions(node, x, y + height, width))

    def _bare_node(self, node: int, x: int, y: int, width: int) -> int:
        if node == NO_NODE:
            self.boxes.append(Box("node", x, y, width, 0, "Node unknown"))
        else:
            title = f"Node {node}, {'across sockets' if self._nodes[node]['cpus'] else 'no CPUs'}"
            self.boxes.append(Box("node", x, y, width, 0, title, _memory(self._nodes[node])))
        return _TITLE - _PAD + self._captions(node, x, y + _TITLE - _PAD, width)

    def _captions(self, node: int, x: int, y: int, width: int) -> int:
        self.spots[node] = Spot(x + _PAD, y, width - 2 * _PAD)
        return self._lines.get(node, 0) * LINE_HEIGHT + _PAD

    def _ccx(self, ccx: Ccx, x: int, y: int, width: int) -> int:
        cpus, step = self._cpus[ccx["id"]], width // self._columns
        l3 = f"L3 {ccx['l3_kb'] >> 10} MiB" if ccx["l3_kb"] and ccx["l3_kb"] >= 1024 and width >= 110 else ""
        self.boxes.append(Box("ccx", x, y, step * self._columns, 0, f"CCX {ccx['id']}", l3))
        rows = [cpus[start : start + self._columns] for start in range(0, len(cpus), self._columns)]
        self.strips += [Strip(x, y + _CCX_TITLE + index * CORE_HEIGHT, step, row) for index, row in enumerate(rows)]
        return _CCX_TITLE + len(rows) * CORE_HEIGHT


def _balanced(things: int, most: int) -> int:
    """Columns for the fewest rows; a few more rows are taken where they are all full."""
    even = next(columns for columns in range(min(things, most), 0, -1) if things % columns == 0)
    rows = -(-things // most)
    return even if even > 1 and things // even <= rows + 1 else -(-things // rows)


def _memory(node: Node) -> str:
    return "" if node["memory_mb"] is None else memory(node["memory_mb"]) if node["memory_mb"] else "no memory"
