# SPDX-License-Identifier: GPL-3.0-or-later
"""What tuning needs of a domain or VM, and only its owner can give it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import lru_cache

from ...module_utils.errors import EpycError
from ...module_utils.virt import document, libvirt
from ...module_utils.virt.model import Domain
from ..planning.listed import domains
from ..planning.planner import Planner
from ..settings.generated.values import GuestSpec
from .planned import PlannedGuest

_MAY_NOT_BOOT = ": its operating system may not boot afterwards"
# By the names in a domain's `lacks`: the remedy, and its risk.
_REMEDIES = {
    "q35": ("the machine type q35", _MAY_NOT_BOOT),
    "uefi": ("UEFI firmware", _MAY_NOT_BOOT),
    "fixed_memory": ("memory without hot-plugged modules", _MAY_NOT_BOOT),
    "no_pflash": ("stateless firmware that is loaded as a ROM, without pflash or NVRAM", _MAY_NOT_BOOT),
    "no_smm": ("a machine without SMM, and so without Secure Boot's firmware", _MAY_NOT_BOOT),
    "modern_virtio": ("virtio devices that are not virtio-transitional", _MAY_NOT_BOOT),
    "no_memory_argument": ("QEMU arguments of its own without -m, -numa and -mem-path", ""),
    "no_smp_argument": ("QEMU arguments of its own without -smp", ""),
}
_OF_SEV = ("q35", "uefi", "modern_virtio")
_OF_LEVEL = {"sev": _OF_SEV, "sev-es": (*_OF_SEV, "no_smm"), "sev-snp": (*_OF_SEV, "no_smm", "no_pflash")}
# Each need with its cause.
OF_EVERY_GUEST = dict.fromkeys(("fixed_memory", "no_memory_argument"), "placing its memory")


def of_domain(guest: PlannedGuest) -> dict[str, str]:
    needs = {**OF_EVERY_GUEST, "no_smp_argument": "setting its topology"}
    needs |= {"q35": "a topology with APIC IDs past 254"} if guest.needs_x2apic else {}
    if guest.encryption:
        needs |= dict.fromkeys(_OF_LEVEL[guest.encryption.level], guest.encryption.level)
    return needs


def require(name: str, needs: Mapping[str, str], lacking: Collection[str], where: str = "domain or base XML") -> None:
    if unmet := [lack for lack in lacking if lack in needs]:
        causes = "; ".join(f"{needs[lack]} needs {_REMEDIES[lack][0]}" for lack in unmet)
        raise EpycError(f"{name}: {causes}. Change that in its {where} yourself{_REMEDIES[unmet[0]][1]}")


def domain_of(planner: Planner, spec: GuestSpec) -> Domain | None:
    """Its own, or else the one that would be defined from its base."""
    base = spec.get("base_xml") or planner.settings["guest_base_xml"]
    return domains(planner).of(spec) or (_summary_of(base) if base else None)


def lacks(planner: Planner, spec: GuestSpec, what: str) -> bool:
    domain = domain_of(planner, spec)
    return domain is not None and what in domain["lacks"]


@lru_cache(maxsize=1)
def _summary_of(base: str) -> Domain:
    try:
        return libvirt.summarise("", document.parse(base, "base_xml"), 0)
    except ValueError as error:
        raise EpycError(f"base_xml has something else where a number is needed: {error}") from None
