# SPDX-License-Identifier: GPL-3.0-or-later
"""Which pieces of earlier tuning overlap the plan, what comes of that, and what resolves it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypedDict

from ...module_utils import sizes
from ...module_utils.boot import cpu_lists, line, pages
from ...module_utils.errors import EpycError
from ...module_utils.resources.value import is_same
from ...module_utils.state.earlier import RUNNING_LINE
from ...module_utils.state.model import Piece, Source
from ..hugepages.pools import Pools, hugepage_pools
from ..planning.planner import Planner
from ..settings.declared.values import sysctl_key
from ..settings.setting import Keyword
from ..workloads.services import plan_services, working_units
from .guest_details import planned_guests

_SPELLINGS = {"true": "1", "enable": "1", "false": "0", "disable": "0"}
_WHO_WINS: dict[Source, str] = {
    "argument": "ours overrides it",
    "tuned_argument": "ours overrides it once the host is up",
    "sysctl": "ours is read later at boot, but `sysctl -p` can bring this back",
    "script": "whichever is written last wins",
    "tuned": "ours is applied after it",
}
_CPU_EFFECTS = {
    "isolcpus": "the kernel spreads no work over those CPUs, or keeps IRQs off them, whatever the plan puts there",
    "nohz_full": "system calls cost more on those CPUs, and the others do their timekeeping",
    "rcu_nocbs": "the other CPUs run the RCU callbacks of those",
    "irqaffinity": "it chooses the CPUs of new IRQs too",
    "workqueue.unbound_cpus": "it chooses the CPUs of workqueues too",
}
_INHERITED = "every service and login inherits only those CPUs, and so do the jobs and containers that they start"
_SIZE_REMEDIES: dict[Source, str] = {
    "mount": "add pagesize={} there",
    "domain": "give it a <page> of {} or list it in epyc_guests",
    "postgresql": "set huge_page_size = {}B there",
}


class Overlap(TypedDict):
    file: str
    found: str
    effect: str
    remedy: str


def describe(overlap: Overlap) -> str:
    return "{file} has `{found}`: {effect}; {remedy}.".format_map(overlap)


def overlaps(planner: Planner, args: Sequence[str]) -> list[Overlap]:
    """`args` are the planned kernel arguments."""
    found = []
    for piece in _staying(planner, args):
        if said := _of_default_size(planner, piece, args) or _of_subject(planner, piece):
            found.append(Overlap(file=piece["file"], found=piece["text"], effect=said[0], remedy=said[1]))
    return found


def refuse_harm(planner: Planner, args: Sequence[str]) -> None:
    """A count of pages that names no size is taken early in a boot, before any unit of ours can correct it."""
    now, then = _default_sizes(planner, args)
    if pages.parse(args).default_kb is None or then == pages.DEFAULT_KB:
        return
    planned = sum(pages.per_node(pages.parse(args).counts.get(then, "")).values())
    memory_kb = sum(node["memory_mb"] or 0 for node in planner.facts["nodes"]) << 10
    causes = []
    for piece in _staying(planner, args):
        count = _count(piece) if piece["topic"] == "default_pages" else 0
        if count > planned and (now != then or 0 < memory_kb < count * then):
            causes.append(
                f"{piece['file']} has `{piece['text']}`, which counts pages of the default size: with "
                f"default_hugepagesz={sizes.show(then)} a boot would ask for {count * then >> 20} GiB of the host's "
                f"{memory_kb >> 20}; {_removal(piece)} and list {{size: 2M, count: {count}}} in epyc_hugepages, "
                "or leave the default size alone"
            )
    if causes:
        raise EpycError("\n".join(causes))


def _staying(planner: Planner, args: Sequence[str]) -> list[Piece]:
    """Without what the plan takes away or the next boot replaces, and the arguments that it has too."""
    state, last = planner.facts["state"], max(planner.layout.cpus | planner.layout.offline)
    removed = " ".join(planner.settings.get("kernel_args_absent") or []).split()
    settled = {cpu_lists.normal(arg, last) for arg in (*args, *removed)}
    tuned_stays = "tuned" in state["neighbours"]["active"] and planner.settings.get("tuned") != "takeover"

    def stays(piece: Piece) -> bool:
        if piece["source"] == "tuned":
            return tuned_stays
        if piece["source"] == "tuned_argument" and planner.settings.get("tuned") == "takeover":
            return False
        if piece["file"] == RUNNING_LINE and line.label(piece["text"]) in map(line.label, args):
            return False
        is_argument = piece["source"] in ("argument", "tuned_argument")
        return not is_argument or not (
            cpu_lists.normal(piece["text"], last) in settled or line.matches(piece["text"], removed)
        )

    return list(filter(stays, state["earlier"]))


def _default_sizes(planner: Planner, args: Sequence[str]) -> tuple[int, int]:
    """In kB: the running kernel's, and the next boot's."""
    state = planner.facts["state"]
    now = pages.parse(line.split(state["system"]["cmdline"])).default_kb or pages.DEFAULT_KB
    theirs = [piece["text"] for piece in _staying(planner, args) if piece["source"].endswith("argument")]
    planned = hugepage_pools(planner)
    is_left_alone = planned is Keyword.UNMANAGED or (planned is None and not planner.prunes)
    keeps_ours = is_left_alone and "hugepages" in state["applied"].get("kernel_cmdline", {})
    return now, pages.parse([*theirs, *args]).default_kb or (now if keeps_ours else pages.DEFAULT_KB)


def _of_default_size(planner: Planner, piece: Piece, args: Sequence[str]) -> tuple[str, str] | None:
    if piece["topic"] not in ("default_pages", "default_size") or piece["value"] == "0":
        return None
    if any(piece["file"].endswith(f"/qemu/{guest.name}.xml") for guest in planned_guests(planner)):
        return None
    now, then = map(sizes.show, _default_sizes(planner, args))
    planned = hugepage_pools(planner)
    listed = planned.pools if isinstance(planned, Pools) and planner.settings["hugepages"] != "guests" else []
    if piece["source"] == "postgresql" and listed and all(sizes.show(pool.size_kb) != then for pool in listed):
        own = sizes.show(listed[0].size_kb)
        return (
            f"it asks for pages of {then}, and the plan has only those of {own}",
            f"set huge_page_size = {own}B there",
        )
    if now == then or planner.settings.asks_nothing():
        return None
    remedy = _SIZE_REMEDIES.get(piece["source"], f"{_removal(piece)} and list the pages in epyc_hugepages")
    effect = f"it means pages of the default size, which goes from {now} to {then} at the next boot"
    return effect, f"{remedy.replace('{}', now)}, or leave the default size in epyc_hugepages as it is"


def _of_subject(planner: Planner, piece: Piece) -> tuple[str, str] | None:
    topic = piece["topic"]
    if topic == "default_size":
        return None
    if topic == "sysctl":
        key = sysctl_key(piece["text"].lstrip("-").partition("=")[0].strip())
        own = (planner.settings.get("sysctl") or {}).get(key)
        if own in (None, *(word.value for word in Keyword)) or is_same(piece["value"], str(own)):
            return None
        return (
            f"the plan has {own}, and {_who_wins(piece)}",
            f"remove it there, or set {key}: unmanaged in epyc_sysctl",
        )
    if topic == "reserved":
        return _of_cpus(planner, piece)
    if topic == "services":
        unit = piece["file"].split("/")[-2].removesuffix(".d")
        bound = {one for name in plan_services(planner) for one in working_units(planner, name)}
        is_bound = planner.settings.get("services") and {unit, re.sub(r"@.+\.", "@.", unit)} & bound
        remedy = f"{_removal(piece)}, or take the service out of epyc_services"
        return ("it is read after our binding, and changes that", remedy) if is_bound else None
    if topic in ("hugepages", "default_pages"):
        is_only_a_size = line.key(piece["text"]).endswith("hugepagesz")
        if is_only_a_size or not _plans_pages(planner):
            return None
        remedy = f"{_removal(piece)} and list the pages in epyc_hugepages, or set that to unmanaged"
        return "it sets huge pages too, without regard to the plan's pools and nodes", remedy
    ours = planner.value(topic) if planner.settings.get(topic) is not None else None
    if not isinstance(ours, (str, int, list)) or _word(ours) == _word(piece["value"].partition("|")[0]):
        return None
    effect = f"the plan has {' '.join(ours) if isinstance(ours, list) else str(ours).lower()}, and "
    if topic == "idle_states_disabled":
        effect += "this argument decides which idle states there are"
    else:
        effect += _who_wins(piece)
    return effect, f"{_removal(piece)}, or set epyc_{topic}: unmanaged"


def _who_wins(piece: Piece) -> str:
    if piece["source"] == "sysctl" and piece["file"].rpartition("/")[2] > "zz-epyc-":
        return "this file sorts after ours, so it wins at each boot"
    return _WHO_WINS[piece["source"]]


def _of_cpus(planner: Planner, piece: Piece) -> tuple[str, str] | None:
    """Also under a profile that reserves nothing, since that takes every CPU to be free for work."""
    if planner.settings.get("reserved") is None or planner.is_xen_host:
        return None
    key = line.key(piece["text"])
    if piece["source"] == "manager" or key == "systemd.cpu_affinity":
        effect, own = _INHERITED, "epyc_reserved with epyc_confine: slices"
    elif piece["source"] == "slice":
        effect, own = "it limits all that runs there, unless a list of ours overrides it", "epyc_confine: slices"
    else:
        effect = _CPU_EFFECTS.get(key, "it divides the CPUs too")
        own = "epyc_isolation" if key in ("isolcpus", "nohz_full", "rcu_nocbs") else "epyc_reserved"
    return effect, f"{_removal(piece)}; {own} does this by the plan"


def _removal(piece: Piece) -> str:
    if piece["source"] in ("tuned", "tuned_argument"):
        return "set epyc_tuned: takeover"
    if piece["source"] != "argument":
        return "remove it there"
    if piece["file"] == RUNNING_LINE:
        return "no boot file here has it, so reboot or change the host's provisioning"
    # With its value, since the plan may have another of that name.
    return f"name {piece['text']} in epyc_kernel_args_absent"


def _plans_pages(planner: Planner) -> bool:
    planned = hugepage_pools(planner)
    return isinstance(planned, Pools) and bool(planned.pools)


def _count(piece: Piece) -> int:
    return int(piece["value"]) if re.fullmatch("[0-9]{1,18}", piece["value"]) else 0


def _word(value: object) -> str:
    text = str(value).lower()
    return _SPELLINGS.get(text, text)
