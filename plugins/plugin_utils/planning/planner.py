# SPDX-License-Identifier: GPL-3.0-or-later
"""What every decision starts from. Planning is pure: facts, settings and the record's summary in, data out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

from ...module_utils.boot.line import label
from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item
from ...module_utils.state.model import Facts
from ..settings.generated.lookup import TypedSubjects
from ..settings.generated.values import SettingName
from ..settings.resolve import Settings
from ..settings.setting import Keyword
from ..summary import describe_layout
from .layout import Layout
from .memos import Memo, MemoSlot
from .vms import with_one_name_each

T = TypeVar("T")
U = TypeVar("U")
# These name the kernel's own CPUs or take its memory. Under Xen it has neither the machine's CPUs nor its memory.
_NOT_UNDER_XEN: tuple[SettingName, ...] = ("hugepages", "isolation", "isolated", "confine", "irq_mode", "irq_rules")


@dataclass(frozen=True)
class Subject:
    """What one setting comes to. The host replaces or undoes it as a whole."""

    items: list[Item]
    # Whether the items hold CPU or node numbers, and so must not be applied once the layout has changed.
    per_layout: bool = False
    # Comes back from `Planner.memo` in later runs.
    memo: Memo | None = None


# A role's subjects by name. One that is missing or None is unset: left alone, unless the run prunes.
RolePlan = dict[str, Subject | Keyword | None]


@dataclass
class Planner(TypedSubjects[Subject]):
    facts: Facts
    settings: Settings
    # Whether the run is for the whole host, as `site`, `plan` and `verify` are.
    whole_host: bool = False
    # By topic: the value, and the reason for it.
    decisions: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Why settings cannot be had on this host. They are gathered, so that one run gives them all.
    refusals: list[str] = field(default_factory=list)
    role_plans: dict[str, RolePlan | None] = field(default_factory=dict)
    # The recorded subjects of VMs that go by another name now. The facts have them under the new one.
    renamed: list[str] = field(default_factory=list)
    _made: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.facts, self.renamed = with_one_name_each(self.facts, self.settings.get("guests") or [])
        if self.is_xen_host and (dropped := [name for name in _NOT_UNDER_XEN if self.settings.get(name) is not None]):
            self.note(
                f"Under Xen, dom0 has only its own vCPUs and memory, so these are left out: {', '.join(dropped)}."
            )
            self.settings = self.settings.without(dropped)

    @property
    def is_xen_host(self) -> bool:
        """Whether this is dom0, or is about to become it."""
        return self.settings.get("xen") is not None or self.facts["state"]["virt"]["xen"]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.facts, smt=not self._loses_smt())

    def _loses_smt(self) -> bool:
        """Whether the next boot's line takes the sibling threads offline."""
        added, removed = (
            " ".join(self.settings.get(name) or []).split() for name in ("kernel_args", "kernel_args_absent")
        )
        asked = self.settings["kernel_args"]
        stays = asked is Keyword.UNMANAGED or not (asked is Keyword.ABSENT or self.prunes)
        recorded = "kernel_args:nosmt" in self.facts["state"]["applied"].get("kernel_cmdline", {})
        if "nosmt" in map(label, added) or (recorded and stays and "nosmt" not in map(label, removed)):
            return True
        if_vulnerable = self.settings.get("mitigations") == "auto,nosmt" or "mitigations=auto,nosmt" in added
        return if_vulnerable and self.facts["state"]["system"]["smt_vulnerable"]

    @cached_property
    def prunes(self) -> bool:
        """Whether subjects that are unset get undone. With no profile and no settings, nothing is."""
        asked = self.settings["prune"]
        return bool(self.whole_host if asked is None else asked) and not self.settings.asks_nothing()

    def undoes(self, name: SettingName) -> bool:
        """Whether the recorded entries of a list, such as guests, go unless the list names them."""
        keyword = self.settings.keyword(name)
        return keyword is Keyword.ABSENT or (self.prunes and keyword is not Keyword.UNMANAGED)

    def decide(self, topic: str, value: object, reason: str) -> None:
        self.decisions[topic] = (str(value).lower() if isinstance(value, bool) else str(value), reason)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def attempt(self, decide: Callable[[], T], otherwise: U) -> T | U:
        """What `decide` gives; or, with its refusal noted, `otherwise`."""
        try:
            return decide()
        except EpycError as error:
            # A cause comes again, with another prefix, from each decision that rests on the refused one.
            if not any(str(error).endswith(known) or known.endswith(str(error)) for known in self.refusals):
                self.refusals.append(str(error))
            return otherwise

    def require_no_refusal(self) -> None:
        if not self.refusals:
            return
        applied = self.facts["state"]["applied"].values()
        is_stale = any(subject["stale"] for subjects in applied for subject in subjects.values())
        changed = f"The layout has changed since the host was tuned; it now has {describe_layout(self.facts)}."
        raise EpycError("\n".join([*self.refusals, changed] if is_stale else self.refusals))

    def memo(self, slot: MemoSlot[T]) -> T | None:
        """What an earlier plan left with a subject on the host, unless the layout has changed since."""
        applied = self.facts["state"]["applied"].get(slot.role, {}).get(slot.subject)
        return slot.read(self.facts["state"]) if applied and not applied["stale"] else None

    def value(self, name: SettingName) -> object:
        """A setting's value, None or Keyword, once the profile has yielded to what is running."""
        unpinned = [guest["name"] for guest in self.facts["state"]["work"]["guests"] if not guest["pinned"]]
        gives_way = name in self.settings.profile.yields.get("unpinned_guests", [])
        if unpinned and gives_way and not self.settings.is_explicit(name):
            reason = f"unpinned guests run here ({', '.join(unpinned[:3])}); set epyc_{name} to decide"
            self.decide(name, Keyword.UNMANAGED.value, reason)
            return Keyword.UNMANAGED
        return self.settings[name]

    def _subject(self, name: SettingName, build: Callable[[object], Subject | None]) -> Subject | Keyword | None:
        value = self.value(name)
        if isinstance(value, Keyword):
            self.decisions.setdefault(name, (value.value, self.settings.source(name)))
        if value is None or isinstance(value, Keyword):
            return value
        if name not in self.decisions:
            self.decide(name, _show(value), self.settings.reason(name))
        return self.attempt(lambda: build(value), Keyword.UNMANAGED)


def decision(function: Callable[[Planner], T]) -> Callable[[Planner], T]:
    """Run a function at most once for each planner. Later calls get the same result, or the same refusal."""

    @wraps(function)
    def made(planner: Planner) -> T:
        if function not in planner._made:
            try:
                planner._made[function] = function(planner)
            except EpycError as refusal:
                planner._made[function] = refusal
        if isinstance(planner._made[function], EpycError):
            raise planner._made[function]
        result: T = planner._made[function]
        return result

    return made


def _show(value: object) -> object:
    if isinstance(value, dict):
        return " ".join(f"{key}={entry}" for key, entry in value.items())
    return (" ".join(map(str, value)) or "none") if isinstance(value, list) else value
