# SPDX-License-Identifier: GPL-3.0-or-later
"""`epyc_guests` as it stands for this host: patterns become the domains that they match, and every guest has a size.

Planners ask `listed_guests`, never the setting. It goes by `virt.defined`, whichever hypervisor those come from.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from ...module_utils import sizes
from ...module_utils.errors import EpycError
from ...module_utils.virt.model import Domain
from ..settings.declared.guests import MAX_GUESTS, MAX_NAME_BYTES, is_pattern
from ..settings.generated.values import GuestSpec
from ..settings.kinds import nearest
from ..wording import count, some
from . import memos
from .planner import Planner, decision
from .vms import on_this_node

_MIB = sizes.KB_PER["M"]


class Domains:
    """The domains that a list can name."""

    def __init__(self, defined: Sequence[Domain]) -> None:
        self.by_name: dict[str, list[Domain]] = {}
        for domain in (domain for domain in defined if not domain.get("container")):
            self.by_name.setdefault(domain["name"], []).append(domain)
        self._by_vmid = {domain["vmid"]: domain for domain in defined if "vmid" in domain}

    def of(self, spec: GuestSpec) -> Domain | None:
        """By its `vmid` on a host that has such ids, else by a name that only one domain has."""
        if "vmid" in spec and self._by_vmid:
            return self._by_vmid.get(spec["vmid"])
        named = self.by_name.get(spec["name"], [])
        return named[0] if len(named) == 1 else None


@decision
def domains(planner: Planner) -> Domains:
    return Domains(planner.facts["state"]["virt"]["defined"])


@decision
def listed_guests(planner: Planner) -> list[GuestSpec]:
    """Each has `vcpus` and `memory`."""
    entries, virt = planner.settings.get("guests") or [], planner.facts["state"]["virt"]
    patterns = [entry["name"] for entry in entries if is_pattern(entry["name"])]

    def matching(names: Iterable[str]) -> list[str]:
        undefined = set(names) - domains(planner).by_name.keys() - {entry["name"] for entry in entries}
        return sorted(name for name in undefined if any(fnmatchcase(name, pattern) for pattern in patterns))

    try:
        if virt["unreadable"] and (lost := matching(recorded_names(planner))):
            # Otherwise it would count as dropped from the list, and lose its place.
            raise EpycError(f"{lost[0]} is tuned, but its domain is not found: {virt['unreadable'][0]}")
        here, away = on_this_node(planner.facts["state"], entries)
        guests, notes = adopt(here, domains(planner), set(recorded_names(planner)))
    except EpycError as error:
        raise EpycError(f"epyc_guests: {error}") from None
    if passed := matching(domain["name"] for domain in virt["running"] if not domain.get("container")):
        notes.append(f"epyc_guests leaves out {some(passed)}: a pattern takes only domains that have a definition.")
    for note in away + notes:
        planner.note(note)
    return guests


def recorded_names(planner: Planner) -> list[str]:
    subjects = planner.facts["state"]["applied"].get("guests", {})
    return [subject.removeprefix(memos.GUEST_PREFIX) for subject in subjects if subject.startswith(memos.GUEST_PREFIX)]


@decision
def listed_names(planner: Planner) -> set[str]:
    return {guest["name"] for guest in listed_guests(planner)}


def adopt(
    entries: Sequence[GuestSpec], known: Domains, tuned: Collection[str] = ()
) -> tuple[list[GuestSpec], list[str]]:
    """The guests, and notes on them. A name goes before any pattern, and a pattern before a later one."""
    named = [entry for entry in entries if not is_pattern(entry["name"])]
    taken = {entry["name"] for entry in named} | {domain["name"] for domain in map(known.of, named) if domain}
    guests: list[GuestSpec] = []
    notes: list[str] = []
    for entry in entries:
        if not is_pattern(entry["name"]):
            guests.append(_sized(entry, known))
            continue
        matched = [name for name in sorted(known.by_name) if fnmatchcase(name, entry["name"])]
        notes += [] if matched else [f"epyc_guests: no domain matches {entry['name']}."]
        for name in (name for name in matched if name not in taken):
            taken.add(name)
            if obstacle := _obstacle(name, known.by_name[name], name in tuned):
                notes.append(f"epyc_guests leaves out {name if name.isprintable() else ascii(name)}: {obstacle}.")
            else:
                guests.append(_sized({**entry, "name": name}, known))
    if len(guests) > MAX_GUESTS:
        raise EpycError(f"its {len(guests)} guests are past the limit of {MAX_GUESTS}")
    return guests, notes + [note for guest in guests for note in _resizing(guest, known.of(guest))]


def memory_kb(domain: Domain) -> int:
    """In whole MiB, to which QEMU's guests are rounded up at their start."""
    return -(-sum(part["kb"] for part in domain["memory"]) // _MIB) * _MIB


def _obstacle(name: str, named: list[Domain], is_tuned: bool) -> str:
    """One odd domain must not keep a pattern from the others. Listed by name, it is refused."""
    if not name.isprintable() or "/" in name or len(name.encode()) > MAX_NAME_BYTES:
        return "its name cannot be a file's"
    if named[1:]:
        return f"{len(named)} domains have that name, so list each with its vmid"
    if "awake" in named[0]["lacks"] and not is_tuned:
        return "it is hibernated, and Proxmox changes no such VM"
    if "fixed_memory" in named[0]["lacks"]:
        return "it has hot-plugged memory, which cannot be placed"
    if "no_memory_argument" in named[0]["lacks"] or ("no_smp_argument" in named[0]["lacks"] and "vmid" not in named[0]):
        return "its own arguments to QEMU set its memory or its topology"
    return "" if memory_kb(named[0]) and named[0]["vcpus"] > 0 else "its definition gives no size"


def _sized(entry: GuestSpec, known: Domains) -> GuestSpec:
    if not (missing := " and ".join(key for key in ("vcpus", "memory") if key not in entry)):
        return entry
    name, domain = entry["name"], known.of(entry)
    if domain is None and "vmid" not in entry and name in known.by_name:
        raise EpycError(f"{len(known.by_name[name])} domains are named {name}; give the vmid of the one that you mean")
    if domain is None:
        hint = "" if name in known.by_name else nearest(name, known.by_name)
        raise EpycError(f"{name} has no domain here to take its {missing} from{hint}; define it, or give its {missing}")
    if not memory_kb(domain) or domain["vcpus"] < 1:
        raise EpycError(f"the domain {name} has no size in its definition; give its {missing}")
    return {"vcpus": domain["vcpus"], "memory": memory_kb(domain), **entry}


def _resizing(guest: GuestSpec, domain: Domain | None) -> Iterator[str]:
    if domain is None or not memory_kb(domain):
        return
    name, vcpus, kb = guest["name"], guest["vcpus"], guest["memory"]
    changes = [f"from {count(domain['vcpus'], 'vCPU')} to {vcpus}"] if vcpus != domain["vcpus"] else []
    changes += [f"from {sizes.show(memory_kb(domain))} to {sizes.show(kb)}"] if kb != memory_kb(domain) else []
    if changes:
        yield (
            f"{name} changes size at its next start, {' and '.join(changes)}. "
            "A guest that is listed without vcpus and memory keeps its domain's."
        )
    elif smaller := domain.get("starts_with"):
        now = f"{count(smaller['vcpus'], 'vCPU')} and {sizes.show(smaller['kb'])}"
        yield f"{name} changes size at its next start, from {now} to its maximum of {vcpus} and {sizes.show(kb)}."
