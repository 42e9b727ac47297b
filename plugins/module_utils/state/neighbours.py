# SPDX-License-Identifier: GPL-3.0-or-later
"""Other tools that write the values we write."""

from __future__ import annotations

import re

from .. import systemd
from ..host import Host
from .model import Neighbours, Tuned

UNITS = {
    "tuned": "tuned.service",
    "power-profiles-daemon": "power-profiles-daemon.service",
    "cpufrequtils": "cpufrequtils.service",
    "ksmtuned": "ksmtuned.service",
    "numad": "numad.service",
    "mlnx_affinity": "openibd.service",
}
TUNED_DIR = "/etc/tuned"
POST_LOADED = f"{TUNED_DIR}/post_loaded_profile"
_RUNS_AFFINITY_SCRIPT = re.compile(r"""^\s*RUN_(?:AFFINITY_TUNER|MLNX_TUNE)=["']?yes""", re.MULTILINE)


def read_neighbours(host: Host) -> Neighbours:
    installed = [name for name in UNITS if _is_installed(host, name)]
    return Neighbours(
        installed=installed,
        active=[name for name in installed if _is_active(host, UNITS[name])],
        tuned=_read_tuned(host) if "tuned" in installed else None,
    )


def _is_installed(host: Host, name: str) -> bool:
    if name == "mlnx_affinity" and not _RUNS_AFFINITY_SCRIPT.search(host.value("/etc/infiniband/openib.conf") or ""):
        return False
    unit = UNITS[name]
    return bool(systemd.unit_file(host, unit) or systemd.init_script(host, unit) or systemd.is_active(host, unit))


def _is_active(host: Host, unit: str) -> bool:
    """Now, or at the next boot."""
    starts_by_script = host.glob(f"/etc/rc[2-5].d/S??{unit.removesuffix('.service')}")
    enabled = bool(systemd.enabling_links(host, unit) or starts_by_script) and not systemd.is_masked(host, unit)
    return enabled or systemd.is_active(host, unit)


def _read_tuned(host: Host) -> Tuned:
    return Tuned(
        profile=host.value(f"{TUNED_DIR}/active_profile") or None,
        post_loaded=host.value(POST_LOADED),
        profile_dirs=_profile_dirs(host),
    )


def _profile_dirs(host: Host) -> list[str]:
    """tuned loads no profile at all if one is missing, so ours also goes where an upgrade to 2.23 would look."""
    main = host.value(f"{TUNED_DIR}/tuned-main.conf") or ""
    for listed in re.findall(r"^\s*profile_dirs\s*=([^#\n]*)", main, re.MULTILINE)[-1:]:
        if folders := [folder.rstrip("/") for folder in re.findall(r"/[^,;\s\"']+", listed)]:
            return folders[-1:]
    return [f"{TUNED_DIR}/profiles", *([] if host.is_dir("/usr/lib/tuned/profiles") else [TUNED_DIR])]
