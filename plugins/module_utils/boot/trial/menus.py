# SPDX-License-Identifier: GPL-3.0-or-later
"""Our own entries in each loader's menu, and booting one of them once."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import ClassVar

from ... import systemd
from ...change.run import Run
from ...errors import EpycError
from ...host import Host
from .. import efi, grub2, grubenv, proxmox
from ..loader import Entry, Loader
from . import timer
from .state import Menu

# Loaders that sort by name take the highest for the default, and no machine id is lower than `a-`.
GOOD = "a-epyc-good"
TRIAL = "a-epyc-trial"
_TITLES = {GOOD: "Last good command line (ccx.epyc)", TRIAL: "Trial boot (ccx.epyc)"}
_EFI_VARIABLES = "/sys/firmware/efi/efivars"
XEN = "the host boots Xen, whose own line and panics a trial does not cover"
_NO_ONE_SHOT = {
    "proxmox": "proxmox-boot-tool can pin a kernel for the next boot, but not a command line",
    "rpm-ostree": "rpm-ostree makes every new deployment the default",
}


class BootMenu:
    def __init__(self, host: Host, menu: Menu) -> None:
        self.host, self.menu, self.place = host, menu, menu["place"]

    def render(self, name: str, model: Entry, args: Sequence[str]) -> str:
        """An entry that boots the model's kernel with other arguments."""
        raise NotImplementedError

    def file(self, name: str) -> str:
        """Where an entry of ours is written."""
        raise NotImplementedError

    def read(self, name: str) -> str | None:
        raise NotImplementedError

    def write(self, run: Run, name: str, text: str | None) -> None:
        raise NotImplementedError

    def obstacle(self) -> str | None:
        """Why an entry cannot be booted just once."""
        raise NotImplementedError

    def boot_once(self) -> None:
        raise NotImplementedError

    def cancel_boot_once(self) -> None:
        raise NotImplementedError


class Grub(BootMenu):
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
        return None if self._next_entry() in ("", TRIAL) else f"GRUB is already set to boot {self._next_entry()!r} next"

    def boot_once(self) -> None:
        self.host.run([self._tool("reboot"), TRIAL])
        if self._next_entry() != TRIAL:
            raise EpycError(f"{self._tool('reboot')} did not set next_entry in {self.environment}")

    def cancel_boot_once(self) -> None:
        if grubenv.parse(self.host.read(self.environment)).get("next_entry") in ("", TRIAL):
            self.host.run([self._tool("editenv"), self.environment, "unset", "next_entry"])

    def _next_entry(self) -> str:
        return grubenv.parse(self.host.read(self.environment)).get("next_entry", "")

    def _tool(self, name: str) -> str:
        return f"grub2-{name}" if self.host.which(f"grub2-{name}") else f"grub-{name}"


class GrubScript(Grub):
    """Marked blocks in custom.cfg, which grub.cfg reads last and no update rewrites. The place is grub.cfg."""

    needs = ("next_entry", "custom.cfg")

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

    def write(self, run: Run, name: str, text: str | None) -> None:
        old = self.host.read(self.custom)
        before, *_, after = _block(name).split(old or "", 1) if self.read(name) is not None else (old or "", "")
        block = f"\n### BEGIN {name} ###\n{text}### END {name} ###\n" if text else ""
        joint = "\n" if before and after and not block and not before.endswith("\n") and after[0] != "\n" else ""
        new = before + block + joint + after
        if old is None and new:
            self.menu["created"] = True
            run.save()
        if not new and self.menu["created"]:
            self.host.remove(self.custom)
        elif new != (old or ""):
            run.write_file(self.custom, new)
        self.host.discard_scratch(self.custom)

    def _access(self, model: Entry) -> str:
        """Behind a GRUB password, only an unrestricted entry boots unattended."""
        heads = (text for text in (self.host.read(self.place) or "").splitlines() if "menuentry " in text)
        head = next((text for text in heads if (model.id or model.title) in text), "")
        return " --unrestricted" if "--unrestricted" in head else ""


