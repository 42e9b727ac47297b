# SPDX-License-Identifier: GPL-3.0-or-later
"""Every check."""

from __future__ import annotations

from . import arguments, devices, earlier, gpus, memory, nps, placement, power
from .model import SEVERITIES, AuditedHost, Finding

_CHECKS = (
    arguments.mitigations,
    memory.channels,
    memory.memoryless_nodes,
    memory.slow_modules,
    nps.unsuited,
    power.governor,
    power.boost,
    power.latency_request,
    arguments.ignored,
    earlier.overlapping,
    devices.far_irqs,
    devices.narrow_links,
    gpus.translating_iommu,
    gpus.acs_redirects,
    gpus.without_nic,
    placement.guests,
    placement.reservations,
    memory.node_overflow,
    memory.direct_reclaim,
)


def find(host: AuditedHost) -> list[Finding]:
    """The worst first."""
    found = [finding for check in _CHECKS for finding in check(host)]
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))


def not_checked(host: AuditedHost) -> list[str]:
    """The checks that could not run, so that silence is not read as a pass."""
    shown = {
        "memory channels (SMBIOS needs root)": host.facts["virtual"] or host.readings["slots"],
        "overflow and reclaim (no /proc/vmstat)": host.readings["counters"]["vmstat"],
        "kernel arguments (no /proc/cmdline)": host.facts["state"]["system"]["cmdline"],
    }
    return [what for what, is_shown in shown.items() if not is_shown]
