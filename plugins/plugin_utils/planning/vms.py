# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of Proxmox's VMs a name stands for. Planners know a guest by its name, and Proxmox only by its id."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from ...module_utils.errors import EpycError
from ...module_utils.state.model import Facts, RunningGuest, State
from ...module_utils.virt.model import Domain, Proxmox, Virt, Vm
from ...module_utils.virt.proxmox import NOT_MOUNTED
from ..settings.generated.values import GuestSpec
from ..wording import some
from . import memos

Named = TypeVar("Named", Domain, RunningGuest)


def with_one_name_each(facts: Facts, entries: Sequence[GuestSpec]) -> tuple[Facts, list[str]]:
    """The facts with each VM under one name that no other has, in the record too; and the subjects that lost theirs.

    It is the name that the list gives its `vmid`, else its own, or `NAME@VMID` where that is taken.
    """
    state, virt = facts["state"], facts["state"]["virt"]
    # Facts that release 1.0.0 stored have no such key.
    if not virt.get("proxmox"):
        return facts, []
    names = _names(virt, entries)

    def renamed(guests: list[Named]) -> list[Named]:
        copies = [guest.copy() for guest in guests]
        for guest in copies:
            guest["name"] = names.get(guest.get("vmid", 0), guest["name"])
        return copies

    subjects = state["applied"].get("guests", {})
    moves = {old: new for old, vmid in _recorded(state).items() if vmid in names and old != (new := names[vmid])}
    moves = {memos.guest(old).subject: memos.guest(new).subject for old, new in moves.items()}
    kept = {name: one for name, one in subjects.items() if name not in moves}
    moved = {"guests": kept | {new: subjects[old] for old, new in moves.items()}} if moves else {}
    state = {
        **state,
        "applied": state["applied"] | moved,
        "virt": {**virt, "defined": renamed(virt["defined"]), "running": renamed(virt["running"])},
        "work": {**state["work"], "guests": renamed(state["work"]["guests"])},
    }
    return {**facts, "state": state}, list(moves)


def on_this_node(state: State, entries: Sequence[GuestSpec]) -> tuple[list[GuestSpec], list[str]]:
    """The entries without those whose VM another node has, and notes on them. One that was tuned here may come back."""
    virt = state["virt"]
    if not entries or not (proxmox := virt.get("proxmox")):
        return list(entries), []
    if not proxmox["mounted"]:
        raise EpycError(NOT_MOUNTED)
    here, tuned = {domain["name"] for domain in virt["defined"]}, set(_recorded(state).values())
    kept: list[GuestSpec] = []
    away: dict[bool, list[str]] = {}
    for entry in entries:
        vm = None if entry["name"] in here and "vmid" not in entry else _find(proxmox, entry, tuned)
        if vm is None or vm["node"] is None:
            kept.append(entry)
            continue
        away.setdefault(vm["vmid"] in tuned, []).append(f"{entry['name']} ({vm['node']})")
        if vm["vmid"] in tuned:
            kept.append({"vcpus": vm["vcpus"], "memory": vm["memory_kb"], "vmid": vm["vmid"], **entry})
    notes = {
        False: "epyc_guests leaves out the VMs that other nodes have: {}.",
        True: "These VMs were tuned here and are on other nodes now; their places are kept while they are listed: {}.",
    }
    return kept, [notes[was_tuned].format(some(names)) for was_tuned, names in away.items()]


def _find(proxmox: Proxmox, entry: GuestSpec, tuned: Collection[int]) -> Vm | None:
    name, vmid = entry["name"], entry.get("vmid")
    if vmid in proxmox["containers"]:
        raise EpycError(f"{name}: {vmid} is a container, and only VMs are tuned")
    found = [vm for vm in proxmox["vms"] if (vm["vmid"] == vmid if vmid else vm["name"] == name)]
    vms = sorted((vm for vm in found if not vm["template"]), key=lambda vm: vm["vmid"] not in tuned)
    if found and not vms:
        raise EpycError(f"{name}: VM {found[0]['vmid']} is a template, which never runs; list its clones")
    if not vmid and (here := [vm["vmid"] for vm in vms if vm["node"] is None]):
        raise EpycError(f"the name {name} does not tell which VM it is ({some(here)}); give the vmid that you mean")
    return vms[0] if vms else None


def _names(virt: Virt, entries: Sequence[GuestSpec]) -> Mapping[int, str]:
    given = {entry["vmid"]: entry["name"] for entry in entries if "vmid" in entry}
    others = [domain for domain in virt["defined"] if domain.get("vmid") not in given]
    bearers = Counter([*given.values(), *(domain["name"] for domain in others)])
    own = {domain["vmid"]: domain["name"] for domain in others if "vmid" in domain}
    return given | {vmid: name if bearers[name] == 1 else f"{name}@{vmid}" for vmid, name in own.items()}


def _recorded(state: State) -> dict[str, int]:
    """The ids of the VMs that were tuned here, by their guests' names."""
    subjects = (name for name in state["applied"].get("guests", {}) if name.startswith(memos.GUEST_PREFIX))
    found = {name: memos.guest(name).read(state) for name in (one.removeprefix(memos.GUEST_PREFIX) for one in subjects)}
    return {name: memo["vmid"] for name, memo in found.items() if memo and "vmid" in memo}
