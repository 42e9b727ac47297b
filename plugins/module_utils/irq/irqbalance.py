# SPDX-License-Identifier: GPL-3.0-or-later
"""How irqbalance is set up on a host, apart from what we add."""

from __future__ import annotations

import posixpath
import re

from .. import cpuset, systemd
from ..errors import EpycError
from ..host import Host

UNIT = "irqbalance.service"
OUR_ENVIRONMENT = "/etc/epyc/irqbalance.env"
ARGS, BAN_LIST, BAN_MASK = "IRQBALANCE_ARGS", "IRQBALANCE_BANNED_CPULIST", "IRQBALANCE_BANNED_CPUS"
_USUAL_FILES = ["/etc/default/irqbalance", "/etc/sysconfig/irqbalance"]
_DROP_IN_BASES = ("/lib", "/usr/lib", "/run", "/etc")

# The syntax of systemd.exec(5): quotes count only at the start of a value, and `#` only at the start of a line.
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*\""""
_ASSIGNMENT = re.compile(rf"^[ \t]*(\w+)[ \t]*=[ \t]*((?:(?:{_QUOTED})[ \t]*)*)((?:[^\\\n]|\\.)*)", re.M | re.S)
_DIRECTIVE = re.compile(r"^[ \t]*(Environment|EnvironmentFile)[ \t]*=(.*)", re.M)
# irqbalance stops reading a ban at its first fault, in silence (bitmap.c). So `-` or a word is a way to ban nothing,
# while a fault after a number loses CPUs that were meant.
_NO_BAN = re.compile(r"-.*|[^0-9,]+")


def parse_environment(text: str) -> dict[str, str]:
    found = {}
    for name, quoted, bare in _ASSIGNMENT.findall(text.removeprefix("\ufeff").replace("\r\n", "\n")):
        found[name] = "".join(map(_unquoted, re.findall(_QUOTED, quoted, re.S))) + _unescaped(bare.rstrip(), ".")
    return found


def quote(value: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\`$])', r"\\\1", value))


def read_environment(host: Host) -> dict[str, str]:
    """What the service would get without us. Files override `Environment=`, whatever their order in the unit."""
    direct: dict[str, str] = {}
    files: list[str] = []
    unit = systemd.unit_file(host, UNIT)
    drop_ins = [path for base in _DROP_IN_BASES for path in host.glob(f"{base}/systemd/system/{UNIT}.d/*.conf")]
    by_name = {posixpath.basename(path): path for path in drop_ins}
    for path in ([unit] if unit else []) + [by_name[name] for name in sorted(by_name)]:
        for directive, value in _DIRECTIVE.findall((host.read(path) or "").replace("\\\n", " ")):
            if directive == "EnvironmentFile":
                files = [*files, *host.glob(value.strip().removeprefix("-"))] if value.strip() else []
                continue
            words = re.findall(rf"""(?:{_QUOTED}|[^\s"'])+""", value)
            pairs = (re.sub(_QUOTED, lambda match: _unquoted(match[0]), word).partition("=") for word in words)
            direct = {**direct, **{name: text for name, _, text in pairs}} if words else {}
    for path in files if unit else _USUAL_FILES:
        if path != OUR_ENVIRONMENT:
            direct.update(parse_environment(host.read(path) or ""))
    return direct


def is_oneshot(host: Host) -> bool:
    """Whether it is set to balance once and exit."""
    try:
        environment = read_environment(host)
    except OSError:
        # Facts are also read without privilege.
        return False
    return "IRQBALANCE_ONESHOT" in environment or bool({"-o", "--oneshot"} & set(environment.get(ARGS, "").split()))


def banned_by(environment: dict[str, str]) -> cpuset.CpuSet:
    banned: cpuset.CpuSet = frozenset()
    for name, read in ((BAN_LIST, cpuset.parse), (BAN_MASK, cpuset.from_mask)):
        value = environment.get(name, "").partition("#")[0].strip()
        try:
            banned |= read(value) if value else frozenset()
        except EpycError as error:
            if not _NO_BAN.fullmatch(value):
                raise EpycError(f"{name} in irqbalance's own settings: {error}") from None
    return banned


def knows_ban_list(host: Host) -> bool | None:
    """Whether it obeys the list, as 1.8 and later do. The program itself is asked first: distributions backport."""
    program = host.which("irqbalance")
    code = (host.read_bytes(program) if program else None) or b""
    if BAN_LIST.encode() in code or BAN_MASK.encode() in code:
        return BAN_LIST.encode() in code
    packages = host.read("/var/lib/dpkg/status") or ""
    version = re.search(r"^Package: irqbalance\n(?:.+\n)*?Version: (?:\d+:)?(\d+)\.(\d+)", packages, re.M)
    return (int(version[1]), int(version[2])) >= (1, 8) if version else None


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] == "'" else _unescaped(text[1:-1], r'["\\`$\n]')


def _unescaped(text: str, escapable: str) -> str:
    return re.sub(rf"\\({escapable})", lambda match: match[1].strip("\n"), text, flags=re.S)
