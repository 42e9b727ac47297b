# SPDX-License-Identifier: GPL-3.0-or-later
"""SEV, SEV-ES and SEV-SNP: the host's arguments, and the combinations that cannot work."""

from __future__ import annotations

from ...module_utils.boot import line
from ...module_utils.errors import EpycError
from ..planning.listed import listed_guests
from ..planning.planner import Planner, decision
from ..settings.declared.guests import SEV_LEVELS
from ..settings.generated.values import GuestSpec
from ..settings.setting import Keyword
from .planned import Encryption

_LEAST_ZEN = {"sev": 1, "sev-es": 2, "sev-snp": 3}
_FIRST_WITH = {"sev-es": "Rome (7002)", "sev-snp": "Milan (7003)"}
# EPYC 4004 and 4005 are desktop silicon.
_WITHOUT_SEV = ("Raphael", "Grado")
# The kernel turns SNP off unless the IOMMU translates for every device.
_AGAINST_SNP = ("iommu=pt", "iommu=off", "amd_iommu=off", "iommu.passthrough=1", "iommu.passthrough=on")


def level_of(spec: GuestSpec) -> str | None:
    return None if spec.get("sev", "none") == "none" else str(spec["sev"])


def host_arguments(level: str) -> list[str]:
    return ["mem_encrypt=on", *(f"kvm_amd.{_switch(each)}=1" for each in SEV_LEVELS[: SEV_LEVELS.index(level) + 1])]


def hardware_obstacle(planner: Planner) -> str:
    cpu = planner.facts["cpu"]
    if cpu["is_epyc"] is False or cpu["codename"] in _WITHOUT_SEV:
        return f"{cpu['model_name'] or 'this CPU'} has no SEV"
    return "SEV guests need KVM, and this is a Xen host" if planner.is_xen_host else ""


@decision
def host_level(planner: Planner) -> str | Keyword | None:
    """`epyc_sev`, or else the highest that a guest asks for."""
    asked = planner.settings["sev"]
    needs = {level: spec["name"] for spec in listed_guests(planner) if (level := level_of(spec))}
    needed = max(needs, key=SEV_LEVELS.index, default=None)
    if needed and (obstacle := hardware_obstacle(planner)):
        raise EpycError(f"epyc_guests: {needs[needed]} asks for {needed}, but {obstacle}")
    offered = SEV_LEVELS[: SEV_LEVELS.index(asked) + 1] if asked in SEV_LEVELS else ()
    if needed and asked not in (None, Keyword.UNMANAGED) and needed not in offered:
        raise EpycError(f"epyc_guests: {needs[needed]} asks for {needed}; set epyc_sev to that, or leave it unset")
    level = asked if asked in SEV_LEVELS else needed
    if level is None:
        return Keyword.ABSENT if asked == "none" else asked
    if not hardware_obstacle(planner):
        _refuse_impossible(planner, level)
    if asked is Keyword.UNMANAGED:
        return Keyword.UNMANAGED
    planner.decide("sev", level, planner.settings.source("sev") if asked else f"the guest {needs[level]} asks for it")
    return str(level)


def encryption_for(planner: Planner, spec: GuestSpec, on_proxmox: bool) -> Encryption | None:
    level, able = level_of(spec), planner.facts["state"]["virt"]["capabilities"]
    if level is None:
        return None
    if on_proxmox:
        return Encryption(level, None, None)
    if level == "sev-snp" and able and able["launch_security"] is None:
        raise EpycError(
            f"{spec['name']} asks for sev-snp, which needs libvirt 10.5 and QEMU 9.1; this libvirt is older"
        )
    if not able or not able["sev"]:
        planner.note("The host's domain capabilities do not show SEV, so libvirt is left to fill in cbitpos.")
        return Encryption(level, None, None)
    return Encryption(level, able["cbitpos"], able["reduced_phys_bits"])


def reason_to_wait(planner: Planner, level: str) -> str:
    """libvirt refuses to define an encrypted guest on a host that cannot run it yet. Empty if it can, or may."""
    state = planner.facts["state"]
    in_force, able = state["virt"]["sev"], state["virt"]["capabilities"]
    is_offered = not able or (able["sev"] and (level != "sev-snp" or level in (able["launch_security"] or [])))
    if is_offered and (not in_force or in_force.get(_switch(level))):
        return ""
    if not set(host_arguments(level)) <= set(state["system"]["cmdline"].split()):
        return f"{level} is not in force: run the role again once the host has booted with its arguments"
    if in_force.get(_switch(level)):
        cause = "QEMU does not offer it: check its version, and that libvirt may open /dev/sev"
    elif _switch(level) in in_force or not in_force:
        cause = "KVM has it off: enable SMEE, the SEV-ES ASID limit and SNP in the BIOS, and read the kernel's log"
    else:
        cause = "this kernel lacks it; SNP hosts need Linux 6.11"
    raise EpycError(f"the host booted with the arguments for {level}, but {cause}")


def refuse_too_many(planner: Planner, levels: list[str]) -> None:
    """Each guest takes one of the keys that the BIOS divides between plain SEV and the rest."""
    able = planner.facts["state"]["virt"]["capabilities"]
    if able is None or not able["sev"]:
        return
    plain = levels.count("sev")
    for kind, wanted, most in (
        ("SEV", plain, able["max_sev_guests"]),
        ("SEV-ES or SNP", len(levels) - plain, able["max_es_guests"]),
    ):
        if most is not None and wanted > most:
            raise EpycError(
                f"{wanted} guests ask for {kind}, and the host has keys for {most}; "
                "the BIOS's minimum SEV ASID divides the keys"
            )


def _refuse_impossible(planner: Planner, level: str) -> None:
    cpu = planner.facts["cpu"]
    if cpu["zen"] and int(cpu["zen"][0]) < _LEAST_ZEN[level]:
        raise EpycError(f"{level} needs EPYC {_FIRST_WITH[level]} or later, and this host is {cpu['codename']}")
    if level != "sev-snp":
        return
    added, removed = (
        " ".join(planner.settings.get(name) or []).split() for name in ("kernel_args", "kernel_args_absent")
    )
    ours = planner.facts["state"]["applied"].get("kernel_cmdline", {})
    if planner.settings.get("iommu") == "passthrough":
        raise EpycError("under epyc_iommu: passthrough the kernel turns SEV-SNP off; choose one of them")
    for arg in filter(_is_against_snp, added):
        raise EpycError(f"epyc_kernel_args has {arg}, under which the kernel turns SEV-SNP off; take it out")
    for arg in filter(_is_against_snp, planner.facts["state"]["system"]["cmdline"].split()):
        key = line.key(arg)
        is_replaced = key in map(line.key, added) or (planner.prunes and {key, f"kernel_args:{key}"} & ours.keys())
        # Once site has taken it off the next boot's line, only the pending reboot says so.
        if not (arg in removed or key in removed or is_replaced or key in planner.facts["state"]["pending"]):
            raise EpycError(
                f"the host boots with {arg}, under which the kernel turns SEV-SNP off; "
                "add it to epyc_kernel_args_absent (VFIO does not need it)"
            )


def _is_against_snp(arg: str) -> bool:
    key, value = line.key(arg), arg.partition("=")[2].lower()
    return any(f"{key}={word}" in _AGAINST_SNP for word in value.split(","))


def _switch(level: str) -> str:
    return level.replace("-", "_")
