# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out a loader's update: write, generate, read back, and put everything back if that goes wrong."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from ..boot import detect, refusals
from ..boot.line import Edit
from ..boot.loader import Loader, Update
from ..errors import EpycError, NotApplicable, explain
from ..host import Host
from .run import Run

_SPARE_BYTES = 64 << 10


class NotRestored(EpycError):
    """A failure after which the old files could not all be put back."""


def differing(host: Host, update: Update) -> dict[str, str | None]:
    return {path: text for path, text in update.files.items() if host.read(path) != text}


def obstacles(loader: Loader, update: Update, edit: Edit) -> Iterator[str]:
    """Why the update cannot be carried out."""
    host = loader.host
    for path, text in differing(host, update).items():
        try:
            if text is not None:
                host.require_regular(path)
            if not host.is_read_only(path):
                host.require_changeable(path)
        except EpycError as error:
            yield str(error)
    if host.is_capture or _is_uninstalled(loader, edit):
        return
    locked = filter(host.is_read_only, [*differing(host, update), *loader.generated()])
    # One file speaks for /boot, and one for /etc.
    for path in {path.split("/")[1]: path for path in locked}.values():
        yield f"{path} is on a read-only file system; mount it read-write, then run again"
    # grub-mkconfig copies its output over grub.cfg, which a full disk would leave cut short.
    for path in filter(host.exists, loader.generated()):
        disk = os.statvfs(host.path(path))
        needed = 2 * len(host.read_bytes(path) or b"") + _SPARE_BYTES
        if disk.f_blocks and disk.f_bfree * disk.f_frsize < needed:
            yield f"the file system of {path} is full; free {needed >> 10} KiB there, then run again"
    for program in loader.generator()[:1]:
        if not host.which(program):
            yield f"{program} is not installed; if {loader.name} is not the loader, set epyc_boot_loader"


def install(run: Run, loader: Loader, update: Update, edit: Edit) -> None:
    host = run.host
    changes = differing(host, update)
    if _is_uninstalled(loader, edit):
        _write(run, changes)
        return
    before = {path: host.read(path) for path in (*loader.generated(), *changes)}
    # Where a tool's files are out of our reach, only the tool can put them back.
    entries = loader.entries() if (update.commands or loader.generator()) and not loader.generated() else None
    try:
        _write(run, changes)
        for argv in filter(None, [*update.commands, loader.generator()]):
            host.run(argv)
        if not host.is_capture or (not loader.generator() and loader.entries()):
            _read_back(loader, edit)
    except (EpycError, OSError) as error:
        try:
            _write(run, {path: text for path, text in before.items() if host.read(path) != text})
            if entries is not None and loader.entries() != entries:
                _undo_tools(loader, update)
        except (EpycError, OSError) as second:
            raise NotRestored(
                f"{explain(error)}. Putting the old boot files back failed too ({explain(second)}); "
                "mend the cause and run again before any reboot"
            ) from error
        raise EpycError(f"{explain(error)}. The boot files are as they were.") from error


def _is_uninstalled(loader: Loader, edit: Edit) -> bool:
    """Whether we are leaving a loader that another has replaced. One whose /boot is only unmounted must still fail."""
    if edit != Edit() or loader.host.is_capture:
        return False
    if all(map(loader.host.which, loader.generator()[:1])) and loader.entries():
        return False
    try:
        return detect.detect(loader.host).name != loader.name
    except (EpycError, NotApplicable):
        return False


def _write(run: Run, files: dict[str, str | None]) -> None:
    for path, text in files.items():
        if text is None:
            run.host.remove(path)
        else:
            run.write_file(path, text)


def _read_back(loader: Loader, edit: Edit) -> None:
    for entry in loader.entries() or [loader.default_entry()]:
        if faults := refusals.faults([entry], edit, loader.last_cpu):
            after = f"after `{shlex.join(loader.generator())}`, " if loader.generator() else ""
            raise EpycError(f"{after}the entry {entry.title or entry.id!r} is wrong: {'; '.join(faults)}")


def _undo_tools(loader: Loader, update: Update) -> None:
    for argv in filter(None, [*update.undo_commands, loader.generator()]):
        loader.host.run(argv)
