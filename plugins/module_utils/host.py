# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's files and commands, for all reading and tuning.

Paths are always written as the host sees them. `Sysroot` maps them under a directory.
"""

from __future__ import annotations

import array
import copy
import errno
import fcntl
import fnmatch
import os
import posixpath
import re
import shlex
import socket
import stat
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, NoReturn

from .errors import EpycError, NotApplicable, Rejected

COMMAND_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
# x86-64's number for kexec_file_load(2), and two of its flags.
_KEXEC_FILE_LOAD, _KEXEC_UNLOAD, _KEXEC_NO_INITRAMFS = 320, 1, 4
_SIOCETHTOOL = 0x8946
_SCRATCH_SUFFIX = ".epyc-new~"
LOCK_WAIT_SECONDS = 600
# Every method that changes a host.
WRITES = (
    "poke",
    "poke_at",
    "set_nic",
    "replace",
    "symlink",
    "remove",
    "discard_scratch",
    "mkdir",
    "rmdir",
    "run",
    "load_kernel",
)
_ENVIRONMENT = {
    "PATH": ":".join(COMMAND_PATH),
    "LC_ALL": "C",
    "DEBIAN_FRONTEND": "noninteractive",
    # On Ubuntu, needrestart would restart unrelated services after an installation.
    "NEEDRESTART_SUSPEND": "1",
}


class Completed(NamedTuple):
    rc: int
    out: str
    err: str


class Stat(NamedTuple):
    mode: int
    uid: int
    gid: int


class Host:
    """The running system."""

    # Whether this is only a copy of some of a host's files, so that a missing one proves nothing.
    is_capture = False

    def __init__(self) -> None:
        self.not_run: list[str] = []
        # Folders that count as empty, because looking into them could wait for the network.
        self.avoided: tuple[str, ...] = ()

    def without_writes(self) -> Host:
        """The same host for a dry pass: any attempt to change it raises."""
        dry = copy.copy(self)
        # Asking about an IRQ takes a write that changes nothing, so that question goes to the real host.
        vars(dry).update({name: partial(_forbid, name) for name in WRITES}, is_fixed_irq=self.is_fixed_irq)
        return dry

    def path(self, path: str, follow: bool = True) -> str:
        """Where this process finds `path`."""
        return path

    def resolve(self, path: str) -> str:
        """`path` with every symlink followed."""
        return os.path.realpath(path)

    # Reading

    def read_bytes(self, path: str) -> bytes | None:
        """A file's content, or None where there is none. Any other failure raises."""
        try:
            descriptor = os.open(self.path(path), os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return b"".join(iter(lambda: os.read(descriptor, 65536), b""))
        finally:
            os.close(descriptor)

    def read(self, path: str) -> str | None:
        """A file's text, which `replace` writes back byte for byte whatever its encoding."""
        data = self.read_bytes(path)
        return None if data is None else data.decode("utf-8", "surrogateescape")

    def value(self, path: str) -> str | None:
        """A kernel attribute, trimmed, or None where the kernel will not tell."""
        try:
            data = self.read_bytes(path)
        except OSError:
            return None
        return None if data is None else data.decode("utf-8", "replace").strip(" \t\r\n\0")

    def head(self, path: str, size: int) -> str:
        """The start of a file that is costly to read whole; empty where the kernel will not tell."""
        try:
            with open(os.open(self.path(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return (file.read(size) or b"").decode("utf-8", "replace")
        except OSError:
            return ""

    def ask_nic(self, name: str, command: int, fields: int) -> list[int] | None:
        """The 32-bit fields of one of ethtool's structures; None where the driver lacks it."""
        try:
            return _ethtool(name, [command, *[0] * fields])[1:]
        except OSError as error:
            if error.errno in (errno.ENOTSUP, errno.ENODEV):
                return None
            raise

    def is_claimed(self, disk: str) -> bool:
        """Whether a file system, swap, an array or a volume holds this block device or a part of it."""
        try:
            os.close(os.open(f"/dev/{disk}", os.O_RDONLY | os.O_EXCL | os.O_NONBLOCK))
        except OSError as error:
            return error.errno == errno.EBUSY
        return False

    def listdir(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self.path(path)))
        except OSError:
            return []

    def glob(self, pattern: str) -> list[str]:
        found = [""]
        for part in pattern.strip("/").split("/"):
            if any(wildcard in part for wildcard in "*?["):
                found = [f"{base}/{name}" for base in found for name in fnmatch.filter(self.listdir(base or "/"), part)]
            else:
                found = [f"{base}/{part}" for base in found]
        return [path for path in found if self.exists(path)]

    def exists(self, path: str) -> bool:
        """Whether the name is taken, if only by a dangling symlink."""
        return not path.startswith(self.avoided) and os.path.lexists(self.path(path, follow=False))

    def is_dir(self, path: str) -> bool:
        return os.path.isdir(self.path(path))

    def readlink(self, path: str) -> str | None:
        try:
            return os.readlink(self.path(path, follow=False))
        except OSError:
            return None

    def stat(self, path: str) -> Stat | None:
        try:
            found = os.stat(self.path(path))
        except OSError:
            return None
        return Stat(stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid)

    def is_read_only(self, path: str) -> bool:
        """Whether `path` lies on a read-only mount, as /sys does in a container."""
        try:
            return bool(os.statvfs(self.path(path)).f_flag & os.ST_RDONLY)
        except OSError:
            return False

    def is_dangling(self, path: str) -> bool:
        """Whether `path` is a link to nothing. A mask is not, though a sysroot may have no /dev/null."""
        return self.readlink(path) is not None and self.resolve(path) != os.devnull and self.stat(path) is None

    def require_regular(self, path: str) -> None:
        """Refuse anything but a regular file, a link to one, or a free name."""
        if not self.exists(path) or os.path.isfile(self.path(path)):
            return
        if self.resolve(path) == os.devnull:
            raise Rejected(f"{path} is masked (a link to /dev/null); remove the mask, or the setting that needs it")
        link = f"is a link to {self.readlink(path)}, which " if self.readlink(path) else ""
        raise Rejected(f"{path} {link}is not a regular file; move it away, or remove the setting that needs it")

    def require_changeable(self, path: str) -> None:
        """Refuse where `path` could not be created, replaced or removed."""
        folder = posixpath.dirname(path)
        while folder != "/" and not self.exists(folder):
            folder = posixpath.dirname(folder)
        if not self.is_dir(folder):
            raise Rejected(f"{path} cannot be written, because {folder} is not a directory; move that away")
        for place in filter(self.stat, (folder, path)):
            self.require_unlocked(place, path)

    def require_unlocked(self, place: str, path: str) -> None:
        """Refuse where even root could not change `place`, which is `path` or its folder."""
        if self.is_read_only(place):
            raise EpycError(f"{path} is on a read-only file system; mount it read-write, then run again")
        if os.geteuid() == 0 and not os.access(self.path(place), os.W_OK):
            raise EpycError(f"{place} is immutable; see `lsattr -d {place}`")

    def is_fixed_irq(self, path: str) -> bool:
        """Whether the kernel refuses every affinity for this IRQ.

        Before 6.12 only the error tells: the kernel refuses such an IRQ before it parses the text, and this text is
        no CPU list, so nothing changes either way.
        """
        try:
            self.poke(path, "?")
        except OSError as error:
            return error.errno in (errno.EIO, errno.EPERM)
        return False

    def boot_id(self) -> str:
        return self.value("/proc/sys/kernel/random/boot_id") or ""

    def has_systemd(self) -> bool:
        """Whether a systemd is running that acts on what we write, and can be asked."""
        return self.is_dir("/run/systemd/system")

    def wait_until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.1)

    # Locking

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other controllers and our own units out. The kernel frees the lock of a killed run."""
        descriptor = self._open_lock()
        try:
            deadline = time.monotonic() + LOCK_WAIT_SECONDS
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise EpycError(f"another run of ccx.epyc has held this host for {LOCK_WAIT_SECONDS} s; try again")
                time.sleep(0.1)
            yield
        finally:
            os.close(descriptor)

    def _open_lock(self) -> int:
        return os.open("/run/epyc.lock", os.O_RDWR | os.O_CREAT, 0o600)

    # Writing: every change to a host goes through one of the methods of this section, or through `run`.

    def poke(self, path: str, value: str) -> None:
        """Write a kernel attribute. The kernel's refusal comes as OSError."""
        descriptor = os.open(self.path(path), os.O_WRONLY | os.O_TRUNC)
        try:
            os.write(descriptor, f"{value}\n".encode())
        finally:
            os.close(descriptor)

    def set_nic(self, name: str, command: int, fields: Sequence[int]) -> None:
        _ethtool(name, [command, *fields])

    def poke_at(self, path: str, offset: int, data: bytes) -> None:
        """Write a register of a binary attribute, and no byte beside it."""
        descriptor = os.open(self.path(path), os.O_WRONLY)
        try:
            os.pwrite(descriptor, data, offset)
        finally:
            os.close(descriptor)

    def replace(self, path: str, content: str | bytes, mode: int | None = None) -> None:
        """Replace a regular file atomically and durably, through symlinks, keeping its owner, label and mode."""
        self.require_regular(path)
        data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
        target, old = self.path(self.resolve(path)), self.stat(path)
        scratch = _fresh_scratch(target)
        try:
            with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                if old:
                    _inherit(file.fileno(), target, old)
                # An EFI system partition has no modes to set.
                with suppress(PermissionError):
                    os.fchmod(file.fileno(), mode or (old.mode if old else 0o644))
                os.fsync(file.fileno())
            os.replace(scratch, target)
        except OSError as error:
            with suppress(OSError):
                os.unlink(scratch)
            raise OSError(error.errno, error.strerror, path) from error
        _sync_directory(target)

    def symlink(self, path: str, target: str) -> None:
        link = self.path(path, follow=False)
        scratch = _fresh_scratch(link)
        os.symlink(target, scratch)
        os.replace(scratch, link)
        _sync_directory(link)

    def remove(self, path: str) -> None:
        """Remove a file or symlink if it is there, and what a killed `replace` left of it."""
        target = self.path(path, follow=False)
        _fresh_scratch(target)
        if os.path.lexists(target):
            os.unlink(target)
            _sync_directory(target)

    def discard_scratch(self, path: str) -> None:
        """Remove what a killed `replace` or `symlink` left beside `path`."""
        _fresh_scratch(self.path(path, follow=False))

    def mkdir(self, path: str) -> None:
        with suppress(FileExistsError):
            os.mkdir(self.path(path))
            os.chmod(self.path(path), 0o755)

    def rmdir(self, path: str) -> bool:
        """Remove a directory if it is empty; say whether it is gone."""
        try:
            os.rmdir(self.path(path, follow=False))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.ENOTDIR, errno.EBUSY):
                raise
            return error.errno == errno.ENOENT
        return True

    def load_kernel(self, kernel: str | None, initrd: bytes = b"", line: str = "") -> None:
        """Have the next kexec start this kernel; with None, unload it. The kernel's refusal comes as OSError."""
        # Few runs need it, and it is slow to import.
        import ctypes

        text = line.encode("utf-8", "surrogateescape") + b"\0"
        flags = _KEXEC_UNLOAD if kernel is None else 0 if initrd else _KEXEC_NO_INITRAMFS
        with open(self.path(kernel or os.devnull), "rb") as image, open(os.memfd_create("initrd"), "wb") as memory:
            memory.write(initrd)
            memory.flush()
            numbers = map(ctypes.c_long, (_KEXEC_FILE_LOAD, image.fileno(), memory.fileno(), len(text)))
            if ctypes.CDLL(None, use_errno=True).syscall(*numbers, text, ctypes.c_long(flags)):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), kernel)

    # Commands

    def which(self, name: str) -> str | None:
        return next((f"{folder}/{name}" for folder in COMMAND_PATH if self.exists(f"{folder}/{name}")), None)

    def python(self) -> str:
        """An interpreter that units can name: the system's own if it is recent enough, else the running one."""
        running, system = os.path.realpath(sys.executable), os.path.realpath("/usr/bin/python3")
        return "/usr/bin/python3" if system == running or re.search(r"python3\.(9|\d\d)$", system) else running

    def query(self, argv: Sequence[str], timeout: float = 60, stdin: str = "") -> Completed | None:
        """Run a command that changes nothing. None means that it cannot be run here."""
        program = argv[0] if "/" in argv[0] else self.which(argv[0])
        if program is None or not self.exists(program):
            return None
        try:
            done = subprocess.run(
                [program, *argv[1:]],
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, **_ENVIRONMENT},
                cwd="/",
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Completed(124, "", f"no answer within {timeout:g} s")
        return Completed(done.returncode, done.stdout, done.stderr)

    def run(self, argv: Sequence[str], timeout: float = 600, stdin: str = "") -> Completed | None:
        """Run a command that changes the host, and raise if it fails. None means that it was listed as not run."""
        done = self.query(argv, timeout, stdin)
        if done is None:
            raise EpycError(f"{argv[0]} is not installed, so `{shlex.join(argv)}` cannot run")
        if done.rc:
            raise EpycError(
                f"`{shlex.join(argv)}` failed with status {done.rc}: {(done.err or done.out).strip()[-2000:]}"
            )
        return done

    def can_run(self, argv: Sequence[str]) -> bool:
        """Whether `run` would try this command, rather than list it as not run."""
        return True

    def require_commands(self, argv: Sequence[str], reason: str) -> None:
        """For work that makes sense only if this command runs. Where it is only listed, raise NotApplicable."""
        if not self.can_run(argv):
            self.skip(argv)
            raise NotApplicable(reason)

    def skip(self, argv: Sequence[str]) -> None:
        """Report a command as not run."""
        if shlex.join(argv) not in self.not_run:
            self.not_run.append(shlex.join(argv))


def _forbid(method: str, what: object, *_: object, **__: object) -> NoReturn:
    raise RuntimeError(f"a dry pass tried to change the host ({method} {what}); this is a fault in ccx.epyc")


def _fresh_scratch(target: str) -> str:
    """A free name beside `target` that no boot loader or daemon reads. It is fixed, so a killed run's is reclaimed."""
    folder, name = os.path.split(target)
    scratch = os.path.join(folder, f".{name}{_SCRATCH_SUFFIX}")
    if os.path.lexists(scratch):
        os.unlink(scratch)
    return scratch


def _inherit(descriptor: int, target: str, old: Stat) -> None:
    with suppress(PermissionError):
        os.fchown(descriptor, old.uid, old.gid)
    with suppress(OSError):
        for name in os.listxattr(target):
            os.setxattr(descriptor, name, os.getxattr(target, name))


def _sync_directory(path: str) -> None:
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _ethtool(name: str, words: Sequence[int]) -> list[int]:
    data = array.array("I", words)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", name.encode(), data.buffer_info()[0]))
    return data.tolist()
