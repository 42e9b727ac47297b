# SPDX-License-Identifier: GPL-3.0-or-later
"""Our two entries in the boot menu: the last good line, and the line on trial."""

from __future__ import annotations

import copy
import posixpath
import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..boot import detect, line, menus, own_words, pending, proxmox
from ..boot.loader import BootMenu, Loader
from ..boot.stored import CmdlineItem, Fallback, Menu, NextBoot, Trials
from ..boot.trial_states import same
from ..errors import NotApplicable
from ..resources.cmdline import Cmdline
from . import kernel_hook, kexec, timer

UNDER_XEN = "the host boots Xen, whose own line and panics a trial does not cover"


class Way(NamedTuple):
    # Why there is none.
    obstacle: str | None
    by_kexec: bool = False


class Entries:
    def __init__(self, cmdline: Cmdline, trials: Trials) -> None:
        self.cmdline, self.trials, self.run, self.host = cmdline, trials, cmdline.run, cmdline.host

    @cached_property
    def loader(self) -> Loader:
        return self.cmdline.find_loader(next((item["loader"] for item in self.cmdline.items if "loader" in item), None))

    def has_loader(self) -> bool:
        try:
            return bool(self.loader)
        except NotApplicable:
            return False

    def line_with(self, items: list[CmdlineItem], *, as_written: bool = False, is_past: bool = False) -> list[str]:
        """The default entry's arguments as they would be with these items.

        A line that `is_past` gets nothing that has been put into the sources and has not yet reached the entry.
        """
        state, edit = self.cmdline.ledger.get("loaders", {}).get(self.loader.name), pending.edit_of(items)
        lines = self.loader.update_for(edit, copy.deepcopy(state["notes"]) if state else {}).lines
        if not (lines and (entries := self.loader.entries())):
            return lines[0].args if lines else []
        goal = replace(lines[0], is_uncertain=True) if is_past else lines[0]
        now = self.loader.lines()[0]
        return own_words.edited(entries[0], now, goal, pending.edit_in(state), edit, as_written=as_written)

    def differences(self, origin: list[CmdlineItem], goal: list[CmdlineItem]) -> NextBoot:
        """What the line has with `goal`, wherever that differs from `origin`."""
        old, new, args = pending.edit_of(origin), pending.edit_of(goal), self.line_with(goal)
        labels = dict.fromkeys(old.labels() + new.labels())
        return {name: line.labelled(args, name) for name in labels if old.about(name) != new.about(name)}

    def way(self, may_kexec: bool = True) -> Way:
        """How this host can boot a line just once and come back from it."""
        if self.host.is_capture:
            return Way("no command runs on a sysroot")
        entry = next(iter(self.loader.entries()), None)
        if entry and re.search(r"(?m)^\s*multiboot", entry.text):
            return Way(UNDER_XEN)
        place = self._locate()
        if place and (other := self._open(place).other_next_entry()):
            return Way(f"the boot loader is already set to boot {other!r} next")
        if self.host.exists(proxmox.PARTITIONS):
            # Also under GRUB: the tool copies the menu to partitions that GRUB then reads.
            cause: str | None = proxmox.Proxmox.no_trial
        elif place is None:
            cause = self.loader.no_trial or f"the default entry of {self.loader.name} cannot be copied"
        else:
            cause = self._open(place).obstacle()
        if cause is None:
            return Way(timer.obstacle(self.host))
        if not (entry and entry.kernel):
            return Way(cause)
        second = kexec.obstacle(self.host, entry, self._is_loaded()) if may_kexec else "epyc_reboot_kexec is off"
        return Way(f"{cause}, and {second}") if second else Way(timer.obstacle(self.host), by_kexec=True)

    def keep_fallback(self) -> bool:
        """Have an entry with the last good line, on the kernel that it last ran with for as long as that is there."""
        if (menu := self._current_menu()) is None:
            return False
        kept, good = self.trials["fallback"], self.trials["good"]
        if not (kept and same(kept["line"], good) and self._has_kernel(kept["kernel"], menu.place)):
            model = self.loader.default_entry()
            args = self.line_with(good, as_written=True, is_past=True)
            kept = Fallback(line=good, kernel=model.kernel, text=menu.render(menus.GOOD, model, args))
            self.trials["fallback"] = kept
        if menu.read(menus.GOOD) == kept["text"]:
            return False
        self._write(menu, menus.GOOD, kept["text"])
        return True

    def drop_fallback(self) -> bool:
        if not (self.trials["menu"] and self.trials["fallback"]):
            return False
        menu = self._open(self.trials["menu"])
        was_there = self._has(menu, menus.GOOD)
        self._write(menu, menus.GOOD, None)
        self.trials["fallback"] = None
        return was_there

    def refresh_fallback(self) -> bool:
        """Keep the entry right for as long as it is there. One that the operator has taken away stays away."""
        stored = self.trials["menu"] if self.trials["fallback"] else None
        return bool(stored and self._has(self._open(stored), menus.GOOD) and self.keep_fallback())

    def arm(self, args: list[str], by_kexec: bool) -> None:
        """Have the next boot take these arguments. There must be no obstacle."""
        model = self.loader.default_entry()
        if by_kexec:
            kexec.load(self.host, model, self.loader.as_booted(model, args))
        elif menu := self._current_menu():
            self._write(menu, menus.TRIAL, menu.render(menus.TRIAL, model, args))
            self.host.run(menu.command_to_arm())
            menu.require_armed()

    def disarm(self) -> None:
        if self._is_loaded():
            kexec.unload(self.host)
        if self.trials["menu"]:
            menu = self._open(self.trials["menu"])
            if command := menu.command_to_disarm():
                self.host.run(command)
            self._write(menu, menus.TRIAL, None)

    def _is_loaded(self) -> bool:
        """Whether a kernel that waits for kexec would be ours."""
        armed = self.trials["armed"]
        return bool(armed and armed.get("by_kexec") and armed["boot_id"] == self.host.boot_id())

    def _has(self, menu: BootMenu, name: str) -> bool:
        former = menu.former_file(name)
        return menu.read(name) is not None or bool(former and self.host.exists(former))

    def _locate(self) -> Menu | None:
        """Where our entries would go; None for a loader whose menu we cannot add to."""
        entries = self.loader.entries() if self.loader.menu else []
        if not (self.loader.menu and entries and entries[0].text):
            return None
        return Menu(loader=self.loader.name, place=self.loader.menu.place_for(entries[0]), created=False)

    def _open(self, stored: Menu) -> BootMenu:
        return (detect.LOADERS[stored["loader"]].menu or BootMenu)(self.host, stored)

    def _current_menu(self) -> BootMenu | None:
        """The menu of the loader in use. The ledger names it, so that a later run finds our entries there."""
        found, known = self._locate(), self.trials["menu"]
        if known and (not found or (known["loader"], known["place"]) != (found["loader"], found["place"])):
            self.drop_fallback()
            known = None
        self.trials["menu"] = stored = known or found
        return self._open(stored) if stored else None

    def _write(self, menu: BootMenu, name: str, text: str | None) -> None:
        path = menu.file(name)
        if text:
            self.host.require_regular(path)
            self.host.require_changeable(path)
        if self.run.dry:
            return
        old, new = self.host.read(path), menu.with_entry(name, text)
        if text:
            menu.stored["created"] |= old is None
            self.run.save()
        if new is None:
            self.host.remove(path)
        elif new != old:
            self.run.write_file(path, new)
        self.host.discard_scratch(path)
        if former := menu.former_file(name):
            self.host.remove(former)
        if name == menus.GOOD:
            (kernel_hook.install if text else kernel_hook.remove)(self.run)

    def _has_kernel(self, kernel: str, place: str) -> bool:
        """A loader counts paths from the root of a file system, which holds loader/entries or grub/grub.cfg."""
        root = posixpath.dirname(posixpath.dirname(place))
        paths = (root + kernel, f"/boot/{posixpath.basename(kernel)}")
        return any(map(self.host.exists, paths)) or kernel == self.loader.default_entry().kernel
