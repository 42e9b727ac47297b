# SPDX-License-Identifier: GPL-3.0-or-later
"""What the test hosts need from the machine that runs them."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
GUESTS = CHECKOUT / ".cache" / "guests"
OVMF = Path("/usr/share/OVMF")

# Each program or file, with the Debian package that holds it.
_BOOTSTRAP = {"mmdebstrap": "mmdebstrap", "newuidmap": "uidmap", "ssh-keygen": "openssh-client"}
_GUEST = {"qemu-system-x86_64": "qemu-system-x86", "qemu-img": "qemu-utils", "sfdisk": "fdisk", "mke2fs": "e2fsprogs"}
_UEFI = {str(OVMF / "OVMF_CODE_4M.fd"): "ovmf", "mcopy": "mtools", "mkfs.vfat": "dosfstools"}
NEEDS = {
    "containers": {**_BOOTSTRAP, "podman": "podman", "runc": "runc"},
    "vm": {**_BOOTSTRAP, **_GUEST},
    "vm-long": {**_BOOTSTRAP, **_GUEST, **_UEFI},
}


class HostError(Exception):
    """A test host could not be built, started or reached."""


def cache_dir() -> Path:
    """Where images are kept between runs, outside the checkout."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ccx-epyc"
    return Path(os.environ.get("EPYC_TEST_CACHE") or default)


def search_path() -> str:
    """PATH with the sbin folders, which Debian leaves out for ordinary users."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


def require(purpose: str) -> None:
    """Refuse, with the command that would help, unless the system packages for `purpose` are installed."""
    missing = sorted(
        {
            package
            for name, package in NEEDS[purpose].items()
            if not (Path(name).exists() if os.path.isabs(name) else shutil.which(name, path=search_path()))
        }
    )
    if missing:
        raise HostError(
            "System packages are missing. On Debian or Ubuntu, install them with:\n"
            f"  sudo apt-get install --no-install-recommends {' '.join(missing)}"
        )


def tail(log: Path, lines: int = 40) -> str:
    """The end of a log, for an error message."""
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
