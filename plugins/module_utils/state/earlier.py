# SPDX-License-Identifier: GPL-3.0-or-later
"""Tuning that others have left on the host, with the file that holds each piece."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from .. import cgroups, systemd
from ..boot import line, pending, stored
from ..boot.shell import Shell, text_of
from ..errors import EpycError
from ..host import Host
from ..record.own_files import is_ours
from ..record.store import Record
from . import tuned_profile
from .model import Piece, Source, Topic
from .neighbours import TUNED_DIR

RUNNING_LINE = "/proc/cmdline"
_ARGUMENTS: dict[str, Topic] = {
    "transparent_hugepage": "thp",
    "numa_balancing": "numa_balancing",
    "hugepages": "hugepages",
    "hugepagesz": "hugepages",
    "default_hugepagesz": "hugepages",
    "mitigations": "mitigations",
    "processor.max_cstate": "max_cstate",
    "amd_pstate": "amd_pstate",
    "cpufreq.default_governor": "governor",
    "idle": "idle_states_disabled",
    "cpuidle.off": "idle_states_disabled",
    "isolcpus": "reserved",
    "nohz_full": "reserved",
    "rcu_nocbs": "reserved",
    "irqaffinity": "reserved",
    "workqueue.unbound_cpus": "reserved",
    "systemd.cpu_affinity": "reserved",
}
# How sysctl files, scripts and tuned name each value. The first that matches counts.
_VALUES: dict[str, Topic] = {
    r"transparent_hugepage/enabled|^vm\.transparent_hugepages?\b(?!\.)": "thp",
    r"transparent_hugepage[./]defrag": "thp_defrag",
    r"mm/ksm/run": "ksm",
    r"kernel[./]numa_balancing\b": "numa_balancing",
    r"vm[./]zone_reclaim_mode": "zone_reclaim",
    r"sched[_/]migration_cost_ns": "sched_migration_cost_ns",
    r"sched[_/](?:min_granularity|base_slice)_ns": "sched_min_slice_ns",
    r"vm[./]nr_hugepages": "default_pages",
    r"kB/nr_hugepages": "hugepages",
    r"vm[./]nr_overcommit_hugepages": "default_size",
    r"scaling_governor|frequency-set.* (?:-g|--governor)|^cpu\.governor": "governor",
    r"energy_performance_preference": "epp",
    r"cpufreq/boost|^cpu\.boost": "boost",
    r"workqueue/cpumask|default_smp_affinity|^scheduler\.isolated_cores": "reserved",
    r"/smp_affinity|set_irq_affinity": "irq_mode",
}
_ANY_VALUE = re.compile("|".join(_VALUES))
_WRITTEN = (r"""\becho\s+(?:-n\s+)?["']?([\w+,-]+)""", r"(?:-g|--governor)[ =]+(\w+)", r"""([\w+,|-]+)["']?$""")
_ONLY_READS = re.compile(r"^(?:Condition|Assert|Description|if\b|test\b|\[|cat\b|grep\b)")
_SCRIPTS = (
    "/etc/rc.local",
    "/etc/rc.d/rc.local",
    "/etc/crontab",
    "/etc/cron.d/*",
    "/etc/sysfs.conf",
    "/etc/sysfs.d/*.conf",
    "/etc/tmpfiles.d/*.conf",
    "/etc/udev/rules.d/*.rules",
)
_GENERATED_LINES = ("/boot/loader/entries/*.conf", "/boot/grub*/grubenv", "/boot/grub*/grub.cfg")
_POSTGRESQL = (
    "/etc/postgresql/*/*/postgresql.conf",
    "/var/lib/pgsql/data/postgresql.conf",
    "/var/lib/pgsql/*/data/postgresql.conf",
)
_PAGES_WITHOUT_SIZE = re.compile(r"<hugepages\s*(?:/>|>\s*</hugepages>)")
_BASES = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")


def read_earlier(host: Host) -> list[Piece]:
    return [*_arguments(host), *_sysctls(host), *_scripts(host), *_affinities(host), *_tuned(host), *_page_users(host)]


def _piece(source: Source, path: str, text: str, topic: Topic, value: str = "") -> Piece:
    printable = path.encode("utf-8", "replace").decode()
    return Piece(source=source, file=printable, text=" ".join(text.split())[:200], topic=topic, value=value)


def _lines(host: Host, path: str) -> list[str]:
    """Without comments. A file of ours has none."""
    text = host.value(path) or ""
    lines = () if is_ours(text) else (re.sub(r"(?:^\s*;|^#|\s#).*", "", one).strip() for one in text.splitlines())
    return list(filter(None, lines))


def _arguments(host: Host) -> Iterator[Piece]:
    record = Record(host)
    loaders = stored.ledger_in(record, stored.LINUX).get("loaders", {})
    edits = [pending.edit_of(stored.items_in(record, stored.LINUX)), *map(pending.edit_in, loaders.values())]
    ours = [arg for edit in edits for arg in edit.add + edit.remove]
    places = dict(_configured_arguments(host))
    # The running line may still have an earlier value of ours.
    changing = {*map(line.label, ours), *pending.read_next_boot(host, stored.LINUX)}
    for arg in map(line.plain, line.for_kernel(line.split(host.value(RUNNING_LINE) or ""))):
        if arg not in places and line.key(arg) in _ARGUMENTS and line.label(arg) not in changing:
            places[arg] = _entry_with(host, arg)
    for arg, path in places.items():
        if line.key(arg) in _ARGUMENTS and not line.matches(arg, ours):
            source: Source = "tuned_argument" if path.startswith(TUNED_DIR) else "argument"
            yield _piece(source, path, arg, _ARGUMENTS[line.key(arg)], line.value(arg))


