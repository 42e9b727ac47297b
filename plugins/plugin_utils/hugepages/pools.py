# SPDX-License-Identifier: GPL-3.0-or-later
"""Which huge page pools a host gets, and the guests that they must leave room for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils import sizes
from ...module_utils.boot import pages as boot_pages
from ...module_utils.boot.line import HUGEPAGES, split
from ...module_utils.errors import EpycError
from ..guests.model import Placement
from ..guests.pools import pools_for_guests, protect_domains
from ..guests.proxmox_limits import note_who_frees
from ..planning.capacity import (
    Pool,
    describe,
    foreign_pools,
    host_allowance_kb,
    host_memory_kb,
    is_kept,
    kept_pools,
    memory_is_as,
    pools_of,
    recorded_pools,
)
from ..planning.device_cores import holds_any
from ..planning.listed import listed_names
from ..planning.planner import Planner, decision
from ..settings.generated.values import PoolSpec
from ..settings.setting import POOL_ROLES, Keyword
from ..wording import some
from .following import follow
from .page_counts import divided, request_text


@dataclass(frozen=True)
class Pools:
    # What this call's settings come to, and the pools of other sizes that earlier calls set.
    asked: list[Pool]
    kept: list[Pool]
    # Where listed pools leave the guests, or why they do not fit. The refusal is the role `guests`'s to raise.
    guests: list[Placement] | EpycError = field(default_factory=list)

    @property
    def pools(self) -> list[Pool]:
        return self.asked + self.kept


@decision
def hugepage_pools(planner: Planner) -> Pools | Keyword | None:
    asked = planner.settings["hugepages"]
    if asked is Keyword.ABSENT or (asked is None and planner.prunes):
        _protect_pages_in_use(planner, [])
    if asked is None or isinstance(asked, Keyword):
        return asked
    if asked == "guests":
        return _for_guests(planner)
    requests = [] if asked == "none" else asked
    try:
        pools = _standing(planner, requests) or divided(planner, requests)
    except EpycError as error:
        raise EpycError(f"epyc_hugepages: {error}") from None
    is_listed = all("nodes" in request for request in requests)
    how = "as listed" if is_listed else "spread over the nodes that have both memory and workload CPUs"
    followed = follow(planner, pools, [request["size"] for request in requests if "nodes" not in request])
    if followed.users:
        how = f"on the nodes of {some(followed.users)}"
    planned = _beside_kept(planner, followed.pools, how)
    _protect_pages_in_use(planner, followed.pools)
    for note in followed.notes:
        planner.note(note)
    return replace(planned, guests=followed.guests)


def pools_for_role(planner: Planner, planned: Pools, role: str) -> list[Pool]:
    """The asked pools and those that this role keeps, in the recorded order, so that two plays do not swap them."""
    asked, recorded = {pool.size_kb: pool for pool in planned.asked}, pools_of(planner, role)
    kept = {pool.size_kb: pool for pool in recorded if is_kept(planner, pool) and pool.size_kb not in asked}
    if not kept:
        return planned.asked
    if any(pool.is_default for pool in planned.asked):
        kept = {size: replace(pool, is_default=False) for size, pool in kept.items()}
    both = kept | asked
    return [both[size] for size in dict.fromkeys([*(pool.size_kb for pool in recorded), *asked]) if size in both]


def require_room(planner: Planner, args: list[str]) -> None:
    """Pools that are written as kernel arguments can keep a host from booting as well as any."""
    requests: list[PoolSpec] = []
    for size, text in boot_pages.parse(args).counts.items():
        counts = boot_pages.per_node(text)
        if None in counts:
            requests.append({"size": size, "count": counts[None]})
        elif counts:
            requests.append({"size": size, "nodes": {node: n for node, n in counts.items() if node is not None}})
    if requests and not _has_booted_with(planner, args):
        try:
            _protect_ordinary_guests(planner, divided(planner, requests))
        except EpycError as error:
            raise EpycError(f"epyc_kernel_args: {error}") from None


def _has_booted_with(planner: Planner, args: list[str]) -> bool:
    """Whether we applied these counts and the kernel gave them all. They stand if that boot moved some memory."""
    state, asked = planner.facts["state"], boot_pages.parse(args).counts
    live = [(p["size_kb"], node["id"], p["total"]) for node in planner.facts["nodes"] for p in node["hugepages"]]
    return (
        f"kernel_args:{HUGEPAGES}" in state["applied"].get("kernel_cmdline", {})
        and asked == boot_pages.parse(split(state["system"]["cmdline"])).counts
        and all(
            count == sum(total for kb, own, total in live if kb == size and node in (None, own))
            for size, text in asked.items()
            for node, count in boot_pages.per_node(text).items()
        )
    )


def _for_guests(planner: Planner) -> Pools | None:
    if planner.settings["guests"] is None and not recorded_pools(planner) and not holds_any(planner):
        return None
    pools = pools_for_guests(planner)
    if kept_pools(planner, [pool.size_kb for pool in pools]) and pools != recorded_pools(planner):
        # Guests were placed beside the live pools only. A kept pool may not exist until the next boot, so check again.
        try:
            divided(planner, [{"size": pool.size_kb, "nodes": pool.nodes} for pool in pools])
        except EpycError as error:
            raise EpycError(f"epyc_hugepages: {error}") from None
    return _beside_kept(planner, pools, "what each node's guests need")


def _beside_kept(planner: Planner, pools: list[Pool], how: str) -> Pools:
    asked_sizes = [pool.size_kb for pool in pools]
    planned = Pools(pools, kept_pools(planner, asked_sizes))
    try:
        _protect_ordinary_guests(planner, planned.pools)
    except EpycError as error:
        raise EpycError(f"epyc_hugepages: {error}") from None
    note_who_frees(planner, [pool.size_kb for pool in planned.pools if pool.total_kb])
    if planned.kept:
        how += f"; an earlier run's pools stay ({describe(planned.kept)})"
    planner.decide("hugepages", describe(pools), f"{planner.settings.source('hugepages')}: {how}")
    return planned


def _standing(planner: Planner, requests: list[PoolSpec]) -> list[Pool]:
    """The recorded pools for all of these requests, if there are any that still suit the host."""
    texts = [request_text(planner, request) for request in requests]
    for role in POOL_ROLES:
        found = {pool.request: pool for pool in pools_of(planner, role) if memory_is_as(planner, pool.memory_kb)}
        if found.keys() >= set(texts):
            return [
                replace(found[text], is_default=request.get("default", False))
                for text, request in zip(texts, requests, strict=True)
            ]
    return []


def _ordinary_guests_kb(planner: Planner) -> list[int]:
    """The ordinary memory of each guest. Stopped ones count, since a drained host gets them back."""
    # A declared guest's memory is counted where it is placed.
    declared = listed_names(planner)
    running = [guest for guest in planner.facts["state"]["work"]["guests"] if guest["name"] not in declared]
    counted = declared | {guest["name"] for guest in running}
    stopped = [
        sum(part["kb"] for part in domain["memory"] if part["page_kb"] is None)
        for domain in planner.facts["state"]["virt"]["defined"]
        if domain["name"] not in counted
    ]
    return [guest["memory_mb"] << 10 for guest in running if guest["hugepage_kb"] is None] + [
        kb for kb in stopped if kb
    ]


def _protect_ordinary_guests(planner: Planner, pools: list[Pool]) -> None:
    guests = _ordinary_guests_kb(planner)
    total, taken = host_memory_kb(planner), sum(pool.total_kb for pool in pools)
    existing = sum(pool["size_kb"] * pool["total"] for node in planner.facts["nodes"] for pool in node["hugepages"])
    foreign = sum(pool.total_kb for pool in foreign_pools(planner, [pool.size_kb for pool in pools]))
    if not guests or total is None or taken + foreign <= existing or planner.settings["force_hugepages"]:
        return
    needed = sum(guests)
    spare = max(host_allowance_kb(total) - needed - foreign, 0)
    if taken > spare:
        raise EpycError(
            f"{sizes.about(taken)} of huge pages would starve the {len(guests)} guests, running or stopped, that need "
            f"{sizes.about(needed)} of ordinary memory; at most {sizes.about(spare)} fits beside them. "
            "Set epyc_force_hugepages to go ahead"
        )


def _protect_pages_in_use(planner: Planner, pools: list[Pool]) -> None:
    if planner.settings["force_hugepages"]:
        return
    planned = {(pool.size_kb, node): 0 for pool in recorded_pools(planner) for node in pool.nodes}
    planned |= {(pool.size_kb, node): count for pool in pools for node, count in pool.nodes.items()}
    for node in planner.facts["nodes"]:
        for found in node["hugepages"]:
            used, count = found["total"] - found["free"], planned.get((found["size_kb"], node["id"]))
            if count is not None and count < used:
                raise EpycError(
                    f"epyc_hugepages: {used} pages of {sizes.show(found['size_kb'])} are in use on node {node['id']}, "
                    f"so that pool cannot shrink to {count}. Stop what uses them, or set epyc_force_hugepages"
                )
    protect_domains(planner, planned)
