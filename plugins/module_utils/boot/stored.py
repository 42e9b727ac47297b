# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record holds of a kernel command line: its items, what we did to each loader, and its trials."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict, cast

from ..record.model import Item, Ledger
from ..record.store import Record

if TYPE_CHECKING:
    from typing_extensions import NotRequired

LINUX = "linux"
XEN = "xen"
# For each argument name that will change, the arguments of that name on the next boot's line.
NextBoot = dict[str, list[str]]


class CmdlineItem(Item):
    """Its name is LINUX, or XEN for Xen's own line. It has one of `arg`, `absent` and `loader`."""

    kind: Literal["cmdline"]
    # An argument to add. Lower ranks come first on the line; `per_layout` says that it holds CPU or node numbers.
    arg: NotRequired[str]
    rank: NotRequired[int]
    per_layout: NotRequired[bool]
    # A name, or name=value, to take away.
    absent: NotRequired[str]
    # The loader to edit, in place of the detected one.
    loader: NotRequired[str]


class Removed(TypedDict):
    """Someone else's argument that we took out, and where it goes back."""

    arg: str
    position: int
    after: str


class Marks(TypedDict):
    """What we did to one line in a file."""

    took_ours: bool
    added: list[str]
    removed: list[Removed]


class FileNote(TypedDict):
    # The file as it would be without us, and digests of the texts that we may have left in it.
    original: str | None
    written: list[str]
    # By variable; the empty name stands for a file that is one line.
    marks: dict[str, Marks]
    # What a file that we created started from.
    seed: NotRequired[str]


# What a loader must remember in order to take our arguments out again, by path.
Notes = dict[str, FileNote]


class StoredEdit(TypedDict):
    add: list[str]
    remove: list[str]


class LoaderState(TypedDict):
    # What the loader's files hold of ours.
    edit: StoredEdit
    notes: Notes
    # The line that was running when we first changed it.
    before_us: list[str] | None
    # Set while its files are being written.
    unfinished: NotRequired[bool]


class Failure(TypedDict):
    line: list[CmdlineItem]
    # The line that it was to replace.
    good: list[CmdlineItem]
    cause: str


class Armed(TypedDict):
    boot_id: str
    # What the default line has in place of the trial's arguments.
    default_args: NextBoot
    # Whether the trial is loaded for kexec, rather than chosen in the boot menu.
    by_kexec: NotRequired[bool]


class Menu(TypedDict):
    """Where our entries in the boot menu are."""

    loader: str
    place: str
    # Whether their file is there only for us.
    created: bool


class Fallback(TypedDict):
    """The menu entry with the last good line."""

    line: list[CmdlineItem]
    kernel: str
    text: str


class Trials(TypedDict):
    """A line is known by the items that make it."""

    # The last line that is known to boot, and the line of the default entry.
    good: list[CmdlineItem]
    default: list[CmdlineItem]
    # The wanted line while it is kept from being the default, and what it has in place of the default's arguments.
    held: list[CmdlineItem]
    held_args: NextBoot
    armed: Armed | None
    failures: list[Failure]
    menu: Menu | None
    fallback: Fallback | None


class CmdlineLedger(Ledger, total=False):
    # By name, each loader that we have changed.
    loaders: dict[str, LoaderState]
    trial: Trials


def key(name: str) -> str:
    return f"cmdline:{name}"


def items_in(record: Record, name: str) -> list[CmdlineItem]:
    return cast(list[CmdlineItem], record.items_of(key(name)))


def ledger_in(record: Record, name: str) -> CmdlineLedger:
    return cast(CmdlineLedger, record.ledgers.get(key(name), {}))


def no_trials() -> Trials:
    return Trials(good=[], default=[], held=[], held_args={}, armed=None, failures=[], menu=None, fallback=None)