class EntryFiles(BootMenu):
    """A file for each entry, after the Boot Loader Specification. The place is their folder."""

    def render(self, name: str, model: Entry, args: Sequence[str]) -> str:
        # Without `version` and `sort-key` the entry sorts last, and no tool takes it for a kernel's own.
        own = ("title", "options", "version", "sort-key", "machine-id", "id", "grub_hotkey")
        kept = [text for text in model.text.splitlines() if text.split() and text.split()[0] not in own]
        return "\n".join([f"title {_TITLES[name]}", *kept, f"options {' '.join(args)}", ""])

    def file(self, name: str) -> str:
        return f"{self.place}/{name}.conf"

    def read(self, name: str) -> str | None:
        return self.host.read(self.file(name))

    def write(self, run: Run, name: str, text: str | None) -> None:
        if text is None:
            self.host.remove(self.file(name))
        else:
            run.write_file(self.file(name), text)


class GrubBls(EntryFiles, Grub):
    @property
    def config(self) -> str:
        return grub2.find_config(self.host)


class SystemdBoot(EntryFiles):
    def obstacle(self) -> str | None:
        if not efi.loader_variable(self.host, "LoaderInfo").startswith("systemd-boot"):
            return "this boot did not come from systemd-boot, and another loader may ignore a one-shot entry"
        if not self.host.which("bootctl"):
            return "bootctl is not installed"
        if not self.host.is_dir(_EFI_VARIABLES) or self.host.is_read_only(_EFI_VARIABLES):
            return "the EFI variables cannot be written"
        return None if self._next_entry() in ("", f"{TRIAL}.conf") else "systemd-boot already has a one-shot entry"

    def boot_once(self) -> None:
        self.host.run(["bootctl", "set-oneshot", f"{TRIAL}.conf"])

    def cancel_boot_once(self) -> None:
        if self._next_entry() == f"{TRIAL}.conf":
            self.host.run(["bootctl", "set-oneshot", ""])

    def _next_entry(self) -> str:
        return efi.loader_variable(self.host, "LoaderEntryOneShot")


_MENUS: dict[str, type[BootMenu]] = {
    "grub": GrubScript,
    "grub2": GrubScript,
    "grub-bls": GrubBls,
    "systemd-boot": SystemdBoot,
    "sdbootutil": SystemdBoot,
}


def locate(loader: Loader) -> Menu | None:
    """Where our entries would go; None for a loader whose menu we cannot add to."""
    entries = loader.entries() if loader.name in _MENUS else []
    if not entries or not entries[0].text:
        return None
    path = entries[0].path
    place = path if _MENUS[loader.name] is GrubScript else posixpath.dirname(path)
    return Menu(loader=loader.name, place=place, created=False)


def open_menu(host: Host, menu: Menu) -> BootMenu:
    return _MENUS[menu["loader"]](host, menu)


def obstacle(loader: Loader) -> str | None:
    """Why this host cannot boot a line just once and come back from it."""
    host, menu = loader.host, locate(loader)
    if not host.runs_commands:
        return "no command runs on a sysroot"
    if host.exists(proxmox.PARTITIONS):
        return _NO_ONE_SHOT["proxmox"]
    if menu is None:
        return _NO_ONE_SHOT.get(loader.name, f"the default entry of {loader.name} cannot be copied")
    if re.search(r"(?m)^\s*multiboot", loader.default_entry().text):
        return XEN
    if not systemd.is_running(host):
        return "systemd is not running, so no timer could end the trial"
    if masked := [path for path in timer.units(0) if host.readlink(path)]:
        return f"{masked[0]} is masked, so no timer could end the trial"
    return open_menu(host, menu).obstacle()


def _is_writable_by_grub(file_system: list[str]) -> bool:
    return not {"zfs", "btrfs"} & set(file_system)


def _block(name: str) -> re.Pattern[str]:
    """It starts with its own newline, so that taking it out gives back a file that ended without one."""
    return re.compile(rf"\n?### BEGIN {name} ###\n(.*?)### END {name} ###\n?", re.DOTALL)
