# SPDX-License-Identifier: GPL-3.0-or-later
"""The running kernel's command line."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils.boot import line
from ...roles.free_args import correction
from ...wording import some
from .model import AuditedHost, Finding

_INTEL_ONLY = ("intel_iommu", "intel_pstate", "intel_idle.max_cstate")
_SWITCHES_OFF = ("nospectre_v1", "nospectre_v2", "nospec_store_bypass_disable")
_MITIGATIONS = (
    "mitigations",
    "retbleed",
    "spec_rstack_overflow",
    "spec_store_bypass_disable",
    "spectre_v2",
    "spectre_v2_user",
    "tsa",
    "vmscape",
)


def ignored(host: AuditedHost) -> Iterator[Finding]:
    reasons = {arg: reason for arg in host.unplanned_args if (reason := _never_works(host, line.plain(arg)))}
    planned = set(map(line.label, host.plan["kernel_args"]))
    for text, reason in host.readings["ineffective_args"].items():
        args = line.split(text)
        is_new = set(args) <= set(host.unplanned_args) - reasons.keys() and line.label(args[0]) not in planned
        if is_new:
            reasons[text] = reason
    for text, reason in reasons.items():
        yield Finding(
            "ignored_argument",
            "medium",
            "Kernel arguments without effect",
            f"{text}: {reason}",
            "The host lacks tuning that it seems to have.",
            "Take it away with `epyc_kernel_args_absent`, and ask for the effect by its setting, such as `epyc_thp`.",
        )


def _never_works(host: AuditedHost, arg: str) -> str | None:
    cpu, key, value = host.facts["cpu"], line.key(arg), line.value(arg)
    if key in _INTEL_ONLY and cpu["vendor"] == "AuthenticAMD" and not host.facts["virtual"]:
        return "it is for a driver that only Intel hosts use"
    if key == "processor.max_cstate" and cpu["is_epyc"] and value.isdecimal() and value.lstrip("0") not in ("", "1"):
        return "EPYC has only C1 and C2, so this changes nothing; 1 removes C2"
    return correction(arg)


def mitigations(host: AuditedHost) -> Iterator[Finding]:
    running = line.for_kernel(line.split(host.facts["state"]["system"]["cmdline"]))
    last = {line.key(arg): arg for arg in running}
    planned = set(map(line.plain, host.plan["kernel_args"]))
    off = [
        arg
        for key, arg in last.items()
        if (key in _SWITCHES_OFF or (key in _MITIGATIONS and line.value(arg) == "off"))
        and line.plain(arg) not in planned
    ]
    if off:
        vulnerable = host.readings["vulnerable"]
        yield Finding(
            "mitigations_off",
            "high",
            "Mitigations are off",
            " ".join(off) + (f"; the kernel reports as vulnerable: {some(vulnerable, 8)}" if vulnerable else ""),
            "Any process or guest may be able to read the memory of the others, and the kernel's.",
            "Take the argument away with `epyc_kernel_args_absent`. "
            "If the host runs only trusted code, declare that with `epyc_mitigations: off`.",
        )
