# SPDX-License-Identifier: GPL-3.0-or-later
"""Build root file systems, disks and container images, each cached under a digest of all that went into it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .recipes import RECIPES, Recipe
from .system import HostError, cache_dir, search_path, tail

SCRIPTS = Path(__file__).parent / "scripts"
BASE_FILES = ("grub-probe", "sitecustomize.py")


def rootfs(name: str) -> Path:
    """A tar of the recipe's root file system."""
    if name not in RECIPES:
        raise HostError(f"There is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    recipe = RECIPES[name]
    parent = rootfs(recipe.parent) if recipe.parent else None
    inputs = [repr(recipe), parent.name if parent else _script("dpkg.cfg"), _script(recipe.script)]
    if recipe.script == "base.sh":
        inputs += [*map(_script, BASE_FILES), _public_key()]
    return _cached(f"{name}.tar", inputs, lambda target: _mmdebstrap(recipe, parent, target))


def disk(name: str) -> Path:
    """A raw disk that boots the recipe through its own loader. Guests write to overlays, never to this."""
    tar = rootfs(name)
    # Only root, be it of a user namespace, can unpack files with their owners.
    as_root = ["unshare", "--map-root-user", "--map-auto"] if os.geteuid() else []
    firmware = "uefi" if RECIPES[name].uefi else "bios"
    return _cached(
        f"{name}.raw",
        [tar.name, _script("make-disk")],
        lambda target: [*as_root, "sh", str(SCRIPTS / "make-disk"), firmware, str(tar), str(target)],
    )


def ssh_key() -> Path:
    """The private key that opens every guest built from this cache."""
    return _cached(
        "ssh.key", [], lambda target: ["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "", "-f", str(target)]
    )


def _public_key() -> str:
    return subprocess.check_output(["ssh-keygen", "-yf", ssh_key()], text=True).strip()


def _script(name: str) -> str:
    return (SCRIPTS / name).read_text() if name else ""


def _cached(name: str, inputs: Sequence[str], command: Callable[[Path], list[str]]) -> Path:
    """Run `command` to make the file, unless one with the same inputs is there. Other callers wait for it."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:12]
    target = cache_dir() / f"{Path(name).stem}-{digest}{Path(name).suffix}"
    target.parent.mkdir(parents=True, exist_ok=True)
    log = target.with_name(f"{target.name}.log")
    with log.open("a") as output:
        fcntl.flock(output, fcntl.LOCK_EX)
        if target.exists():
            return target
        print(f"Building {target}", file=sys.stderr, flush=True)
        scratch = target.with_name(f"{target.name}.partial")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            done = subprocess.run(
                command(scratch / name),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "PATH": search_path()},
            )
            if done.returncode:
                raise HostError(f"Building {name} failed. The end of {log}:\n{tail(log)}")
            (scratch / name).rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return target


def _mmdebstrap(recipe: Recipe, parent: Path | None, target: Path) -> list[str]:
    apt = 'APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get --yes -o DPkg::Chroot-Directory="$1"'
    if parent:
        options = ["--variant=custom", f"--setup-hook=tar-in {shlex.quote(str(parent))} /"]
        # The image's own repository is out of apt's reach from outside; finish-layer puts it back.
        options.append('--setup-hook=rm -f "$1/etc/apt/sources.list.d/local.list"')
        hooks = [f"{apt} update", f"{apt} install {recipe.packages}"] if recipe.packages else []
    else:
        options = ["--variant=minbase", f"--include={recipe.packages}", *(f"--dpkgopt={o}" for o in _dpkg_options())]
        hooks = [f"{apt} install --download-only {recipe.downloads}"]
        kernel = "$(chroot \"$1\" dpkg-query -Wf '${Depends}' linux-image-amd64 | cut -d' ' -f1)"
        hooks.append(f"{apt} install --download-only --reinstall {kernel}")
        hooks.append('mkdir -p "$1/srv/repository" && mv "$1"/var/cache/apt/archives/*.deb "$1/srv/repository"')
    if recipe.script == "base.sh":
        hooks += [f"upload {shlex.quote(str(SCRIPTS / name))} /opt/{name}" for name in BASE_FILES]
        hooks.append(f'echo {shlex.quote(_public_key())} > "$1/tmp/authorized_keys"')
    if recipe.script:
        hooks.append(f"upload {shlex.quote(str(SCRIPTS / recipe.script))} /tmp/layer.sh")
        hooks.append('chroot "$1" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -eux /tmp/layer.sh')
    if parent:
        hooks.append('chroot "$1" /opt/finish-layer')
    return [
        "mmdebstrap",
        "--skip=cleanup/apt/lists,cleanup/reproducible",
        *options,
        *(f"--aptopt={line}" for line in _apt_options()),
        *(f"--customize-hook={hook}" for hook in hooks),
        recipe.suite,
        str(target),
        *_apt_sources(recipe.suite),
    ]


def _dpkg_options() -> list[str]:
    """From Debian 13 on, packages have their modules under /usr, and compressed."""
    lines = [line for line in _script("dpkg.cfg").splitlines() if not line.startswith("#")]
    return lines + [line.replace("=/lib/", "=/usr/lib/").replace(".ko", ".ko*") for line in lines if "=/lib/" in line]


def _apt_sources(suite: str) -> list[str]:
    """The machine's own Debian mirror, for this release. With none, mmdebstrap uses its default mirror."""
    query = ["apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)"]
    found = subprocess.check_output([*query, "Origin: Debian", "Identifier: Packages", "Component: main"], text=True)
    mirrors = sorted(uri for codename, uri in map(str.split, found.splitlines()) if "-" not in codename)
    return [f"deb {uri} {suite} main" for uri in mirrors[:1]]


def _apt_options() -> list[str]:
    """The settings with which the machine reaches those sources."""
    keys = ["Acquire::http", "Acquire::https", "Acquire::Check-Date", "Acquire::Check-Valid-Until"]
    return [*subprocess.check_output(["apt-config", "dump", *keys], text=True).splitlines(), 'Acquire::Retries "5";']
