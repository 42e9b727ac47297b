# SPDX-License-Identifier: GPL-3.0-or-later
"""Copies of our files in an initramfs, where they would outlast their removal.

In host-only mode dracut copies whole folders of /etc. A module of ours keeps our files out, but an image may date from
before that. initramfs-tools copies only files that it knows by name.
"""

from __future__ import annotations

from functools import cache

from .host import Host

_COPIED = ("/etc/sysctl.d/", "/etc/tmpfiles.d/", "/etc/udev/rules.d/")
_IMAGES = (
    "/boot/initramfs-{}.img",
    "/boot/initrd.img-{}",
    "/boot/initrd-{}",
    "/boot/*/{}/initrd",
    "/boot/efi/*/{}/initrd",
    "/efi/*/{}/initrd",
)


def renewals(host: Host, path: str) -> list[list[str]]:
    """The commands that build each image anew which holds `path`."""
    if not path.startswith(_COPIED) or not host.which("dracut"):
        return []
    return [
        ["dracut", "--force", image, kernel]
        for kernel in host.listdir("/lib/modules")
        for pattern in _IMAGES
        for image in host.glob(pattern.format(kernel))
        if path[1:] in _contents(host, image)
    ]


@cache
def _contents(host: Host, image: str) -> list[str]:
    listed = host.query(["lsinitrd", image], timeout=300)
    return listed.out.split() if listed else []
