# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests, services, device cores and other people's domains come and go on real machines, over several runs.

Who has what is read from the files that libvirt, systemd and DPDK would read, and not from the plan's map.
"""

import random
import re
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse, to_list
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.domains import define, run_service, start, stop
from tests.support.guests import KB, domain_xml, pins_xml
from tests.support.site import Site

MACHINES = [
    *("rome-2x7402", "rome-2x7742", "rome-2x7742-nps4", "milan-7443p", "trento-7a53"),
    *("genoa-2x9354", "genoa-9354p", "turin-2x9555", "turin-2x9555-nps4-gpu", "turin-2x9845-l3numa"),
]
RUNS = 7
GIB = 1 << 20
NIC = "0000:ee:00.0"
POOL = "/sys/devices/system/node/node{}/hugepages/hugepages-{}kB/{}_hugepages"


def holds(xml):
    """A domain's pinned CPUs, and its huge pages by size and node."""
    root = ElementTree.fromstring(xml)
    pages = Counter()
    if (page := root.find(".//hugepages/page")) is not None:
        size = int(page.get("size")) * KB[page.get("unit")]
        cells = [int(cell.get("memory")) for cell in root.iter("cell")]
        nodes = [int(one.get("nodeset")) for one in root.iter("memnode")]
        if not cells:
            memory = root.find(".//memory[@unit]")
            cells, nodes = (
                [int(memory.text) * KB[memory.get("unit")]],
                [int(root.find(".//numatune/memory").get("nodeset"))],
            )
        for node, kb in zip(nodes, cells, strict=True):
            pages[size, node] += kb // size
    return parse([pin.get("cpuset") for pin in root.iter("vcpupin")]), pages


class World:
    def __init__(self, root, facts, seed):
        self.host, self.rng = Site(root), random.Random(seed)
        self.core_of = {cpu: parse(core["cpus"]) for core in facts["cores"] for cpu in parse(core["cpus"])}
        self.nodes = {node["id"]: parse(node["cpus"]) for node in facts["nodes"] if node["cpus"] and node["memory_mb"]}
        self.rule = self.rng.choice(["auto", "minimal"])
        self.guests, self.services, self.nic_cores, self.foreign, self.number = {}, {}, 0, set(), 0
        self.running_services = {}
        for folder in ("etc/libvirt/qemu", "run/libvirt/qemu"):
            (root / folder).mkdir(parents=True, exist_ok=True)
        # Not every capture has cgroups, a NIC, or pools.
        self.host.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory\n")
        nic = {"class": "0x020000", "vendor": "0x15b3", "device": "0x101b", "numa_node": self.node()}
        for name, value in nic.items():
            self.host.write(f"/sys/bus/pci/devices/{NIC}/{name}", f"{value}\n")
        for node in self.nodes:
            for path in (POOL.format(node, size, count) for size in (2048, GIB) for count in ("nr", "free")):
                self.host.write(path, "0\n")

    def node(self):
        return self.rng.choice(sorted(self.nodes))

    def whole(self, cpus):
        return frozenset().union(*map(self.core_of.get, cpus))

    def settings(self):
        dpdk = {"workloads": ["dpdk"], "device_cores": {"devices": [NIC], "cores": self.nic_cores}}
        return {
            "reserved": self.rule,
            "hugepages": "guests",
            "guests": [{"name": name, **more} for name, more in self.guests.items()],
            "services": [{"name": name, **more} for name, more in self.services.items()],
            **(dpdk if self.nic_cores else {}),
        }

    def domains(self, folder):
        return {file.stem: holds(file.read_text()) for file in (self.host.root / folder).glob("libvirt/qemu/*.xml")}

    def places(self):
        """The whole cores that each holder gets at its next start."""
        found = {name: cpus for name, (cpus, _) in self.domains("etc").items()}
        for file in self.host.root.glob("etc/systemd/system/*.service.d/70-epyc-binding.conf"):
            found[file.parent.name.split(".")[0]] = parse(re.search("CPUAffinity=(.+)", file.read_text())[1])
        if (file := self.host.root / "etc/epyc/dpdk.env").exists():
            found["nic"] = parse(re.findall(r"(?: -l |@)([0-9][0-9,-]*?)(?=,\d+@|[ '\"]|$)", file.read_text(), re.M))
        if (file := self.host.root / "etc/systemd/system/workload.slice.d/60-epyc.conf").exists():
            found["host"] = self.core_of.keys() - parse(re.search("AllowedCPUs=(.+)", file.read_text())[1])
        return {name: self.whole(cpus) for name, cpus in found.items() if cpus}

    def running(self):
        return {name: self.whole(cpus) for name, (cpus, _) in self.domains("run").items()} | self.running_services

    def change(self):
        """Gives the name of the holder whose own setting has changed, if any."""
        self.number += 1
        changes = [self.add_guest] * 3 + [self.move_guest] * 2
        return self.rng.choice([*changes, self.drop_guest, self.bind, self.size_nic, self.add_foreign])()

    def add_guest(self):
        name = f"guest{self.number}"
        define(self.host, name, domain_xml(name, self.rng.choice([1, 2, 4, 6, 8, 16]), self.rng.randint(1, 3)))
        self.guests[name] = {"near": self.node()} if self.rng.random() < 0.4 else {}
        return name

    def move_guest(self):
        name = self.rng.choice(sorted(self.guests) or [None]) or self.add_guest()
        self.guests[name] = self.rng.choice([{"near": self.node()}, {"vcpus": self.rng.choice([2, 4, 8])}])
        return name

    def drop_guest(self):
        name = self.rng.choice(sorted(self.guests) or [None])
        self.guests.pop(name, None)
        return name

    def bind(self):
        name = self.rng.choice(["service1", "service2"])
        self.services[name] = {"nodes": self.node()}
        return name

    def size_nic(self):
        self.nic_cores = self.rng.randint(1, 3)
        return "nic"

    def add_foreign(self):
        taken = frozenset().union(self.core_of[0], *self.places().values(), *self.running().values())
        node, name = self.node(), f"foreign{self.number}"
        if free := sorted(self.nodes[node] - taken):
            memory = (
                f"<numatune><memory nodeset='{node}'/></numatune>"
                "<memoryBacking><hugepages><page size='1' unit='GiB'/></hugepages></memoryBacking>"
            )
            pins = self.rng.sample(free[:6], min(len(free), 2))
            define(self.host, name, domain_xml(name, len(pins), inside=pins_xml(*pins) + memory))
            self.foreign.add(name)
        return name

    def start_and_stop(self):
        places = self.places()
        for name in sorted({*self.guests, *self.domains("run")} - self.foreign):
            if name in self.guests and self.rng.random() < 0.5:
                start(self.host, name)
            elif name in self.domains("run") and self.rng.random() < 0.2:
                stop(self.host, name)
        for name in (name for name in self.services if self.rng.random() < 0.4):
            run_service(self.host, f"{name}.service", to_list(places[name]))
            self.running_services[name] = places[name]


