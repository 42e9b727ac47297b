# SPDX-License-Identifier: GPL-3.0-or-later
"""What systemd's files say about units. Reading them works on a sysroot too, and starts no process."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .host import Host

UNIT_DIR = "/etc/systemd/system"
DAEMON_RELOAD = ["systemctl", "daemon-reload"]
_SEARCH_PATH = (
    UNIT_DIR,
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)


def is_active(host: Host, unit: str) -> bool:
    # systemd leaves the link only for units that run processes, which a timer does not.
    state = None if unit.endswith(".service") else show(host, unit, "ActiveState").get("ActiveState")
    return state == "active" if state else host.exists(f"/run/systemd/units/invocation:{unit}")


def active_units(host: Host, pattern: str) -> list[str]:
    return [path.partition(":")[2] for path in host.glob(f"/run/systemd/units/invocation:{pattern}")]


def instances(host: Host, unit: str) -> list[str]:
    """A template's instances that are running; any other unit itself."""
    return active_units(host, unit.replace("@.", "@*.")) if "@." in unit else [unit]


def invocation(host: Host, unit: str) -> str | None:
    """What tells this run of a service from the next; None if it is not running."""
    return host.readlink(f"/run/systemd/units/invocation:{unit}")


def is_masked(host: Host, unit: str) -> bool:
    return host.readlink(f"{UNIT_DIR}/{unit}") == "/dev/null"


def unit_file(host: Host, unit: str) -> str | None:
    """Where the unit is installed, masked or not."""
    paths = (f"{folder}/{unit}" for folder in _SEARCH_PATH)
    return next((path for path in paths if host.exists(path) and host.readlink(path) != "/dev/null"), None)


def service_files(host: Host) -> dict[str, str]:
    """The text of each installed service and template, without its drop-ins. Aliases and masks are left out."""
    paths = {name: f"{folder}/{name}" for folder in reversed(_SEARCH_PATH) for name in host.listdir(folder)}
    own = (name for name in sorted(paths) if name.endswith(".service"))
    return {
        name: host.value(paths[name]) or ""
        for name in own
        if (host.readlink(paths[name]) or name).rpartition("/")[2] == name
    }


def drop_ins(host: Host, folders: Iterable[str]) -> list[str]:
    """The `*.conf` files in the order of reading. One in an earlier folder hides its namesakes."""
    paths = [path for folder in folders for path in host.glob(f"{folder}/*.conf")]
    return [path for _, path in sorted({path.rpartition("/")[2]: path for path in reversed(paths)}.items())]


def definition(host: Host, unit: str) -> dict[str, str]:
    """The text of a unit's file and of its drop-ins, by path, in the order of reading."""
    folders = (f"{folder}/{unit}.d" for folder in (f"{UNIT_DIR}.control", *_SEARCH_PATH))
    return {path: host.value(path) or "" for path in (unit_file(host, unit), *drop_ins(host, folders)) if path}


def assigned(texts: Iterable[str], key: str) -> list[str]:
    """The values that these files give a key. They add up, and an empty one discards those before it."""
    values: list[str] = []
    for value in re.findall(rf"^[ \t]*{key}[ \t]*=(.*)", "\n".join(texts), re.MULTILINE):
        values = [*values, value.strip()] if value.strip() else []
    return values


def init_script(host: Host, unit: str) -> str | None:
    """The SysV script that systemd would generate this service from."""
    path = f"/etc/init.d/{unit.removesuffix('.service')}"
    return path if unit.endswith(".service") and host.exists(path) else None


def real_name(host: Host, unit: str) -> str | None:
    """None for a service that is not installed. A cgroup is never named for an alias such as Debian's `sshd`."""
    if not unit.endswith(".service"):
        return unit
    if path := unit_file(host, unit):
        target = host.resolve(path).rpartition("/")[2]
        return target if target.endswith(".service") and "@." not in target else unit
    template = re.sub(r"@.+\.", "@.", unit)
    return unit if unit_file(host, template) or is_active(host, unit) else None


def enabling_links(host: Host, unit: str) -> list[str]:
    return host.glob(f"{UNIT_DIR}/*.wants/{unit}")


def show(host: Host, unit: str, *properties: str) -> dict[str, str]:
    """A unit's properties from the running systemd; none where it cannot be asked."""
    done = (
        host.query(["systemctl", "show", f"--property={','.join(properties)}", "--", unit])
        if host.has_systemd()
        else None
    )
    lines = done.out.splitlines() if done and not done.rc else []
    return dict(line.split("=", 1) for line in lines if "=" in line)


def quoted(program: str) -> str:
    """A path as the first word of a unit's command line."""
    if re.fullmatch(r"[\w/.-]+", program):
        return program
    return '"{}"'.format(program.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))
