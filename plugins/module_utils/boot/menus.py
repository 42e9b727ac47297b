# SPDX-License-Identifier: GPL-3.0-or-later
"""Our own entries in each loader's menu, and the commands that boot one of them once."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import ClassVar

from ..errors import EpycError
from . import grubenv
from .loader import BootMenu, Entry

# Loaders that sort by name take the highest for the default, and no machine id is lower than `a-`.
GOOD = "a-epyc-good"
TRIAL = "a-epyc-trial"
_TITLES = {GOOD: "Last good command line (ccx.epyc)", TRIAL: "Trial boot (ccx.epyc)"}


class GrubMenu(BootMenu):
    """GRUB clears `next_entry` before it boots that entry, if it can write its environment block."""

    # What grub.cfg must mention.
    needs: ClassVar[tuple[str, ...]] = ("next_entry",)

    @property
    def config(self) -> str:
        raise NotImplementedError

    @property
    def environment(self) -> str:
        return f"{posixpath.dirname(self.config)}/grubenv"

    def obstacle(self) -> str | None:
        config = self.host.read(self.config) or ""
        if missing := [word for word in self.needs if word not in config]:
            return f"{self.config} does not read {missing[0]}"
        if not self.host.exists(self.environment):
            return f"{self.environment} is missing"
        path = self.host.resolve(self.environment)
        for target, is_safe in (("abstraction", lambda found: not found), ("fs", _is_writable_by_grub)):
            done = self.host.query([self._tool("probe"), f"--target={target}", path])
            if done is None or done.rc:
                return f"{self._tool('probe')} cannot tell what {path} lies on"
            if not is_safe(done.out.split()):
                return f"GRUB cannot write {path} on {' and '.join(done.out.split())}, so it would try for ever"
        return None

    def other_next_entry(self) -> str:
        return "" if self._next_entry() in (TRIAL, self.entry_id(TRIAL)) else self._next_entry()

    def command_to_arm(self) -> list[str]:
        return [self._tool("reboot"), self.entry_id(TRIAL)]

    def require_armed(self) -> None:
        if self._next_entry() != self.entry_id(TRIAL):
            raise EpycError(f"{self._tool('reboot')} did not set next_entry in {self.environment}")

    def command_to_disarm(self) -> list[str] | None:
        is_ours = "next_entry" in grubenv.parse(self.host.read(self.environment)) and not self.other_next_entry()
        return [self._tool("editenv"), self.environment, "unset", "next_entry"] if is_ours else None

    def _next_entry(self) -> str:
        return grubenv.parse(self.host.read(self.environment)).get("next_entry", "")

    def _tool(self, name: str) -> str:
        return f"grub2-{name}" if self.host.which(f"grub2-{name}") else f"grub-{name}"


class CustomCfg(GrubMenu):
    """Marked blocks in custom.cfg, which grub.cfg reads last and no update rewrites. The place is grub.cfg."""

    needs = ("next_entry", "custom.cfg")

    @staticmethod
    def place_for(model: Entry) -> str:
        return model.path

    @property
    def config(self) -> str:
        return self.place

    @property
    def custom(self) -> str:
        return f"{posixpath.dirname(self.place)}/custom.cfg"

    def render(self, name: str, model: Entry, args: Sequence[str]) -> str:
        # These would make the entry the default, or have Ubuntu wait in its menu or try again after a failure.
        body = re.sub(r"(?m)^([ \t]*)(?:savedefault|recordfail|initrdfail)[ \t]*$", r"\1true", model.text)
        body = body.replace('[ "${initrdfail}" = 1 ]', "true")
        body = re.sub(
            r"(?m)^([ \t]*(?:linux|linuxefi|linux16|module2?)[ \t]+(?:--nounzip )?" + re.escape(model.kernel) + ").*",
            lambda match: " ".join([match[1], *args]),
            body,
        )
        return f"menuentry '{_TITLES[name]}' --id {name}{self._access(model)} {{\n{body}}}\n"

    def file(self, name: str) -> str:
        return self.custom

    def read(self, name: str) -> str | None:
        match = _block(name).search(self.host.read(self.custom) or "")
        return match[1] if match else None

    def with_entry(self, name: str, text: str | None) -> str | None:
        old = self.host.read(self.custom)
        before, *_, after = _block(name).split(old or "", 1) if self.read(name) is not None else (old or "", "")
        block = f"\n### BEGIN {name} ###\n{text}### END {name} ###\n" if text else ""
        joint = "\n" if before and after and not block and not before.endswith("\n") and after[0] != "\n" else ""
        return (before + block + joint + after) or (None if old is None or self.stored["created"] else "")

    def _access(self, model: Entry) -> str:
        """Behind a GRUB password, only an unrestricted entry boots unattended."""
        heads = (text for text in (self.host.read(self.place) or "").splitlines() if "menuentry " in text)
        head = next((text for text in heads if (model.id or model.title) in text), "")
        return " --unrestricted" if "--unrestricted" in head else ""


class EntryFiles(BootMenu):
    """A file for each entry, after the Boot Loader Specification. The place is their folder."""

    @staticmethod
    def place_for(model: Entry) -> str:
        return posixpath.dirname(model.path)

    def render(self, name: str, model: Entry, args: Sequence[str]) -> str:
        # Without `version` and `sort-key` the entry sorts last, and no tool takes it for a kernel's own.
        own = ("title", "options", "version", "sort-key", "machine-id", "id", "grub_hotkey")
        kept = [text for text in model.text.splitlines() if text.split() and text.split()[0] not in own]
        return "\n".join([f"title {_TITLES[name]}", *kept, f"options {' '.join(args)}", ""])

    def file(self, name: str) -> str:
        return f"{self.place}/{self.entry_id(name)}.conf"

    def read(self, name: str) -> str | None:
        return self.host.read(self.file(name))

    def with_entry(self, name: str, text: str | None) -> str | None:
        return text


def _is_writable_by_grub(file_system: list[str]) -> bool:
    return not {"zfs", "btrfs"} & set(file_system)


def _block(name: str) -> re.Pattern[str]:
    """It starts with its own newline, so that taking it out gives back a file that ended without one."""
    return re.compile(rf"\n?### BEGIN {name} ###\n(.*?)### END {name} ###\n?", re.DOTALL)
