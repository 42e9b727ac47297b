# SPDX-License-Identifier: GPL-3.0-or-later
"""The picture, read back from its SVG."""

import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.page import render_picture
from tests.support.domains import domain, host_with
from tests.support.guests import guest, rome
from tests.support.layouts import layout, random_layout
from tests.support.site import plan

SVG = "{http://www.w3.org/2000/svg}"


class Drawn:
    def __init__(self, topology, **values):
        self.root = ElementTree.fromstring(render_picture(topology, plan(topology, **values)))

    def texts(self, group):
        found = self.root.iterfind(f"{SVG}g[@class='{group}']/{SVG}text")
        return [(int(text.get("x")), int(text.get("y")), "".join(text.itertext())) for text in found]

    def around(self, x, y):
        """The titles of the boxes that hold a point, the outermost first."""
        children, titles = list(self.root), []
        for box, title in pairwise(children):
            if box.get("class") in ("socket", "node", "ccx"):
                left, top, width, height = (int(box.get(name)) for name in ("x", "y", "width", "height"))
                titles += [title.text] * (left < x < left + width and top < y < top + height)
        return titles

    def owner(self, x, y):
        """The label of the outlined area that holds a point."""
        outlines = "".join(path.get("d") for path in self.root.iterfind(f"{SVG}path") if path.get("class") != "rules")
        labels = self.texts("host-label") + self.texts("guest-label") + self.texts("held-label")
        for left, top, width, height in (map(int, one) for one in re.findall(r"M(\d+) (\d+)h(\d+)v(\d+)", outlines)):
            if left < x < left + width and top < y < top + height:
                return next(
                    words for at, level, words in labels if left < at < left + width and 0 < level - top < height
                )
        return None


def check_every_core_lies_in_its_boxes(topology):
    drawn = Drawn(topology)
    spanning = {node["id"] for node in topology["nodes"] if node["socket"] is None}
    expected = {}
    for core in topology["cores"]:
        ccx = topology["ccxs"][core["ccx"]]
        node = [] if ccx["node"] in spanning else [f"Node {ccx['node']}"]
        expected[min(parse(core["cpus"]))] = [f"Socket {ccx['socket']}", *node, f"CCX {ccx['id']}"]
    cores = drawn.texts("cpus")
    assert {int(cpu): drawn.around(x, y) for x, y, cpu in cores} == expected
    assert len({(x, y) for x, y, _ in cores}) == len(expected)


@pytest.mark.parametrize("seed", range(25))
def test_every_core_lies_in_its_ccx_node_and_socket(seed):
    check_every_core_lies_in_its_boxes(random_layout(seed))


def test_real_machines(machine_facts):
    for name in ("turin-2x9845-l3numa", "vm-flat-30-sockets", "other-power9-cpuless-nodes", "threadripper-2990wx"):
        check_every_core_lies_in_its_boxes(machine_facts(name))


def test_cores_devices_and_pages_are_marked_in_words():
    cards = [{"kind": "nic", "node": 1}, {"kind": "nvme", "node": -1}]
    drawn = Drawn(rome(devices=cards), profile="virtualization", guests=[{"name": "db", "vcpus": 112, "memory": "50G"}])
    owners = {int(cpu): drawn.owner(x, y) for x, y, cpu in drawn.texts("cpus")}
    assert {cpu for cpu, owner in owners.items() if owner == "host"} == parse("0-3,64-67")
    assert {cpu for cpu, owner in owners.items() if owner == "db"} == parse("4-59")
    assert {words: drawn.around(x, y)[-1] for x, y, words in drawn.texts("captions")} == {
        "Huge pages 50 × 1G planned, 0 now": "Node 0",
        "NIC eth0": "Node 1",
        "NVMe nvme0": "Node unknown",
    }


def test_a_guest_whose_name_does_not_fit_has_its_number():
    guests = [{"name": "a-rather-long-name", "vcpus": 2, "memory": "1G", "count": 2}]
    drawn = Drawn(layout(ccxs=8, cores_per_ccx=8), profile="virtualization", guests=guests)
    assert sorted(words for *_, words in drawn.texts("guest-label")) == ["#1", "#2"]


def test_every_holder_on_the_map_is_drawn_on_its_cores():
    running = [domain("db", 8, cpus="8-11,136-139")]
    facts = host_with(rome(devices=[{"kind": "nic", "node": 0}]), [domain("old", 8, cpus="12-15,140-143")], running)
    settings = {"guests": [guest(near=1)], "workloads": "dpdk", "services": [{"name": "redis", "ccxs": 5}]}
    drawn = Drawn(facts, profile="virtualization", **settings)
    owners = {int(cpu): drawn.owner(x, y) for x, y, cpu in drawn.texts("cpus")}
    assert [owners[cpu] for cpu in (0, 4, 8, 12, 16, 20, 68)] == ["host", "eth0", "db", "old", None, "redis", "db"]
    assert {"held device", "held leaving", "held found", "held service"} <= {one.get("class") for one in drawn.root}
