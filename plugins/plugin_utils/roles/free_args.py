# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks the kernel arguments that a user adds or takes away."""

from __future__ import annotations

from ...module_utils.boot.line import SAFE, key, label, matches, split
from ...module_utils.boot.precedence import forms, yields_to_earlier
from ...module_utils.errors import EpycError
from . import torn_args

_QUOTES = {0x201C: '"', 0x201D: '"'}
# What people and templates write for "nothing". The kernel would hand it to init.
_NO_ARGUMENTS = ("none", "null", "false", "absent", "unmanaged")
# systemd's names for runlevels, which would hold for every boot.
_RUNLEVELS = ("s", "S", "single", "rescue", "emergency")
_MISSPELT_KEYS = {
    "transparent_hugepages": "transparent_hugepage",
    "transparent_huge_pages": "transparent_hugepage",
    "hugepagesize": "hugepagesz",
    "hugepage_size": "hugepagesz",
    "default_hugepagesize": "default_hugepagesz",
    "nr_hugepages": "hugepages",
    "mitigation": "mitigations",
    "isolcpu": "isolcpus",
    "irq_affinity": "irqaffinity",
    "rcu_nocb": "rcu_nocbs",
    "max_cstate": "processor.max_cstate",
}
_OFF, _ON = (
    ("0", "off", "no", "false", "disable", "disabled", "never"),
    ("1", "on", "yes", "true", "enable", "enabled", "always"),
)
# For each key whose values are few: every word that people write, and the one that the kernel takes for it.
_VALUES = {
    "transparent_hugepage": {**dict.fromkeys(_OFF, "never"), **dict.fromkeys(_ON, "always"), "madvise": "madvise"},
    "numa_balancing": {**dict.fromkeys(_OFF, "disable"), **dict.fromkeys(_ON, "enable")},
    "amd_pstate": {**dict.fromkeys(_OFF, "disable"), **{mode: mode for mode in ("active", "passive", "guided")}},
}


def correction(arg: str) -> str | None:
    """What is wrong with an argument that the kernel would accept and ignore, if anything."""
    name, has_value, value = arg.partition("=")
    right_name = _MISSPELT_KEYS.get(key(arg).lower(), key(arg))
    if (right_name, value) == ("amd_iommu", "on"):
        return "the kernel has no such option, and uses the IOMMU whenever the firmware offers it"
    words = _VALUES.get(right_name)
    if words is not None and value.lower() not in words:
        return f"the kernel ignores it; {right_name} takes {', '.join(dict.fromkeys(words.values()))}"
    right_value = words[value.lower()] if words else value
    if (right_name, right_value) != (key(name), value):
        return f"the kernel ignores it; write {right_name}{has_value}{right_value}"
    return None


def to_add(entries: list[str], planned: dict[str, list[str]]) -> list[str]:
    """`planned` holds the arguments of the other settings, by setting."""
    args: list[str] = []
    for arg in _split("epyc_kernel_args", entries):
        if arg in _RUNLEVELS:
            raise EpycError(
                f"epyc_kernel_args has {arg}, a runlevel: every boot would stop at a shell without a network. "
                "If that is meant, use systemd.unit="
            )
        if problem := correction(arg):
            raise EpycError(f"epyc_kernel_args has {arg}: {problem}")
        owner = next((name for name, others in planned.items() if label(arg) in map(label, others)), None)
        # What `N` stands for is known only on the host.
        [form] = forms([arg], None)
        if owner and (form not in forms(planned[owner], None) or label(arg) == "hugepages"):
            raise EpycError(
                f"epyc_kernel_args has {arg}, but epyc_{owner} or the profile gives {' '.join(planned[owner])}; "
                f"set epyc_{owner} instead, or set it to absent"
            )
        if not owner and (form not in forms(args, None) or label(arg) == "hugepages"):
            args.append(arg)
    return args


def to_remove(entries: list[str], planned: dict[str, list[str]]) -> list[str]:
    args = list(dict.fromkeys(_split("epyc_kernel_args_absent", entries)))
    # Where the first argument wins, taking other people's away is how ours comes to count.
    for arg in (arg for arg in args if not yields_to_earlier(label(arg))):
        for name, others in planned.items():
            if clash := [other for other in others if matches(other, [arg])]:
                raise EpycError(f"epyc_kernel_args_absent has {arg}, but epyc_{name} or the profile adds {clash[0]}")
    return args


def _split(setting: str, entries: list[str]) -> list[str]:
    entries = [entry.translate(_QUOTES) for entry in entries]
    for entry in entries:
        if entry.count('"') % 2:
            raise EpycError(f"{setting} has {entry[:80]!r}, with an unclosed double quote")
    torn_args.refuse(setting, [split(entry) for entry in entries])
    args = [arg for entry in entries for arg in split(entry)]
    for arg in args:
        if not SAFE.fullmatch(arg):
            raise EpycError(
                f"{setting} has {arg[:80]!r}, which a boot loader's scripts could act on; an argument is name or "
                'name=value, of letters, digits and _.,:/=+@%^![]- with any spaces inside "double quotes"'
            )
        if key(arg) in ("root", "BOOT_IMAGE") or key(arg).startswith("rd."):
            raise EpycError(f"{setting} has {arg}, but root= and rd.* find the host's disks and are never touched")
        if arg.lower() in _NO_ARGUMENTS:
            raise EpycError(f"{setting} has {arg}, which is no kernel argument; write [] for none")
    return args
