# SPDX-License-Identifier: GPL-3.0-or-later
"""Settings of the BIOS and of the way to its BMC. All are lazy: `site` must run without the BMC's vault."""

from __future__ import annotations

import re
from dataclasses import replace

from ....module_utils.errors import EpycError
from .. import kinds
from ..setting import Setting

_NPS = {f"nps{count}": count for count in "0124"}
_SWITCH = kinds.boolean()


def _password(value: object) -> str:
    """Spaces count, unlike the final newline of a vaulted or looked-up file."""
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise EpycError("it must be text; put it in quotes")
    return str(value).rstrip("\r\n")


def _attribute(value: object) -> int | str:
    return value if isinstance(value, (bool, int)) else kinds.tidy(value)


def _nps(*words: str) -> kinds.Kind:
    kind = kinds.choice(*words, aliases={alias: count for alias, count in _NPS.items() if count in words})
    return replace(kind, schema={"enum": [*words, *(int(word) for word in words if word.isdigit())]})


def _no_secrets(attributes: dict[str, object]) -> dict[str, object]:
    if secret := next((name for name in attributes if re.search("password|passphrase|secret", name, re.I)), None):
        raise EpycError(f"{secret} would show in diffs and logs; set it with the vendor's tools")
    return attributes


def _bios(name: str, kind: kinds.Kind, description: str, default: object = None, also: tuple[str, ...] = ()) -> Setting:
    return Setting(name, kind, ("bios", *also), description, default, tunes_host=False, lazy=True)


def _bmc(name: str, kind: kinds.Kind, description: str, default: object = None, secret: bool = False) -> Setting:
    return Setting(
        f"bmc_{name}", kind, ("bios", "reboot"), description, default, tunes_host=False, lazy=True, secret=secret
    )


SETTINGS = (
    _bios("bios_nps", _nps("0", "1", "2", "4", "auto"), "NUMA nodes per socket."),
    _bios("bios_l3_as_numa", _SWITCH, "Show each L3 as a NUMA node."),
    _bios("bios_smt", _SWITCH, "Two threads per core."),
    _bios("bios_determinism", kinds.choice("power", "performance"), "What is kept equal among CPUs of one model."),
    _bios("bios_c_states", _SWITCH, "The cores' deep idle state."),
    _bios("bios_fabric_c_states", _SWITCH, "The data fabric's idle states."),
    _bios("bios_fixed_fabric_clock", _SWITCH, "Hold the fabric at its highest clock (APBDIS 1)."),
    _bios("bios_wide_xgmi", _SWITCH, "Hold the links between the sockets at 16 lanes."),
    _bios("bios_max_tdp", _SWITCH, "Set the processors' configurable power limit to its maximum."),
    _bios("bios_aspm", _SWITCH, "The power saving of PCIe links."),
    _bios("bios_iommu", _SWITCH, "The IOMMU."),
    _bios(
        "bios_sev",
        kinds.choice("off", "sev", "sev-es", "sev-snp", aliases={"true": "sev", "on": "sev", "snp": "sev-snp"}),
        "The highest kind of encrypted guest that the firmware supports.",
    ),
    _bios(
        "bios_attributes",
        kinds.checked(
            kinds.mapping(kinds.text(), kinds.Kind(_attribute, {"type": ["string", "integer", "boolean"]}, "a value")),
            _no_secrets,
        ),
        "Further attributes, by the vendor's own names. They override those that the settings above come to.",
        also=("reboot",),
    ),
    _bios(
        "bios_advice",
        _SWITCH,
        "Follow `epyc_advised_nps` and `epyc_advised_bios` where no setting above decides.",
        False,
    ),
    _bios("bios_unlock", _SWITCH, "Switch a vendor's workload profile to custom where it locks a wanted value.", False),
    _bios(
        "bios_record_dir",
        kinds.text(what="a path"),
        "Where the controller records the values that it staged, for a reboot at which the BMC cannot tell them.",
        "~/.ansible/epyc/bios",
        also=("reboot",),
    ),
    _bios(
        "advised_nps",
        _nps("1", "2", "4", "guests"),
        "The NPS that suits a profile. `guests` is 4 if every declared guest then lies within a node, and else 1.",
    ),
    _bios(
        "advised_bios",
        kinds.fields(
            "AdvisedBios",
            {
                "determinism": kinds.choice("power", "performance"),
                **dict.fromkeys(
                    ("fabric_c_states", "fixed_fabric_clock", "wide_xgmi", "max_tdp", "aspm", "iommu"), _SWITCH
                ),
            },
        ),
        "The other values of `epyc_bios_…` that suit a profile. Those that a BIOS lacks are left out, with a warning.",
    ),
    # It may hold a password, as in https://user:password@host, which is refused without being shown.
    _bmc("address", kinds.text(what="a host name or address, with or without a port"), "The host's BMC.", secret=True),
    _bmc("username", kinds.text(r"[^\x00-\x1f\x7f:]+", "a name without a colon"), "The account on the BMC."),
    _bmc("password", kinds.Kind(_password, {"type": ["string", "integer"]}, "text"), "Its password.", secret=True),
    _bmc("validate_certs", _SWITCH, "Check the BMC's certificate.", True),
    _bmc("ca_path", kinds.text(what="a path"), "A PEM file on the controller with the certificates to trust."),
    _bmc("timeout", kinds.integer(1, 3600), "Seconds to wait for each answer.", 60),
    _bmc("system", kinds.text(what="a Redfish system's id"), "Which system to use, where one BMC serves several."),
)
