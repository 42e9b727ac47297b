# SPDX-License-Identifier: GPL-3.0-or-later
"""Fits a planned tuning to one domain's XML, and takes it out again."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, islice
from typing import TypedDict
from xml.etree.ElementTree import Element

from . import document, expanders, libvirt
from .document import Parts

# Not a path: the virtio devices that do not go through the platform's IOMMU, one a line.
_BYPASSING = "virtio devices without iommu"
# Nor is this, followed by a host's PCI address: where the guest has that device.
_PLACE = "the place of "
_VIRTIO_ALWAYS = ("filesystem", "vsock", "crypto")


class _ForDevices(TypedDict, total=False):
    # By the host's PCI address, in a guest with several cells.
    device_cells: dict[str, int]


class Tuning(_ForDevices):
    parts: Parts
    # The CPU mode's parts. Without KVM there is no host CPU to show, so only KVM domains get them.
    cpu: Parts
    # Parts that are libvirt's to fill in, and ours only to put back.
    followed: list[str]
    iothreads: int
    iothread_cpus: str
    virtio_iommu: bool


def parts_for(root: Element, tuning: Tuning) -> Parts:
    parts = {**tuning["parts"], **(tuning["cpu"] if root.get("type") == "kvm" else {})}
    if "cpu/@mode" not in parts and not _has_cpu(root):
        # libvirt takes no feature without a CPU to add it to.
        parts = {part: value for part, value in parts.items() if not part.startswith("cpu/feature")}
    parts.update({part: document.read(root, part) for part in tuning["followed"] if part not in parts})
    parts.update(_iothreads(root, tuning))
    parts["cpu/numa"] = _with_access(root, parts["cpu/numa"])
    places = expanders.wanted(root, tuning.get("device_cells", {}))
    parts.update({_PLACE + address: place for address, place in places.items()})
    return {**parts, _BYPASSING: None} if tuning["virtio_iommu"] else parts


def read(root: Element, part: str) -> str | None:
    if part.startswith(_PLACE):
        return expanders.read(root, part.removeprefix(_PLACE))
    if part != _BYPASSING:
        return document.read(root, part)
    bypassing = [name for name, device in _virtio(root).items() if document.read(device, "driver/@iommu") != "on"]
    return "\n".join(bypassing) or None


def differing(root: Element, parts: Parts) -> list[str]:
    is_off = _BYPASSING in parts and read(root, _BYPASSING) != parts[_BYPASSING]
    misplaced = [_PLACE + address for address in expanders.differing(root, _places(parts))]
    return document.differing(root, _paths(parts)) + misplaced + ([_BYPASSING] if is_off else [])


def write(root: Element, parts: Parts) -> None:
    document.write(root, _paths(parts))
    for name, device in _virtio(root).items() if _BYPASSING in parts else ():
        document.write(device, {"driver/@iommu": None if name in (parts[_BYPASSING] or "").split("\n") else "on"})
    _yield_address(root)
    expanders.write(root, _places(parts))
    # Only in a revert, where the owner has since given a bus one of our cells. Tuning refuses such a domain.
    for bus in libvirt.buses_past(root, len(root.findall("cpu/numa/cell"))):
        document.write(bus, {"target/node": None})


def _paths(parts: Mapping[str, str | None]) -> Parts:
    return {part: value for part, value in parts.items() if part != _BYPASSING and not part.startswith(_PLACE)}


def _places(parts: Parts) -> Parts:
    return {part.removeprefix(_PLACE): value for part, value in parts.items() if part.startswith(_PLACE)}


def _has_cpu(root: Element) -> bool:
    return root.find("cpu/model") is not None or document.read(root, "cpu/@mode") not in (None, "custom")


def _iothreads(root: Element, tuning: Tuning) -> Parts:
    """Disks refer to I/O threads by id, so those that the domain has all stay."""
    named = [int(one.get("id", "0")) for one in root.findall("iothreadids/iothread")]
    total = max(int(root.findtext("iothreads") or 0), len(named), tuning["iothreads"])
    ids = named + list(islice((number for number in count(1) if number not in named), total - len(named)))
    pins = (document.element("iothreadpin", iothread=number, cpuset=tuning["iothread_cpus"]) for number in ids)
    return {"iothreads/text()": str(total) if total else None, "cputune/iothreadpin": document.join(pins)}


def _with_access(root: Element, numa: str | None) -> str | None:
    """vhost-user NICs and virtiofs need the cells' memory to stay shared."""
    old = root.findall("cpu/numa/cell")
    kept = {name: value for cell in old for name, value in cell.items() if name in ("memAccess", "discard")}
    new = document.split(numa)
    for cell in new[0]:
        cell.attrib.update(kept)
    return document.join(new)


def _virtio(root: Element) -> dict[str, Element]:
    """By a name that outlasts the adding of other devices."""
    found: dict[str, Element] = {}
    for device in root.findall("devices/*"):
        words = [
            *(device.get(name, "") for name in ("model", "bus")),
            *(document.read(device, part) or "" for part in ("model/@type", "target/@bus")),
            device.get("type", "") if device.tag == "controller" else "",
        ]
        is_virtio = device.tag in _VIRTIO_ALWAYS or any(word.startswith("virtio") for word in words)
        if is_virtio and isinstance(device.tag, str):
            own = (document.read(device, part) for part in ("mac/@address", "target/@dir"))
            disk = document.read(device, "target/@dev") if device.tag == "disk" else None
            name = " ".join(filter(None, [device.tag, disk, *own, device.get("type"), device.get("index")]))
            found[name if name not in found else f"{name} {len(found)}"] = device
    return found


def _yield_address(root: Element) -> None:
    """A balloon that comes back gets a new PCI slot if another device has taken its own."""
    for balloon in root.findall("devices/memballoon"):
        for own in balloon.findall("address"):
            if sum(other.attrib == own.attrib for other in root.findall("devices/*/address")) > 1:
                balloon.remove(own)
