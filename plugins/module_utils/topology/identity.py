# SPDX-License-Identifier: GPL-3.0-or-later
"""Which processor this is, from /proc/cpuinfo."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..host import Host
from .model import CpuInfo
from .sysfs import natural

AMD = "AuthenticAMD"

# One CPU's entry is under 4 kB. The whole file passes a megabyte on the largest hosts.
_FIRST_ENTRY_BYTES = 8192


class Generation(NamedTuple):
    family: int
    first_model: int
    last_model: int
    zen: str
    codename: str | None = None  # of the EPYC; Ryzen and Threadripper parts share most of these models
    ccxs_per_ccd: int | None = None


# The first match counts, so each family's EPYC models come before its wider ranges.
GENERATIONS = (
    Generation(0x17, 0x00, 0x0F, "1", "Naples", 2),
    Generation(0x17, 0x30, 0x3F, "2", "Rome", 2),
    Generation(0x17, 0x10, 0x2F, "1"),
    Generation(0x17, 0x50, 0x5F, "1"),
    Generation(0x17, 0x40, 0xAF, "2"),
    Generation(0x19, 0x00, 0x0F, "3", "Milan", 1),
    Generation(0x19, 0x10, 0x1F, "4", "Genoa", 1),
    Generation(0x19, 0x30, 0x3F, "3", "Trento", 1),
    Generation(0x19, 0x60, 0x6F, "4", "Raphael", 1),
    Generation(0x19, 0xA0, 0xAF, "4c", "Bergamo", 2),
    Generation(0x19, 0x20, 0x5F, "3"),
    Generation(0x19, 0x70, 0x9F, "4"),
    Generation(0x1A, 0x00, 0x0F, "5", "Turin", 1),
    Generation(0x1A, 0x10, 0x1F, "5c", "Turin", 1),
    Generation(0x1A, 0x40, 0x4F, "5", "Grado", 1),
    Generation(0x1A, 0x50, 0x5F, "6", "Venice"),
    Generation(0x1A, 0x20, 0x2F, "5"),
    Generation(0x1A, 0x60, 0x7F, "5"),
    Generation(0x1A, 0x80, 0xAF, "6"),
    Generation(0x1A, 0xC0, 0xCF, "6"),
    Generation(0x1A, 0xD8, 0xEF, "6"),
)


def find_generation(vendor: str | None, family: int | None, model: int | None) -> Generation | None:
    if vendor != AMD or model is None:
        return None
    return next((g for g in GENERATIONS if g.family == family and g.first_model <= model <= g.last_model), None)


def cpu_info(vendor: str | None, brand: str, family: int | None, model: int | None, stepping: int | None) -> CpuInfo:
    """What follows from a processor's name and numbers, on any system."""
    generation, brand = find_generation(vendor, family, model), " ".join(brand.split())
    is_epyc = _is_epyc(brand, generation)
    return {
        "vendor": vendor,
        "model_name": brand or None,
        "family": family,
        "model": model,
        "stepping": stepping,
        "is_epyc": is_epyc,
        "codename": _codename(brand, generation) if is_epyc and generation else None,
        "zen": generation.zen if generation else None,
        "march": f"znver{generation.zen.rstrip('c')}" if generation else None,
        "page_1g": None,
    }


def read_identity(host: Host) -> tuple[CpuInfo, bool | None]:
    """The processor, and whether it is a guest's."""
    fields = _first_entry(host)
    brand = fields.get("model name") or fields.get("cpu", "")
    family, model, stepping = (natural(fields.get(name)) for name in ("cpu family", "model", "stepping"))
    cpu = cpu_info(fields.get("vendor_id"), brand, family, model, stepping)
    if not fields:
        cpu["is_epyc"] = None
    if "flags" not in fields:
        return cpu, None
    flags = fields["flags"].split()
    cpu["page_1g"] = "pdpe1gb" in flags
    return cpu, "hypervisor" in flags


def _first_entry(host: Host) -> dict[str, str]:
    fields: dict[str, str] = {}
    for line in host.head("/proc/cpuinfo", _FIRST_ENTRY_BYTES).lstrip().splitlines():
        if not line.strip():
            break
        name, _, value = line.partition(":")
        if value.strip():
            fields[name.strip()] = " ".join(value.split())
    return fields


def _is_epyc(brand: str, generation: Generation | None) -> bool:
    if "Eng Sample" in brand:
        return bool(generation and generation.codename)
    return "EPYC" in brand.upper()


def _codename(brand: str, generation: Generation) -> str | None:
    """Two pairs of products share a family and model; the first digit of the part number tells them apart."""
    match = re.search(r"EPYC (?:Embedded )?([0-9])", brand)
    series = match[1] if match else ""
    if generation.codename == "Bergamo":
        return {"9": "Bergamo", "8": "Siena"}.get(series)
    if generation.codename == "Naples" and series == "3":
        return "Snowy Owl"
    return generation.codename
