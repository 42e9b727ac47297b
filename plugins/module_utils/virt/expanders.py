# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a domain's passed-through PCI devices sit. A guest sees a device's node only behind an expander bus."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element

from . import document
from .document import element

# libvirt keeps an alias that starts with `ua-`, and by this one we know our own controllers.
_ALIAS = "ua-epyc-"
_CELL = "cell "
_LAST_BUS_NUMBER = 255


def host_devices(root: Element) -> dict[str, Element]:
    """By their addresses on the host."""
    found = {}
    for path in ("devices/hostdev[@type='pci']", "devices/interface[@type='hostdev']"):
        for device in root.findall(path):
            for source in device.findall("source/address[@bus]"):
                numbers = (_number(source.get(name)) for name in ("domain", "bus", "slot", "function"))
                found["{:04x}:{:02x}:{:02x}.{:x}".format(*numbers)] = device
    return found


def is_ours(controller: Element) -> bool:
    return (document.read(controller, "alias/@name") or "").startswith(_ALIAS)


def wanted(root: Element, cells: Mapping[str, int]) -> dict[str, str]:
    """The place for each device. The functions of a card stay together, and one on a right bus of the owner's stays."""
    devices, places = host_devices(root), {}
    for group in _slots(devices):
        cell = next((cells[address] for address in group if address in cells), None)
        bus = _expander_above(root, devices[group[0]])
        if cell is not None and (bus is None or is_ours(bus) or bus.findtext("target/node") != str(cell)):
            places.update(dict.fromkeys(group, f"{_CELL}{cell}"))
    return places


def read(root: Element, address: str) -> str | None:
    """Its cell if it is on a bus of ours, and else its own address element."""
    if (device := host_devices(root).get(address)) is None:
        return None
    bus = _expander_above(root, device)
    return (
        f"{_CELL}{bus.findtext('target/node')}"
        if bus is not None and is_ours(bus)
        else document.read(device, "address")
    )


def differing(root: Element, places: Mapping[str, str | None]) -> list[str]:
    """Off our buses, a device is wherever libvirt has put it."""

    def cell(place: str | None) -> str | None:
        return place if place and place.startswith(_CELL) else None

    return [one for one in host_devices(root) if one in places and cell(read(root, one)) != cell(places[one])]


def write(root: Element, places: Mapping[str, str | None]) -> None:
    """Our controllers are made anew for the devices that are to have them."""
    devices, ours = host_devices(root), list(filter(is_ours, _controllers(root).values()))
    on_ours = {address: place for address in devices if (place := read(root, address)) and place.startswith(_CELL)}
    if not differing(root, places) and bool(ours) == bool(on_ours):
        return
    coming = {address: place for address, place in {**on_ours, **places}.items() if address in devices}
    slots, parent = _slots(devices), root.findall("devices")[0]
    functions = {address: _function(device) for address, device in devices.items()}
    gone = {_number(controller.get("index")) for controller in ours}
    parent[:] = [child for child in parent if child not in ours]
    for device in parent:
        if _bus(device) in gone or any(device is devices[address] for address in coming):
            document.write(device, {"address": None})
    by_cell: dict[str, list[list[str]]] = {}
    for group in slots:
        if (place := coming.get(group[0]) or "").startswith(_CELL):
            by_cell.setdefault(place.removeprefix(_CELL), []).append(group)
    for address, place in coming.items():
        if place and not place.startswith(_CELL) and _is_free(root, document.split(place)[0]):
            document.write(devices[address], {"address": place})
    for cell, groups in sorted(by_cell.items()):
        for group, port in zip(groups, _add_bus(root, cell, len(groups))):
            for address in group:
                own = functions[address] if group[1:] else {"function": "0x0"}
                devices[address].append(_address(port, 0, **own))


def _add_bus(root: Element, cell: str, ports: int) -> range:
    """Gives the indexes of its ports. A bus has the numbers from its own up to those of the next."""
    controllers = _controllers(root)
    numbers = (int(text) for one in controllers.values() if (text := document.read(one, "target/@busNr")))
    number = min(numbers, default=_LAST_BUS_NUMBER) - ports - 1
    # libvirt makes a controller for each bus that an address names.
    index = max([*controllers, *(_bus(device) or 0 for device in root.findall("devices/*"))], default=0) + 1
    target = element("target", element("node", text=cell), busNr=number)
    made = [_controller(index, "pcie-expander-bus", f"cell{cell}", target)]
    for slot in range(ports):
        address = _address(index, slot, function="0x0")
        made.append(_controller(index + 1 + slot, "pcie-root-port", f"cell{cell}-port{slot}", address))
    root.findall("devices")[0].extend(made)
    return range(index + 1, index + 1 + ports)


def _controller(index: int, model: str, name: str, child: Element) -> Element:
    return element("controller", child, element("alias", name=_ALIAS + name), type="pci", index=index, model=model)


def _address(bus: int, slot: int, **function: str) -> Element:
    made = element("address", type="pci", domain="0x0000", bus=f"{bus:#04x}", slot=f"{slot:#04x}")
    made.attrib.update(function)
    return made


def _controllers(root: Element) -> dict[int, Element]:
    return {_number(one.get("index")): one for one in root.findall("devices/controller[@type='pci'][@index]")}


def _expander_above(root: Element, device: Element) -> Element | None:
    controllers = _controllers(root)
    while (above := controllers.pop(_bus(device) or -1, None)) is not None:
        if above.get("model", "").endswith("expander-bus"):
            return above
        device = above
    return None


def _slots(devices: Mapping[str, Element]) -> list[list[str]]:
    """The devices that are functions of one card in the guest. On the root bus, a slot's may be anything."""
    groups: dict[object, list[str]] = {}
    for address, device in devices.items():
        key = (_bus(device), document.read(device, "address/@slot")) if _bus(device) else address
        groups.setdefault(key, []).append(address)
    return list(groups.values())


def _function(device: Element) -> dict[str, str]:
    own = device.findall("address")
    return {name: value for one in own for name, value in one.items() if name in ("function", "multifunction")}


def _bus(device: Element) -> int | None:
    address = device.find("address[@type='pci']")
    return None if address is None else _number(address.get("bus"))


def _is_free(root: Element, address: Element) -> bool:
    def numbers(one: Element) -> list[int]:
        return [_number(one.get(name)) for name in ("bus", "slot", "function")]

    return numbers(address) not in map(numbers, root.findall("devices/*/address[@type='pci']"))


def _number(text: str | None) -> int:
    text = (text or "0").strip().lower()
    return int(text, 16 if text.startswith("0x") else 8 if text.startswith("0") else 10)
