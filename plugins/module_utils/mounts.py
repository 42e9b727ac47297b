# SPDX-License-Identifier: GPL-3.0-or-later
"""Which folders are the host's own, and which come over the network and may be shared with other hosts."""

from __future__ import annotations

import re
from typing import NamedTuple

from .host import Host

# What an automounter shows until the first look into its folder.
AUTOMOUNT = "autofs"
_SHARED_TYPE = re.compile(
    r"nfs4?|cifs|smb3|ceph|lustre|gpfs|beegfs|gfs2|ocfs2|afs|9p|virtiofs|panfs|wekafs"
    rf"|(fuse\.)?(glusterfs|sshfs|ceph-fuse|juicefs)|{AUTOMOUNT}"
)


class Mount(NamedTuple):
    folder: str
    type: str
    options: list[str]


def mount_of(host: Host, path: str, table: str = "/proc/mounts") -> Mount:
    """The mount that holds `path`. Of several on one folder, the last hides the others."""
    rows = (line.split() for line in (host.value(table) or "").splitlines() if not line.lstrip().startswith("#"))
    mounts = [Mount(row[1].rstrip("/"), row[2], "".join(row[3:4]).split(",")) for row in rows if len(row) > 2]
    above = [mount for mount in reversed(mounts) if f"{path}/".startswith(f"{mount.folder}/")]
    return max(above, key=lambda mount: len(mount.folder), default=Mount("", "", []))


def is_remote(host: Host, path: str) -> bool:
    """Whether `path` is on a network mount, now or after the next boot. The root file system never waits for one."""

    def says_so(name: str) -> bool:
        mounts = (mount_of(host, name, table) for table in ("/proc/mounts", "/etc/fstab"))
        return any(one.folder and (_SHARED_TYPE.fullmatch(one.type) or "_netdev" in one.options) for one in mounts)

    # Links are followed last, since that could wait for a server that is down.
    return says_so(path) or says_so(host.resolve(path))


def is_own(host: Host, folder: str) -> bool:
    """Whether files can be put in `folder`, for this host alone."""
    if is_remote(host, folder) or not host.is_dir(folder):
        return False
    return not host.is_read_only(folder) and "ro" not in mount_of(host, host.resolve(folder)).options
