# SPDX-License-Identifier: GPL-3.0-or-later
"""Huge page pools as guests need them."""

from __future__ import annotations

from collections import Counter

from ...module_utils import sizes
from ...module_utils.errors import EpycError
from ..planning.capacity import FOR_GUESTS, Pool, recorded_pools
from ..planning.listed import listed_names
from ..planning.planner import Planner, decision
from ..wording import some
from .domain_usage import other_domains, usage_of
from .inputs import held_memory, place_guests
from .model import GENERAL, HOST, Account, Placement


@decision
def sizing_placements(planner: Planner) -> list[Placement]:
    """Under `epyc_hugepages: guests`, placing comes first and the pools follow."""
    return place_guests(planner, None)


def pools_for_guests(planner: Planner) -> list[Pool]:
    """Other domains' pages count too, and pages in use stay, but only in pools of the sizes that are ours."""
    needed: Counter[Account] = Counter()
    for placement in sizing_placements(planner):
        for cell in placement.cells if placement.requirement.page_kb else ():
            needed[placement.requirement.page_kb or GENERAL, cell.memory_node] += cell.memory_kb
    ours = {size for size, _ in needed} | {pool.size_kb for pool in recorded_pools(planner)}
    needed += held_memory(planner, ours)
    for node in planner.facts["nodes"]:
        needed |= Counter(
            {(p["size_kb"], node["id"]): (p["total"] - p["free"]) * p["size_kb"] for p in node["hugepages"]}
        )
    pools = [
        Pool(size, {node: kb // size for (own, node), kb in sorted(needed.items()) if own == size}, request=FOR_GUESTS)
        for size in sorted(ours, reverse=True)
    ]
    return [pool for pool in pools if pool.nodes]


def protect_domains(planner: Planner, planned: dict[Account, int]) -> None:
    """Refuse to take pages from a domain, running or not. `planned` has the page counts that change."""
    users = list(other_domains(planner))
    if not planner.whole_host:
        # Only `placer` goes on to fit the declared guests to the new pools.
        declared = listed_names(planner)
        defined = planner.facts["state"]["virt"]["defined"]
        users += [usage_of(planner, domain, False) for domain in defined if domain["name"] in declared]
    live = {
        (pool["size_kb"], node["id"]): pool["total"] for node in planner.facts["nodes"] for pool in node["hugepages"]
    }
    coming = live | planned
    for size, node in dict.fromkeys([*planned, *((size, HOST) for size, _ in planned)]):
        accounts = [account for account in {*coming, (size, HOST)} if account[0] == size and node in (account[1], HOST)]
        needs = {user.name: pages for user in users if (pages := sum(user.memory[a] for a in accounts) // size)}
        before, after = (sum(counts.get(account, 0) for account in accounts) for counts in (live, coming))
        if after < min(before, sum(needs.values())):
            raise EpycError(
                f"epyc_hugepages: {sum(needs.values())} pages of {sizes.show(size)} "
                f"{'in all' if node == HOST else f'on node {node}'} are needed by {some(list(needs))}, so that pool "
                f"cannot shrink to {after}. Keep that many, or set epyc_force_hugepages"
            )
