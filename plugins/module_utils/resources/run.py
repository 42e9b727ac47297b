# SPDX-License-Identifier: GPL-3.0-or-later
"""What a resource may use during one pass over a host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum

from ..host import Host
from ..record.store import Record


class Mode(Enum):
    APPLY = "apply"
    # Check mode, and the pass before every APPLY in which refusals surface.
    CHECK = "check"
    # As CHECK, with the costlier look at each effect.
    VERIFY = "verify"
    # From our units, at boot or hotplug: live values only.
    BOOT = "boot"

    @property
    def is_dry(self) -> bool:
        return self in (Mode.CHECK, Mode.VERIFY)


class Run:
    def __init__(self, host: Host, record: Record, mode: Mode) -> None:
        self.dry = mode.is_dry
        self.host = host.without_writes() if self.dry else host
        self.record = record
        self.mode = mode
        self.warnings: list[str] = []
        # What was to be undone and stays for good, and why.
        self.left: list[str] = []
        # The keys of the resources that have failed so far.
        self.failed: set[str] = set()
        # The slices that keep every CPU for now, because work that is due to leave them has not been restarted.
        self.unconfined: set[str] = set()
        # By page size and node: the counts that a check expects its pools to reach, and what its guests need so far.
        self.coming_pages: dict[tuple[int, str], int] = {}
        self.needed_pages: Counter[tuple[int, str]] = Counter()
        # What is asked of some resources beyond their items, by key, such as a step of the trial boot.
        self.events: Mapping[str, object] = {}

    @classmethod
    def start(cls, host: Host, mode: Mode) -> Run:
        return cls(host, Record(host.without_writes() if mode.is_dry else host), mode)

    def save(self) -> None:
        """Make the ledgers durable. Call it before the write that they describe."""
        if not self.dry:
            self.record.save()

    def write_file(self, path: str, content: str | bytes, mode: int | None = None) -> None:
        self.record.make_parents(path)
        self.host.replace(path, content, mode)

    def later(self, argv: Sequence[str]) -> None:
        """Queue a command for the end of this stage. Once saved, a later run makes up for it if this one dies."""
        if list(argv) not in self.record.todo:
            self.record.todo.append(list(argv))

    def command(self, argv: Sequence[str]) -> None:
        """Run a command that changes the host. Without a running systemd, those that talk to it are listed instead."""
        if argv[0] in ("systemctl", "udevadm") and not self.host.has_systemd():
            self.host.skip(argv)
        else:
            self.host.run(argv)
