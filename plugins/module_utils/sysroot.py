# SPDX-License-Identifier: GPL-3.0-or-later
"""A directory that stands for a host: a sosreport, a capture or a simulation."""

from __future__ import annotations

import errno
import os
import posixpath
import stat
from collections.abc import Callable, Sequence

from .errors import EpycError
from .host import Completed, Host

_MAX_LINKS = 40


def open_host(sysroot: str | None) -> Host:
    if not sysroot or os.path.realpath(sysroot) == "/":
        return Host()
    return Sysroot(sysroot)


class Sysroot(Host):
    """Resolves paths as chroot would, so that none leads out, and runs no command."""

    is_capture = True

    def __init__(self, root: str) -> None:
        super().__init__()
        if not os.path.isdir(root):
            raise EpycError(f"the sysroot {root} is not a directory")
        self.root = os.path.realpath(root)
        self._folders = {"": ""}

    def path(self, path: str, follow: bool = True) -> str:
        return self.root + self._resolve(path, follow, _MAX_LINKS)

    def resolve(self, path: str) -> str:
        return self._resolve(path, True, _MAX_LINKS) or "/"

    def _resolve(self, path: str, follow: bool, links: int) -> str:
        folder, _, name = path.rpartition("/")
        parent = self._folders.get(folder)
        if parent is None:
            parent = self._folders[folder] = self._resolve(folder, True, links)
        if name in ("", "."):
            return parent
        if name == "..":
            return parent.rpartition("/")[0]
        resolved = f"{parent}/{name}"
        if not follow:
            return resolved
        try:
            target = os.readlink(self.root + resolved)
        except OSError:
            return resolved
        if not links:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        return self._resolve(posixpath.join(f"{parent}/", target), True, links - 1)

    def _open_lock(self) -> int:
        return os.open(self.root, os.O_RDONLY)

    def ask_nic(self, name: str, command: int, fields: int) -> list[int] | None:
        return None

    def set_nic(self, name: str, command: int, fields: Sequence[int]) -> None:
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV), name)

    def is_claimed(self, disk: str) -> bool:
        return any(f"/dev/{disk}" in (self.value(f"/proc/{table}") or "") for table in ("mounts", "swaps"))

    def poke_at(self, path: str, offset: int, data: bytes) -> None:
        old = self.read_bytes(path) or b""
        # Captures share one inode among equal files.
        self.replace(path, old[:offset] + data + old[offset + len(data) :])

    def poke(self, path: str, value: str) -> None:
        """Leave the file reading as the kernel's would after this write."""
        old = self.read(path)
        if old is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if self.is_fixed_irq(path):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), path)
        shown = old.rstrip("\n\0")
        if "[" in shown:
            words = [word.strip("[]") for word in shown.split()]
            if value not in words:
                raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), path)
            value = " ".join(f"[{word}]" if word == value else word for word in words)
        free_path = path.replace("/nr_hugepages", "/free_hugepages")
        if free_path != path and (free := self.value(free_path)):
            self.poke(free_path, str(max(0, int(free) + int(value) - int(shown))))
        # Captures share one inode among equal files, and are often read-only.
        mode = os.stat(self.path(path)).st_mode
        os.unlink(self.path(path))
        with open(os.open(self.path(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL), "w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), mode)
            file.write(value + old[len(shown) :])

    def is_fixed_irq(self, path: str) -> bool:
        """The kernel makes a managed IRQ's affinity read-only. A capture that is read-only throughout does not tell."""
        if not path.startswith("/proc/irq/"):
            return False
        own, default = self.stat(path), self.stat("/proc/irq/default_smp_affinity")
        return bool(own and default and default.mode & ~own.mode & stat.S_IWUSR)

    def symlink(self, path: str, target: str) -> None:
        super().symlink(path, target)
        self._folders = {"": ""}

    def remove(self, path: str) -> None:
        super().remove(path)
        self._folders = {"": ""}

    def require_unlocked(self, place: str, path: str) -> None:
        """A capture may lie on a read-only disk, which says nothing of the host that it came from."""

    def load_kernel(self, kernel: str | None, initrd: bytes = b"", line: str = "") -> None:
        self.skip(["kexec", "--load", kernel, "--append", line] if kernel else ["kexec", "--unload"])

    def has_systemd(self) -> bool:
        return False

    def wait_until(self, condition: Callable[[], bool], seconds: float) -> None:
        """Nothing changes here by itself."""

    def can_run(self, argv: Sequence[str]) -> bool:
        return False

    def python(self) -> str:
        return "/usr/bin/python3"

    def query(self, argv: Sequence[str], timeout: float = 60, stdin: str = "") -> Completed | None:
        return None

    def run(self, argv: Sequence[str], timeout: float = 600, stdin: str = "") -> Completed | None:
        self.skip(argv)
        return None
