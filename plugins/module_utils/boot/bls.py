# SPDX-License-Identifier: GPL-3.0-or-later
"""Entries in the form of the Boot Loader Specification, as systemd-boot and Red Hat's GRUB read them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from ..host import Host
from . import line
from .loader import Entry, Line
from .rewrite import Read
from .sources import CmdlineFile, Options, bls_key

KERNEL_CMDLINE = "/etc/kernel/cmdline"
VENDOR_CMDLINE = "/usr/lib/kernel/cmdline"
_NOT_OURS_TO_EDIT = re.compile(r"rescue|recovery|^(~?a-)?epyc-", re.IGNORECASE)
# kernel-install and the loaders add these to each entry themselves.
_PER_ENTRY = ("initrd", "BOOT_IMAGE", "systemd.machine_id")


def values(text: str, key: str) -> list[str]:
    return [value.strip() for value in bls_key(key).findall(text)]


def parse(path: str, text: str) -> Entry:
    initrds = [name for value in values(text, "initrd") for name in value.split()]
    return Entry(
        path,
        Options(path).words(text),
        # systemd-boot names each initrd at the start of the line.
        sum(len(f"initrd={name} ") for name in initrds),
        id=posixpath.basename(path)[: -len(".conf")],
        title="".join(values(text, "title")[-1:]),
        kernel="".join(values(text, "linux")[-1:]),
        initrds=initrds,
        text=text,
    )


def read_entries(host: Host, folders: Sequence[str], read: Read) -> list[Entry]:
    """The Linux entries, newest first, but for rescue entries and our own."""
    paths = dict.fromkeys(path for folder in folders for path in host.glob(f"{host.resolve(folder)}/[!.]*.conf"))
    texts = {path: read(path) or "" for path in paths if not _NOT_OURS_TO_EDIT.search(posixpath.basename(path))}
    entries = [parse(path, text) for path, text in texts.items() if values(text, "linux")]
    return newest_first([entry for entry in entries if "rescue" not in entry.kernel])


def newest_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=_age, reverse=True)


def of_this_system(host: Host, entries: list[Entry]) -> list[Entry]:
    """Several systems can share the folder. A cloned image keeps entries under its old machine id."""
    machine = host.value("/etc/machine-id")
    root = line.labelled(line.split(host.value("/proc/cmdline") or ""), "root")

    def is_own(entry: Entry) -> bool:
        has_id = machine and (machine in entry.id or machine in values(entry.text, "machine-id"))
        return bool(has_id or (root and line.labelled(entry.args, "root") == root))

    return list(filter(is_own, entries)) or entries


def default_first(entries: list[Entry], default: Entry | None) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry is not default)


def no_entries(where: str) -> str:
    return (
        f"{where} has no entry for a Linux kernel of this system; mount the boot partition, "
        "or set epyc_boot_loader if another loader starts this host"
    )


def template_line(entries: Sequence[Entry], read: Read) -> list[Line]:
    """The line that kernels installed later will get, where a file says so."""
    text = read(KERNEL_CMDLINE)
    overhead = max((entry.overhead for entry in entries), default=0)
    return [] if text is None else [Line(KERNEL_CMDLINE, CmdlineFile(KERNEL_CMDLINE).words(text), overhead)]


def template_seed(host: Host, default: Entry, without_ours: Read) -> str:
    """What a new kernel would have got. Without the file it gets the running line, which lacks ours until a reboot."""
    words = Options(default.path).words(without_ours(default.path) or "")
    own = " ".join(word for word in words if line.key(word) not in _PER_ENTRY and not word.startswith("$"))
    return host.read(VENDOR_CMDLINE) or f"{own}\n"


def _age(entry: Entry) -> list[tuple[int, int, str]]:
    version = "".join(values(entry.text, "version")[-1:]) or entry.id
    return [
        (1, int(part[:18]), "") if part.isdigit() else (0, 0, part) for part in re.findall("[0-9]+|[a-z]+", version)
    ]
