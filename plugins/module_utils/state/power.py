# SPDX-License-Identifier: GPL-3.0-or-later
"""What the frequency and idle drivers offer."""

from __future__ import annotations

from ..host import Host
from .model import Power

CPU = "/sys/devices/system/cpu"
GLOBAL_BOOST = f"{CPU}/cpufreq/boost"


def policies(host: Host) -> list[str]:
    """The cpufreq directories of online CPUs. An offline CPU keeps its policy, whose files then give EBUSY."""
    folders = host.glob(f"{CPU}/cpufreq/policy[0-9]*") or host.glob(f"{CPU}/cpu[0-9]*/cpufreq")
    return [folder for folder in folders if host.value(f"{folder}/scaling_governor")]


def read_power(host: Host) -> Power:
    first = next((path for path in (f"{CPU}/cpufreq/policy0", f"{CPU}/cpu0/cpufreq") if host.is_dir(path)), None)

    def value(name: str) -> str | None:
        return host.value(f"{first}/{name}") if first else None

    boost = host.value(GLOBAL_BOOST) or value("boost")
    return Power(
        driver=value("scaling_driver"),
        governors=(value("scaling_available_governors") or "").split(),
        governor=value("scaling_governor"),
        epps=(value("energy_performance_available_preferences") or "").split(),
        boost=None if boost is None else boost == "1",
        idle_states=[host.value(path) or "" for path in host.glob(f"{CPU}/cpu0/cpuidle/state*/name")],
    )
