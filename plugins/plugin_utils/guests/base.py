# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole domains: a user's base XML made into one guest's, or a bare machine where there is none."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element

from ...module_utils.errors import EpycError
from ...module_utils.virt import document, libvirt, tuning
from .domain import size_parts, tuning_of
from .planned import PlannedGuest

_PLACEHOLDER = "@NAME@"
_BARE = """
<domain type="kvm">
  <os><type arch="x86_64" machine="q35">hvm</type></os>
  <features><acpi/><apic/></features>
  <clock offset="utc"/>
  <devices><console type="pty"/></devices>
</domain>
"""
# They were written for the base's own size, so they would not fit the guest's once our tuning is taken out.
_SIZED = ("cpu/topology", "cpu/numa", "cputune/vcpupin", "numatune/memnode")


def untuned(guest: PlannedGuest) -> Element:
    """The base with this guest's name and size."""
    root = document.parse(guest.base_xml or _BARE, "base_xml")
    libvirt.refuse_resize(guest.name, root, guest.placement.requirement.vcpus, guest.placement.requirement.memory_kb)
    libvirt.refuse_cells(guest.name, root, len(guest.placement.cells))
    if root.findtext("name") not in (None, guest.name):
        _forget_identity(root)
    for one in root.iter():
        one.text = one.text and one.text.replace(_PLACEHOLDER, guest.name)
        one.attrib = {name: value.replace(_PLACEHOLDER, guest.name) for name, value in one.items()}
    document.write(root, {"name/text()": guest.name, **size_parts(guest.placement), **dict.fromkeys(_SIZED)})
    if guest.encryption and not guest.base_xml:
        # SNP's firmware must be one image without a variable store.
        stateless = "yes" if guest.encryption.level == "sev-snp" else None
        document.write(root, {"os/@firmware": "efi", "os/loader/@stateless": stateless})
    return root


def tuned_xml(guest: PlannedGuest) -> str:
    root = untuned(guest)
    tuning.write(root, tuning.parts_for(root, tuning_of(guest)))
    return document.show(root)


def refuse_sharing(bases: Mapping[str, Element]) -> None:
    """Two guests that write to one disk destroy it."""
    owners: dict[str, str] = {}
    for name, root in bases.items():
        for thing in _unshareable(root):
            if owners.setdefault(thing, name) != name:
                raise EpycError(
                    f"{owners[thing]} and {name} would both have {thing}; in their base XML, "
                    f"leave it out or put {_PLACEHOLDER} in it, which stands for each guest's name"
                )


def _unshareable(root: Element) -> list[str]:
    found = [f"the {path} {text}" for path in ("uuid", "os/nvram") if (text := (root.findtext(path) or "").strip())]
    found += [f"the MAC address {mac.get('address')}" for mac in root.findall("devices/interface/mac[@address]")]
    for disk in root.findall("devices/disk[source]"):
        source = disk.findall("source")[0]
        place = "/".join(filter(None, map(source.get, ("file", "dev", "pool", "volume", "name"))))
        if place and disk.get("device") != "cdrom" and disk.find("readonly") is None and disk.find("shareable") is None:
            found.append(f"the disk {place}")
    return found


def _forget_identity(root: Element) -> None:
    """The base is another domain's dump. libvirt makes these anew."""
    root.attrib.pop("id", None)
    document.write(root, {"uuid": None})
    for nic in root.findall("devices/interface"):
        document.write(nic, {"mac": None})
    if _PLACEHOLDER not in (root.findtext("os/nvram") or ""):
        document.write(root, {"os/nvram/text()": None})
