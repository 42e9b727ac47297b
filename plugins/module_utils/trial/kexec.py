# SPDX-License-Identifier: GPL-3.0-or-later
"""A trial without the boot loader, for hosts whose loader cannot boot an entry just once.

The line is only in memory, so whatever goes wrong, the next boot through the firmware takes the default entry.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from ..boot.loader import Entry
from ..errors import EpycError
from ..host import Host

_LOADED = "/sys/kernel/kexec_loaded"
_SWITCH = "/proc/sys/kernel/kexec_load_disabled"
_LIMIT = "/proc/sys/kernel/kexec_load_limit_reboot"


def obstacle(host: Host, entry: Entry, is_ours: bool) -> str | None:
    """`is_ours` says that a kernel which is loaded is that of an earlier trial."""
    if host.value(_LOADED) is None:
        return "this kernel has no kexec"
    if host.value(_SWITCH) == "1" or host.value(_LIMIT) == "0":
        return "kexec is switched off by a sysctl"
    if host.value(_LOADED) == "1" and not is_ours:
        return "someone else has loaded a kernel for kexec"
    missing = [path for path in (entry.kernel, *entry.initrds) if find(host, path) is None]
    return f"kexec needs {missing[0] or 'the kernel'}, which is not under /boot or /efi" if missing else None


def load(host: Host, entry: Entry, args: Sequence[str]) -> None:
    # As in a loader, each archive starts on a multiple of four bytes.
    archives = (host.read_bytes(find(host, path) or path) or b"" for path in entry.initrds)
    initrd = b"".join(data + bytes(-len(data) % 4) for data in archives)
    try:
        host.load_kernel(find(host, entry.kernel) or entry.kernel, initrd, " ".join(args))
    except OSError as error:
        raise EpycError(
            f"not rebooted, because the kernel refused to load {entry.kernel} for a trial by kexec: {error.strerror}. "
            "With the host's console at hand, set epyc_reboot_without_trial: true for a plain reboot."
        ) from error


def unload(host: Host) -> None:
    if host.value(_LOADED) == "1":
        host.load_kernel(None)


def find(host: Host, path: str) -> str | None:
    """A loader counts paths from the root of a partition, a btrfs volume or a ZFS pool."""
    path = re.sub(r"^\([^)]*\)", "", path)
    places = [f"{root}{path}" for root in ("/boot", "/efi", "/boot/efi")] + [f"/boot/{posixpath.basename(path)}", path]
    return next((place for place in places if path and host.stat(place) and not host.is_dir(place)), None)
