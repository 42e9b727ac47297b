# SPDX-License-Identifier: GPL-3.0-or-later
"""The container image: the base guest's file system, given to podman."""

from __future__ import annotations

import subprocess

from . import images


def image() -> str:
    """The image's name, importing it first if podman does not have it."""
    tar = images.rootfs("base")
    name = f"localhost/ccx-epyc:{tar.stem}"
    if subprocess.run(["podman", "image", "exists", name]).returncode:
        subprocess.run(["podman", "import", "--quiet", tar, name], check=True, stdout=subprocess.DEVNULL)
    return name
