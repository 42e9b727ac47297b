# SPDX-License-Identifier: GPL-3.0-or-later
"""Memory slots from the firmware's SMBIOS table, which only root may read. Offsets are those of DMTF DSP0134."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..host import Host
from .model import Slot

TABLE = "/sys/firmware/dmi/tables/DMI"
_ARRAY, _DEVICE, _END = 16, 17, 127
_SYSTEM_MEMORY = 3
_UNKNOWN_SIZE, _EXTENDED_SIZE, _IN_KB = 0xFFFF, 0x7FFF, 0x8000


class _Structure(NamedTuple):
    fields: bytes
    strings: list[bytes]

    def number(self, offset: int, size: int = 1) -> int:
        return int.from_bytes(self.fields[offset : offset + size], "little")

    def text(self, offset: int) -> str:
        index = self.number(offset)
        return self.strings[index - 1].decode("ascii", "replace").strip() if 0 < index <= len(self.strings) else ""


def read_slots(host: Host) -> list[Slot] | None:
    try:
        table = host.read_bytes(TABLE)
    except OSError:
        return None
    return parse_slots(table or b"") or None


def parse_slots(table: bytes) -> list[Slot]:
    """Nothing for a table that is cut short, since the slots that were lost would pass for empty."""
    try:
        structures = list(_structures(table))
    except ValueError:
        return []
    # Flash and video memory are memory devices too.
    other_arrays = {
        one.number(2, 2) for one in structures if one.number(0) == _ARRAY and one.number(5) != _SYSTEM_MEMORY
    }
    return [
        Slot(
            locator=one.text(0x10),
            bank=one.text(0x11),
            size_mb=_size_mb(one),
            rated_mts=_speed(one, 0x15, 0x54),
            running_mts=_speed(one, 0x20, 0x58),
        )
        for one in structures
        if one.number(0) == _DEVICE and one.number(4, 2) not in other_arrays
    ]


def _structures(table: bytes) -> Iterator[_Structure]:
    start = 0
    while start < len(table) and table[start] != _END:
        length = int.from_bytes(table[start + 1 : start + 2], "little")
        if length < 4:
            raise ValueError("a structure is shorter than its header")
        end = table.index(b"\0\0", start + length)
        yield _Structure(table[start : start + length], table[start + length : end].split(b"\0"))
        start = end + 2


def _size_mb(device: _Structure) -> int | None:
    size = device.number(0x0C, 2)
    if size == _UNKNOWN_SIZE:
        return None
    if size == _EXTENDED_SIZE:
        return device.number(0x1C, 4) & 0x7FFFFFFF or None
    return (size - _IN_KB) >> 10 if size & _IN_KB else size


def _speed(device: _Structure, offset: int, extended: int) -> int | None:
    speed = device.number(offset, 2)
    return (device.number(extended, 4) if speed == 0xFFFF else speed) or None