def _configured_arguments(host: Host) -> Iterator[tuple[str, str]]:
    """Each argument in the files that operators and tuned edit, with its file."""
    for arg in line.split(" ".join(_lines(host, "/etc/kernel/cmdline"))):
        yield line.plain(arg), "/etc/kernel/cmdline"
    shell = Shell()
    for path in ("/etc/default/grub", *host.glob("/etc/default/grub.d/*.cfg"), f"{TUNED_DIR}/bootcmdline"):
        if not is_ours(text := host.value(path) or ""):
            # The role `kernel_cmdline` says what is wrong with such a file.
            with suppress(EpycError):
                shell.source(path, text)
    for name in ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT", "TUNED_BOOT_CMDLINE"):
        chars = shell.variables.get(name, [])
        for word in line.WORD.finditer(text_of(chars)):
            yield line.plain(word[0]), chars[word.start()].path


def _entry_with(host: Host, arg: str) -> str:
    paths = (path for pattern in _GENERATED_LINES for path in host.glob(pattern) if "epyc" not in path)
    return next((path for path in paths if arg in map(line.plain, (host.value(path) or "").split())), RUNNING_LINE)


def _topic(text: str) -> Topic | None:
    if not _ANY_VALUE.search(text):
        return None
    return next(topic for pattern, topic in _VALUES.items() if re.search(pattern, text))


def _sysctls(host: Host) -> Iterator[Piece]:
    """Of several lines for one key the last counts. sysctl.conf stands apart, since not every boot reads it."""
    found: list[Piece] = []
    for paths in (systemd.drop_ins(host, [f"{base}/sysctl.d" for base in _BASES]), ["/etc/sysctl.conf"]):
        last: dict[str, Piece] = {}
        for path in paths:
            for text in _lines(host, path):
                key, _, value = (part.strip() for part in text.lstrip("-").partition("="))
                if value and (topic := _topic(key) or ("sysctl" if path.startswith("/etc/") else None)):
                    last[key.replace("/", ".")] = _piece("sysctl", host.resolve(path), text, topic, value)
        found += [piece for piece in last.values() if piece not in found]
    yield from found


def _scripts(host: Host) -> Iterator[Piece]:
    units = {path.rpartition("/")[2] for path in host.glob(f"{systemd.UNIT_DIR}/*.wants/*.service")}
    enabled = [f"{systemd.UNIT_DIR}/{unit}" for unit in sorted(units)]
    paths = {host.resolve(path): None for pattern in (*_SCRIPTS, *enabled) for path in host.glob(pattern)}
    for path in paths:
        for text in _lines(host, path):
            for command in re.split(r";|&&", text) if _ANY_VALUE.search(text) else ():
                command = command.strip().removeprefix("then ")
                if (topic := _topic(command)) and not _ONLY_READS.match(command):
                    written = (match[1] for pattern in _WRITTEN if (match := re.search(pattern, command)))
                    yield _piece("script", path, command, topic, next(written, ""))


def _affinities(host: Host) -> Iterator[Piece]:
    drop_ins = systemd.drop_ins(host, [f"{base}/systemd/system.conf.d" for base in _BASES])
    yield from _lists(host, "manager", ["/etc/systemd/system.conf", *drop_ins], "CPUAffinity")
    for unit in (*cgroups.HOST_SLICES, "machine.slice"):
        yield from _lists(host, "slice", list(systemd.definition(host, unit)), "AllowedCPUs")
    folders = host.glob(f"{systemd.UNIT_DIR}/*.service.d")
    for unit in (folder.rpartition("/")[2].removesuffix(".d") for folder in folders):
        # What comes before our 70-epyc-binding.conf is discarded by it.
        later = [path for path in host.glob(f"{systemd.UNIT_DIR}/{unit}.d/*.conf") if path.rpartition("/")[2] > "70"]
        for key in ("CPUAffinity", "NUMAPolicy", "NUMAMask"):
            yield from _lists(host, "service", later, key)


def _lists(host: Host, source: Source, paths: list[str], key: str) -> Iterator[Piece]:
    texts = {path: "\n".join(_lines(host, path)) for path in paths}
    standing = systemd.assigned(texts.values(), key)
    for path, text in texts.items():
        for value in systemd.assigned([text], key):
            if value in standing:
                yield _piece(source, path, f"{key}={value}", "services" if source == "service" else "reserved", value)


def _tuned(host: Host) -> Iterator[Piece]:
    for (section, key), (value, path) in tuned_profile.read(host).items():
        if value and (topic := _topic(f"{section}.{key}")):
            yield _piece("tuned", path, f"{key}={value}", topic, value)


def _page_users(host: Host) -> Iterator[Piece]:
    """Those that take pages of whichever size is the default."""
    for text in _lines(host, "/etc/fstab"):
        if text.split()[2:3] == ["hugetlbfs"] and "pagesize=" not in text:
            yield _piece("mount", "/etc/fstab", text, "default_size")
    for path in host.glob("/etc/libvirt/qemu/*.xml"):
        if _PAGES_WITHOUT_SIZE.search(host.value(path) or ""):
            yield _piece("domain", path, "<hugepages/>", "default_size")
    for path in (path for pattern in _POSTGRESQL for path in host.glob(pattern)):
        values = dict(re.findall(r"^(huge_page\w+)[\s=]+'?(\w+)", "\n".join(_lines(host, path)), re.MULTILINE))
        use = values.get("huge_pages", "try")
        if use not in ("off", "false", "no", "0") and values.get("huge_page_size", "0") == "0":
            yield _piece("postgresql", path, f"huge_pages = {use}, and no huge_page_size", "default_size")
