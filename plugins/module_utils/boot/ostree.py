# SPDX-License-Identifier: GPL-3.0-or-later
"""rpm-ostree: `rpm-ostree kargs` stages a deployment with the new line."""

from __future__ import annotations

import shlex

from ..errors import EpycError, NotApplicable
from ..host import Host
from . import line, rewrite
from .line import Edit
from .loader import Entry, Line, Loader, Signs, Update
from .sources import FirstLine
from .stored import Marks, Notes

_KARGS = ["rpm-ostree", "kargs"]
_NOT_IN_FILES = "rpm-ostree keeps the line in its deployments, which a sysroot cannot change"
_SOURCE = FirstLine("the output of `rpm-ostree kargs`")
# `BOOT_IMAGE=(hd0,gpt3)/ostree/OS-CHECKSUM/vmlinuz-VERSION`
_OVERHEAD = 160


class RpmOstree(Loader):
    name = "rpm-ostree"
    no_trial = "rpm-ostree makes every new deployment the default"

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        return host.exists("/run/ostree-booted")

    def entries(self) -> list[Entry]:
        return [Entry(_SOURCE.path, _SOURCE.words(self._staged()), _OVERHEAD, title="the next deployment")]

    def lines(self) -> list[Line]:
        return list(self.entries())

    def update_for(self, edit: Edit, notes: Notes) -> Update:
        self.host.require_commands([*_KARGS, *(f"--append={arg}" for arg in edit.add)], _NOT_IN_FILES)
        text, old = self._staged(), notes["kargs"]["marks"][""] if notes else None
        planned, marks = rewrite.apply(_SOURCE, rewrite.undo(_SOURCE, text, old) if old else text, edit, self.last_cpu)
        now = _SOURCE.words(text)
        options = _options(now, _SOURCE.words(planned))
        after = _result(now, options)
        if old and not options and (old["added"], len(old["removed"])) == (marks["added"], len(marks["removed"])):
            marks = old
        update = Update([Line(_SOURCE.path, after, _OVERHEAD)], {}, _notes(marks), _notes(rewrite.either(old, marks)))
        if options:
            update.commands, update.undo_commands = [_KARGS + options], [_KARGS + _options(after, now)]
        return update

    def _staged(self) -> str:
        done = self.host.query(_KARGS)
        if done is None and self.host.is_capture:
            raise NotApplicable(_NOT_IN_FILES)
        if done is None or done.rc:
            raise EpycError(f"`{shlex.join(_KARGS)}` failed: {done.err.strip() if done else 'it is not installed'}")
        return done.out


def _notes(marks: Marks) -> Notes:
    return {"kargs": {"original": None, "written": [], "marks": {"": marks}}}


def _options(old: list[str], new: list[str]) -> list[str]:
    """The tool deletes, then appends. Order matters only among arguments with one label, so only those are compared."""
    deleted, appended = [], []
    for name in dict.fromkeys(map(line.label, new + old)):
        before, after = line.labelled(old, name), line.labelled(new, name)
        kept: list[str] = []
        for arg in before:
            # A repeated argument cannot be deleted singly.
            is_safe = before.count(arg) == 1 or before == after
            if is_safe and after[len(kept) : len(kept) + 1] == [arg]:
                kept.append(arg)
            else:
                deleted.append(arg)
        appended += after[len(kept) :]
    return [*(f"--delete={arg}" for arg in deleted), *(f"--append={arg}" for arg in appended)]


def _result(args: list[str], options: list[str]) -> list[str]:
    args = list(args)
    for action, _, arg in (option.partition("=") for option in options):
        if action == "--delete":
            args.remove(arg)
        else:
            args.append(arg)
    return args