def assert_nothing_is_held_twice(world, before, notes):
    places, running = world.places(), world.running()
    assert places.keys() >= {"host", *world.guests, *world.services, *["nic"] * bool(world.nic_cores)}
    for one, other in combinations(places, 2):
        if not (one.startswith("service") and other.startswith("service")):
            assert not places[one] & places[other], (one, other)
    for name, cpus in places.items():
        for other in running.keys() - {name}:
            both_services = name.startswith("service") and other.startswith("service")
            if (cpus - before.get(name, frozenset())) & running[other] and not both_services:
                # Only running guests change places, and the plan says so.
                assert name in running, (name, other)
                assert any(note.startswith(f"Until it is restarted, {other} runs on") for note in notes), (name, other)
    defined, live, needed = world.domains("etc"), world.domains("run"), Counter()
    for name, (_, pages) in defined.items():
        needed += pages | live.get(name, (None, Counter()))[1]
    for node in (node for node, cpus in world.nodes.items() if cpus & places.get("nic", frozenset())):
        needed[2048, node] += 512
    return needed


def assert_only_asked_moves(world, before, asked, moves):
    """A service gives up cores that a guest or the NIC cannot do without, and the plan says so."""
    places, said = world.places(), " ".join(move["what"] for move in moves)
    for name in before.keys() & places.keys() - asked:
        if lost := before[name] - places[name]:
            assert name.startswith("service"), name
            assert lost <= frozenset().union(*(places.get(other, ()) for other in asked))
            assert f"{name}.service" in said
        assert places[name] <= before[name], name


def live_through(world):
    host, applied = world.host, 0
    for _ in range(RUNS):
        earlier = dict(world.guests), dict(world.services), world.nic_cores
        before = world.places()
        asked = {world.change() for _ in range(3)}
        try:
            plan = host.plan(**world.settings())
        except EpycError as refusal:
            assert re.search("does not fit|no core is left|are held|has no room|no workload CPUs in", str(refusal))
            world.guests, world.services, world.nic_cores = earlier
            continue
        host.site(**world.settings())
        applied += 1
        pools = {(pool["size_kb"], int(node)): n for pool in plan["hugepages"] for node, n in pool["nodes"].items()}
        for (size, node), pages in assert_nothing_is_held_twice(world, before, plan["notes"]).items():
            # A pool of a size that only other people's domains use is not ours to make.
            assert pools.get((size, node), 0) >= pages or all(size != own for own, _ in pools), (size, node)
        assert_only_asked_moves(world, before, asked, plan["moves"])
        world.start_and_stop()
    assert applied >= 2
    return world.settings()


@pytest.mark.parametrize("name", MACHINES)
def test_nothing_is_held_twice_and_nothing_moves_unasked(machine, machine_facts, name):
    world = World(machine(name), machine_facts(name), name)
    settings = live_through(world)
    places = world.places()
    world.host.site(**settings)
    assert world.places() == places
