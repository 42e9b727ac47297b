# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules of placement, on real machines, on random ones, and against exhaustive search."""

import functools
import itertools
import random
import re
from collections import Counter

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.holdings import memo_of
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.model import HostCapacity, Requirement
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.placement import place
from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.layout import Layout
from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.reserved import reservation
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guest_details import planned_guests
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guests import guest_files, guests_data
from tests.support.guests import faults, guest, sees_the_truth
from tests.support.layouts import layout, random_layout
from tests.support.site import planner, through_json, with_state

GIB = 1 << 20
MACHINES = [
    *("naples-2x7451", "naples-2x7401", "rome-2x7742", "rome-2x7742-nps4", "rome-2x7402", "milan-7443p", "trento-7a53"),
    *("genoa-2x9354", "genoa-9354p", "turin-2x9555", "turin-2x9555-nps4-gpu", "turin-2x9845-l3numa", "epyc-4345p"),
    *("zen4-2x16-no-cpuinfo", "threadripper-2990wx", "vm-genoax-azure", "vm-milan-aws", "vm-flat-30-sockets"),
]


def planned(facts, specs, earlier=None):
    """A planner for the host on which `earlier`'s plan was applied."""
    memos = {
        f"guest:{one.name}": {"memo": through_json(memo_of(earlier.layout, one.placement)), "stale": False}
        for one in (planned_guests(earlier) if earlier else ())
    }
    made = planner(with_state(facts, applied={"guests": memos}), reserved="auto", hugepages="guests", guests=specs)
    if earlier:
        made.layout = earlier.layout
    return made


