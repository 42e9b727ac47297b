# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `cpupower`."""

from __future__ import annotations

from ...module_utils.errors import EpycError
from ...module_utils.record.model import Item
from ...module_utils.resources.cpufreq import CpufreqItem
from ...module_utils.resources.idle import IdleItem
from ..planning import items, kernel_support, memos
from ..planning.planner import Planner, RolePlan, Subject
from ..settings.kinds import nearest
from ..settings.setting import Keyword

_ACTIVE_GOVERNORS = ["performance", "powersave"]
# Distributions build these as modules, which the kernel lists only once it has loaded them on demand.
_LOADABLE_GOVERNORS = ["performance", "powersave", "ondemand", "conservative", "userspace"]
_GENERIC_GOVERNORS = [*_LOADABLE_GOVERNORS, "schedutil"]
_EPPS = ["performance", "balance_performance", "balance_power", "power"]
_EPYC_IDLE_STATES = ["POLL", "C1", "C2"]
_DRIVER_OF_MODE = {
    "active": "amd-pstate-epp",
    "guided": "amd-pstate",
    "passive": "amd-pstate",
    "disable": "acpi-cpufreq",
}


def plan_cpupower(planner: Planner) -> RolePlan:
    def frequency(item: CpufreqItem) -> Subject:
        return Subject([item, *_support(planner)], memo=memos.EPP.write(item.get("epp")))

    item = _policies(planner)
    return {
        "governor": planner.subject("governor", lambda name: frequency({**item, "governor": _governor(planner, name)})),
        "epp": planner.subject("epp", lambda name: frequency({**item, "epp": _epp(planner, name)})),
        "boost": planner.subject("boost", lambda on: frequency({**item, "boost": on})),
        "idle_states_disabled": planner.subject("idle_states_disabled", lambda names: _idle(planner, names)),
    }


def _next_driver(planner: Planner) -> str | None:
    """The driver that the planned command line brings, if it is another."""
    running, mode = planner.facts["state"]["power"]["driver"], planner.settings.get("amd_pstate")
    planned = None if mode is None or kernel_support.amd_pstate_obstacle(planner, mode) else _DRIVER_OF_MODE[mode]
    can_switch = running in _DRIVER_OF_MODE.values() and planner.facts["cpu"]["vendor"] == "AuthenticAMD"
    return planned if can_switch and planned != running else None


def _governor(planner: Planner, given: str) -> str:
    name, power = given.lower(), planner.facts["state"]["power"]
    driver = _next_driver(planner) or power["driver"]
    if driver != power["driver"] or not power["governors"]:
        offered = _ACTIVE_GOVERNORS if driver == "amd-pstate-epp" else _GENERIC_GOVERNORS
    elif driver in ("amd-pstate-epp", "intel_pstate"):
        offered = power["governors"]
    else:
        offered = list(dict.fromkeys(power["governors"] + _LOADABLE_GOVERNORS))
    if name not in offered:
        raise EpycError(
            f"epyc_governor is {given!r}, but {driver or 'the kernel'} offers {', '.join(offered)}"
            f"{nearest(name, offered)}"
        )
    if name == "powersave" and driver in ("acpi-cpufreq", "amd-pstate"):
        planner.note(f"Under {driver}, the governor powersave holds the lowest frequency.")
    if name == "performance" and planner.settings["epp"] is None and not planner.prunes:
        _refuse_epp_under_performance(planner, planner.memo(memos.EPP), "an earlier run")
    planner.decide("governor", name, planner.settings.reason("governor"))
    return name


def _epp(planner: Planner, given: str) -> str:
    name = given.lower().replace("-", "_")
    if name not in _EPPS:
        raise EpycError(f"epyc_epp is {given!r}, but must be one of {', '.join(_EPPS)}{nearest(name, _EPPS)}")
    if _coming_governor(planner) == "performance":
        _refuse_epp_under_performance(planner, name, "epyc_epp")
    planner.decide("epp", name, planner.settings.source("epp"))
    return name


def _coming_governor(planner: Planner) -> str:
    """The governor under which an EPP will be written, now and at each boot."""
    state, asked = planner.facts["state"], planner.settings["governor"]
    if isinstance(asked, str):
        return asked.lower()
    stays = asked is Keyword.UNMANAGED or (asked is None and not planner.prunes)
    if _next_driver(planner) != "amd-pstate-epp" or (stays and "governor" in state["applied"].get("cpupower", {})):
        return str(state["power"]["governor"])
    # In active mode a server starts in `performance`, unless the line names the other governor.
    line = " ".join([state["system"]["cmdline"], *(planner.settings.get("kernel_args") or [])]).split()
    return "powersave" if "cpufreq.default_governor=powersave" in line else "performance"


def _refuse_epp_under_performance(planner: Planner, epp: str | None, source: str) -> None:
    power = planner.facts["state"]["power"]
    driver = _next_driver(planner)
    if epp not in (None, "performance") and (driver == "amd-pstate-epp" if driver else power["epps"]):
        raise EpycError(
            f"{source} asks for the EPP {epp}, but under the governor performance the kernel allows only the EPP "
            "performance; set epyc_governor: powersave, which scales with load in this mode, or epyc_epp: performance"
        )


def _policies(planner: Planner) -> CpufreqItem:
    cause = "this is a guest" if planner.facts["virtual"] else "the BIOS controls power itself, or this is a guest"
    return CpufreqItem(
        kind="cpufreq",
        name="policies",
        expected=planner.facts["state"]["power"]["driver"] is not None,
        missing=f"there is no cpufreq driver: {cause}",
        next_driver=_next_driver(planner),
    )


def _idle(planner: Planner, given: list[str]) -> Subject:
    present = planner.facts["state"]["power"]["idle_states"]
    known = {name.upper(): name for name in [*_EPYC_IDLE_STATES, *present]}
    if present and (unknown := [name for name in given if name.upper() not in known]):
        hint = " (the kernel calls EPYC's CC6 state C2)" if unknown[0].upper() in ("C6", "CC6") else ""
        raise EpycError(
            f"epyc_idle_states_disabled has {unknown[0]!r}, but this host's states are {', '.join(present)}{hint}"
        )
    names = dict.fromkeys(known.get(name.upper(), name) for name in given)
    return Subject([*(IdleItem(kind="idle", name=name) for name in names), *(_support(planner) if names else [])])


def _support(planner: Planner) -> list[Item]:
    """The values are written to sysfs, so they hold even where cpupower cannot be had for the running kernel."""
    debian = ["linux-cpupower"]
    if planner.facts["state"]["system"]["family"] == "ubuntu":
        debian = ["linux-tools-common", f"linux-tools-{planner.facts['kernel'] or 'generic'}"]
    packages = {"apt-get": debian, "dnf": ["kernel-tools"], "yum": ["kernel-tools"], "zypper": ["cpupower"]}
    return [*items.package(planner, "cpupower", packages), *items.boot_unit(planner, "cpupower")]
