# SPDX-License-Identifier: GPL-3.0-or-later
"""Says why a guest does not fit: what it needs, what is free, and the largest guest that would."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import product

from ...module_utils import sizes
from ...module_utils.cpuset import to_list
from ..wording import count, some
from .choices import Chooser
from .memory import divide, less
from .model import GENERAL, HOST, Account, Demand, Offer
from .search import Found
from .stock import Stock


def explain(offer: Offer, chooser: Chooser, found: Found) -> str:
    demand, stock = found.unplaced[0], _settled(found.left)
    size = f"{count(demand.vcpus, 'vCPU')}, {sizes.show(demand.memory_kb)}"
    others = f", nor {some([one.name for one in found.unplaced[1:]])}" if found.unplaced[1:] else ""
    said = [f"{demand.name} ({size}) does not fit{_needs(chooser, demand)}{others}."]
    said.append(f"Free beside the other guests: {_free(stock, demand)}.")
    if largest := _largest(chooser, stock, demand):
        said.append(
            f"The largest guest that would fit has {count(largest.vcpus, 'vCPU')} and {sizes.show(largest.memory_kb)}."
        )
    else:
        said.append("No further guest would fit.")
    if offer.held_cpus:
        said.append(
            f"Other domains hold {some([f'{to_list(cpus)} ({name})' for name, cpus in offer.held_cpus.items()])}."
        )
    if not demand.scatter and chooser.first(stock, replace(demand, scatter=True)):
        said.append("With `scatter: true` it would fit, on more CCXs or nodes.")
    if found.gave_up:
        said.append("Not every arrangement was tried; listing the guests in another order may find one.")
    return " ".join(said)


def _settled(stock: Stock) -> Stock:
    taken: Counter[Account] = Counter()
    for span, share in zip(stock.spans, divide(stock.spans, stock.room) or [], strict=True):
        for account, kb in zip(span.accounts, share, strict=True):
            taken[account] += kb
    return replace(stock, room=less(stock.room, taken), spans=())


def _needs(chooser: Chooser, demand: Demand) -> str:
    shape = chooser.shape(demand)
    if shape is None:
        return " on this host"
    ccxs = f"{count(shape.ccxs, 'CCX')}{' of its own' if demand.exclusive_l3 else ''} of " if shape.ccxs else ""
    return f" in {ccxs}{count(shape.nodes, 'node')}" + ("" if demand.near is None else f" with node {demand.near}")


def _free(stock: Stock, demand: Demand) -> str:
    alike: dict[str, list[int]] = {}
    for node, ccxs in stock.ground.ccxs_of.items():
        free = [stock.free[ccx] for ccx in ccxs]
        cores = count(sum(free), "core") + (f" (at most {max(free)} in one CCX)" if any(free) else "")
        kb = stock.room.get(stock.ground.account(demand, node), 0)
        known = stock.ground.layout.nodes[node].memory_kb is not None or demand.pool != GENERAL
        alike.setdefault(f"{cores} and {sizes.about(max(kb, 0))}" if known else cores, []).append(node)
    text = "; ".join(
        f"{free} on {'each of nodes' if nodes[1:] else 'node'} {to_list(nodes)}" for free, nodes in alike.items()
    )
    in_all = stock.room.get((demand.pool, HOST))
    by_node = sum(kb for (pool, node), kb in stock.room.items() if pool == demand.pool and node != HOST)
    if in_all is not None and in_all < by_node:
        text += f"; {sizes.about(max(in_all, 0))} in all"
    return text if demand.pool == GENERAL else f"{text}, counting the pool of {sizes.show(demand.pool)} pages"


def _largest(chooser: Chooser, stock: Stock, like: Demand) -> Demand | None:
    """The most vCPUs, and with them the most memory. Whole GiBs go first, as they would get pages of that size."""
    pages = [like.unit_kb] if like.pool != GENERAL else [sizes.KB_PER["G"], 2 * sizes.KB_PER["M"]]
    for cores, page_kb in product(range(sum(stock.free), 0, -1), pages):
        probe = replace(like, vcpus=cores * stock.ground.threads, memory_kb=0, page_kb=page_kb)
        if not (found := chooser.first(stock, probe)):
            continue
        nodes = list(found[0].nodes)
        node_sets = [[node] for node in stock.ground.ccxs_of] if len(nodes) == 1 else [nodes]
        for kb in sorted({_memory_on(stock, probe, nodes) for nodes in node_sets}, reverse=True):
            if kb and chooser.first(stock, sized := replace(probe, memory_kb=kb)):
                return sized
    return None


def _memory_on(stock: Stock, demand: Demand, nodes: list[int]) -> int:
    unit = demand.unit_kb
    accounts = {stock.ground.account(demand, node) for node in nodes}
    kb = sum(max(stock.room.get(account, 0), 0) // unit * unit for account in accounts)
    kb = max(min(kb, stock.room.get((demand.pool, HOST), kb)), 0)
    step = max(unit, sizes.KB_PER["G"]) if kb >= sizes.KB_PER["G"] else unit
    return kb // step * step