def fitting_guests(facts, rng):
    """Random guests, each added to a host that has the earlier ones. None of those may move."""
    specs, made, cpus = [], None, len(parse(facts["cpus"]))
    for number in range(10):
        vcpus = rng.randint(1, max(rng.choice([4, 16, cpus // 3, cpus * 2 // 3]), 1))
        spec = guest(f"g{number}", vcpus, rng.choice(["512M", "1G", "2G"]), exclusive_l3=rng.random() < 0.15)
        attempt = planned(facts, [spec, *specs], made)
        try:
            now = guests_data(attempt)["guests"]
        except EpycError as error:
            assert "does not fit" in str(error)
            continue
        assert now[1:] == (guests_data(made)["guests"] if made else [])
        specs, made = [spec, *specs], attempt
    return specs, made


def least_span(facts, workload, cores, exclusive):
    """The fewest nodes, and then CCXs, that hold so many cores."""
    sizes = Counter(core["ccx"] for core in facts["cores"] if parse(core["cpus"]) <= workload)
    by_node = {}
    for ccx in facts["ccxs"]:
        if not exclusive or parse(ccx["cpus"]) <= workload:
            by_node.setdefault(ccx["node"], []).append(sizes[ccx["id"]])
    kinds = Counter(tuple(sorted(counts)) for counts in by_node.values())
    spans = []
    for taken in itertools.product(*(range(count + 1) for count in kinds.values())):
        counts = sorted((size for kind, n in zip(kinds, taken, strict=True) for size in kind * n), reverse=True)
        enough = [n for n, total in enumerate(itertools.accumulate(counts), 1) if total >= cores]
        spans += [(sum(taken), n) for n in enough[:1]]
    return min(spans)


def hold_the_rules(facts, seed):
    specs, made = fitting_guests(facts, random.Random(seed))
    assert specs
    workload, guests, written = reservation(made).workload, guests_data(made)["guests"], guest_files(made)
    core_of = {cpu: core for core in facts["cores"] for cpu in parse(core["cpus"])}
    owners, sharers, memory = Counter(), Counter(), Counter()
    for one in guests:
        cores = {core_of[cpu]["cpus"] for cpu in one["pins"]}
        ccxs = {core_of[cpu]["ccx"] for cpu in one["pins"]}
        nodes = {facts["ccxs"][ccx]["node"] for ccx in ccxs}
        assert len(set(one["pins"])) == one["vcpus"]
        assert len(cores) == -(-one["vcpus"] // facts["threads_per_core"])
        assert parse(one["emulator_cpus"]) <= parse(list(cores)) == parse(one["cpus"]) <= workload
        assert (len(nodes), len(ccxs)) == least_span(facts, workload, len(cores), one["exclusive_l3"])
        xml = written[f"guests/{one['name']}.xml"]
        assert faults(xml, facts) == []
        assert sees_the_truth(xml, facts) == (not one["warnings"])
        owners.update(cores)
        sharers.update(ccxs)
        for cell in one["cells"]:
            memory[cell["memory_node"]] += cell["memory_mb"]
    assert set(owners.values()) == {1}
    assert all(sharers[ccx] == 1 for one in guests if one["exclusive_l3"] for ccx in one["ccxs"])
    assert all(memory[node["id"]] <= node["memory_mb"] for node in facts["nodes"] if node["memory_mb"] is not None)
    rest = planned(facts, specs[1::2], made)
    assert guests_data(rest)["guests"] == guests[1::2]


@pytest.mark.parametrize("name", MACHINES)
def test_the_rules_hold_on_real_machines(machine_facts, name):
    hold_the_rules(machine_facts(name), name)


@pytest.mark.parametrize("seed", range(12))
def test_the_rules_hold_on_random_machines(seed):
    hold_the_rules(random_layout(seed), seed)


@pytest.mark.parametrize("seed", range(4, 12))
def test_the_largest_guest_that_a_refusal_names_does_fit(seed):
    facts = random_layout(seed)
    specs, earlier = fitting_guests(facts, random.Random(seed))
    with pytest.raises(EpycError, match=r"huge .* does not fit") as refusal:
        guests_data(planned(facts, [*specs, guest("huge", 4096, "1G")], earlier))
    largest = re.search(r"would fit has (\d+) vCPUs? and (\w+)\.", str(refusal.value))
    vcpus, memory = (int(largest[1]), largest[2]) if largest else (0, "1G")
    if vcpus:
        assert guests_data(planned(facts, [*specs, guest("last", vcpus, memory)], earlier))["guests"][-1]["pins"]
    with pytest.raises(EpycError, match="does not fit"):
        guests_data(planned(facts, [*specs, guest("last", vcpus + 1, "512M")], earlier))


def compositions(total, limits, least):
    return [parts for parts in itertools.product(*(range(least, limit + 1) for limit in limits)) if sum(parts) == total]


def ways(requirement, ccxs, room):
    """Every (cores by CCX, pages by node) on the empty host that touches the fewest nodes, then CCXs."""
    found = {}
    usable = [free if free == size or not requirement.exclusive_l3 else 0 for _, size, free in ccxs]
    offering = sorted({node for node, _, free in ccxs if free})
    for counts in compositions(requirement.vcpus, usable, 0):
        touched = {node for (node, _, _), count in zip(ccxs, counts, strict=True) if count}
        takes = tuple(
            size if n and requirement.exclusive_l3 else n for (_, size, _), n in zip(ccxs, counts, strict=True)
        )
        for width in range(1, len(offering) + 1):
            for nodes in itertools.combinations(offering, width):
                if (
                    touched <= set(nodes)
                    and len(touched) == min(requirement.vcpus, width)
                    and requirement.near in {None, *touched}
                ):
                    for pages in compositions(requirement.memory_kb // GIB, [room[node] for node in nodes], 1):
                        memory = tuple(dict(zip(nodes, pages, strict=True)).get(node, 0) for node in range(len(room)))
                        found.setdefault((width, sum(map(bool, counts))), []).append(takes + memory)
    return found[min(found)] if found else []


def can_fit(requirements, ccxs, room):
    options = [ways(requirement, ccxs, room) for requirement in requirements]

    @functools.cache
    def fits(index, left):
        after = (tuple(a - b for a, b in zip(left, way, strict=True)) for way in options[index])
        return any(min(rest) >= 0 and (index + 1 == len(options) or fits(index + 1, rest)) for rest in after)

    return fits(0, (*(free for _, _, free in ccxs), *room))


def small_case(rng):
    nodes, per_node = rng.choice([(1, 3), (1, 4), (2, 1), (2, 2), (2, 2), (4, 1)])
    machine = Layout(layout(ccxs=nodes * per_node, nps=nodes, cores_per_ccx=rng.randint(2, 4), smt=False))
    workload = machine.cpus - set(range(rng.randint(0, 1)))
    room = [rng.randint(2, 12 // nodes + 2) for _ in range(nodes)]
    requirements, cores, pages = [], len(workload) - rng.randint(0, 1), sum(room)
    while cores > 0 and pages > 0:
        vcpus, size = min(rng.choice([1, 2, 2, 3, 3, 4, 5, 6]), cores), min(rng.choice([1, 1, 2, 3, 4]), pages)
        near = rng.randrange(nodes) if rng.random() < 0.15 else None
        requirements.append(Requirement(f"g{len(requirements)}", vcpus, size * GIB, GIB, GIB, near, rng.random() < 0.1))
        cores, pages = cores - vcpus, pages - size
    return machine, workload, room, requirements


def test_the_placer_fits_whatever_exhaustive_search_fits():
    verdicts = Counter()
    for seed in range(600):
        machine, workload, room, requirements = small_case(random.Random(seed))
        expected = can_fit(
            requirements, [(ccx.node, len(ccx.cpus), len(ccx.cpus & workload)) for ccx in machine.ccxs], room
        )
        verdicts[expected] += 1
        try:
            placements = place(
                HostCapacity(machine, workload, {(GIB, n): kb * GIB for n, kb in enumerate(room)}), requirements
            )
        except EpycError:
            assert not expected, seed
            continue
        assert expected, seed
        pins = [cpu for placement in placements for cpu in placement.pins]
        assert len(set(pins) & workload) == sum(requirement.vcpus for requirement in requirements), seed
        for node, pages in enumerate(room):
            assert sum(c.memory_kb for one in placements for c in one.cells if c.node == node) <= pages * GIB, seed
        assert [sum(c.memory_kb for c in one.cells) for one in placements] == [one.memory_kb for one in requirements], (
            seed
        )
    assert min(verdicts[True], verdicts[False]) > 100
