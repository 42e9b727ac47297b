# SPDX-License-Identifier: GPL-3.0-or-later
"""What every boot loader offers. A loader reads and plans; `resources/boot_files.py` does the writing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ..errors import EpycError
from ..host import Host
from . import cpu_lists
from .line import Edit
from .stored import Menu, Notes


class Signs(NamedTuple):
    """What this boot has left behind about its loader. Both are false where it has left nothing."""

    by_systemd_boot: bool
    by_grub: bool
    # A loader that we do not know has named itself.
    by_other: bool


@dataclass
class Line:
    """A command line that some future boot gets."""

    # The file that holds it.
    path: str
    # With the loader's variables expanded.
    args: list[str]
    # The bytes that the loader puts in front, such as BOOT_IMAGE=.
    overhead: int = 0
    # The file that an argument comes from, where that is not `path`.
    origins: dict[str, str] = field(default_factory=dict)
    # Whether a condition or a command in the source files may give other arguments than these.
    is_uncertain: bool = False


@dataclass
class Entry(Line):
    """An entry of the boot menu. `kernel` and `initrds` are as the loader sees them, not as the host does."""

    id: str = ""
    title: str = ""
    kernel: str = ""
    initrds: list[str] = field(default_factory=list)
    # The entry as it is written: a whole BLS file, or the body of a `menuentry`.
    text: str = ""
    # Its arguments with GRUB's variables unexpanded, where a copy of the entry can use those too.
    written: list[str] | None = None


@dataclass
class Update:
    # The lines once the plan is carried out, the default one first.
    lines: list[Line]
    # The text of each file that the loader looks after, in the order of writing; None for no file.
    files: dict[str, str | None] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    # The notes while the files are being written, which must cover the old content and the new.
    interim_notes: Notes = field(default_factory=dict)
    # For a loader that is changed by commands rather than through files.
    commands: list[list[str]] = field(default_factory=list)
    undo_commands: list[list[str]] = field(default_factory=list)


class BootMenu:
    """How a loader takes entries of ours, and boots one of them once."""

    def __init__(self, host: Host, stored: Menu) -> None:
        self.host, self.stored, self.place = host, stored, stored["place"]

    @staticmethod
    def place_for(model: Entry) -> str:
        """Where our entries go, given the default one."""
        raise NotImplementedError

    def render(self, name: str, model: Entry, args: Sequence[str]) -> str:
        """An entry that boots the model's kernel with other arguments."""
        raise NotImplementedError

    def entry_id(self, name: str) -> str:
        """What the loader calls an entry of ours."""
        return name

    def file(self, name: str) -> str:
        """Where an entry of ours is written."""
        raise NotImplementedError

    def former_file(self, name: str) -> str | None:
        """Where release 1.0.0 wrote it, if that was elsewhere."""
        return None

    def read(self, name: str) -> str | None:
        raise NotImplementedError

    def with_entry(self, name: str, text: str | None) -> str | None:
        """What its file is to hold with this text for the entry, or without the entry. None is no file."""
        raise NotImplementedError

    def obstacle(self) -> str | None:
        """Why an entry cannot be booted just once."""
        raise NotImplementedError

    def other_next_entry(self) -> str:
        """An entry that someone else has chosen for the next boot."""
        raise NotImplementedError

    def command_to_arm(self) -> list[str]:
        """Has the next boot, and only that, take the trial's entry."""
        raise NotImplementedError

    def require_armed(self) -> None:
        """For a tool that can report success without having done that."""

    def command_to_disarm(self) -> list[str] | None:
        raise NotImplementedError


class Loader:
    name: ClassVar[str]
    # How it takes an entry of ours and boots that once; or None, with the reason. kexec can stand in for it.
    menu: ClassVar[type[BootMenu] | None] = None
    no_trial: ClassVar[str] = ""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.last_cpu = cpu_lists.last_cpu(host)

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        """Whether the host boots with it, given that no loader before it in `detect.LOADERS` has said so."""
        raise NotImplementedError

    def entries(self) -> list[Entry]:
        """What the loader would boot now, the default first, without rescue entries, other systems' or our own."""
        raise NotImplementedError

    def default_entry(self) -> Entry:
        for entry in self.entries():
            return entry
        raise EpycError(f"the boot loader ({self.name}) has no entry for a Linux kernel")

    def lines(self) -> list[Line]:
        """The lines that the loader's source files give now, for installed and future kernels, the default first."""
        raise NotImplementedError

    def as_booted(self, entry: Entry, args: Sequence[str]) -> list[str]:
        """What the kernel would be handed if the entry had these arguments."""
        return list(args)

    def obstacles(self) -> list[str]:
        """Why arguments would not arrive on this host. None of these stops a revert."""
        return []

    def update_for(self, edit: Edit, notes: Notes) -> Update:
        """How to get from what `notes` says we did before to `edit`. An empty edit undoes everything."""
        raise NotImplementedError

    def generator(self) -> Sequence[str]:
        """The command that turns the source files into entries; empty where we edit the entries themselves."""
        return ()

    def runs_generator(self) -> bool:
        """Whether the entries will follow the source files. On a sysroot they stay as they are."""
        return bool(self.generator()) and self.host.can_run(self.generator())

    def generated(self) -> list[str]:
        """The files that the generator writes, where they are known, to put back if it goes wrong."""
        return []


def grub_overhead(kernel: str) -> int:
    """Red Hat's GRUB also names the device."""
    return len(f"BOOT_IMAGE=(hd10,gpt10){kernel} ")
