# SPDX-License-Identifier: GPL-3.0-or-later
"""A revert of some roles must not take the pages from guests that stay tuned."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...module_utils.errors import EpycError
from ...module_utils.state.model import Facts, State
from ..planning import memos
from ..planning.vms import with_one_name_each
from ..settings.setting import POOL_ROLES
from ..wording import some


def refuse_stranding(roles: Collection[str], facts: Callable[[], Facts]) -> None:
    """The facts are read only where such a revert is asked for. It goes by the record, and by no setting."""
    if "guests" in roles or not (undone := [role for role in POOL_ROLES if role in roles]):
        return
    state = with_one_name_each(facts(), [])[0]["state"]
    # `memory` frees its pages at once, whatever the command line says. Without that line, it still makes them at boot.
    lost = _sizes(state, "memory") if "memory" in undone else set()
    if "kernel_cmdline" in undone:
        lost |= _sizes(state, "kernel_cmdline") - _sizes(state, "memory")
    subjects = state["applied"].get("guests", {})
    stranded = [
        domain["name"]
        for domain in state["virt"]["defined"]
        if memos.guest(domain["name"]).subject in subjects and any(part["page_kb"] in lost for part in domain["memory"])
    ]
    if stranded:
        raise EpycError(
            f"Nothing is reverted: {some(stranded)} would no longer start without the huge pages of "
            f"{' and '.join(undone)}. Add guests to the roles to revert"
        )


def _sizes(state: State, role: str) -> set[int]:
    memo = memos.pools(role).read(state)
    return {pool["size_kb"] for pool in memo["pools"] if any(pool["nodes"].values())} if memo else set()
