# SPDX-License-Identifier: GPL-3.0-or-later
"""What libvirt's files say of its QEMU domains. Reading them starts no process, and works on a sysroot."""

from __future__ import annotations

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .. import cpuset, sizes
from ..cpuset import CpuSet
from ..errors import EpycError
from ..host import Host
from . import arguments, document, expanders
from .model import Capabilities, Domain, Memory, Size

DEFINED = "/etc/libvirt/qemu"
RUNNING = "/run/libvirt/qemu"
SAVED = "/var/lib/libvirt/qemu/save"
# Not in our own folder, which a revert removes before its reboot.
DRAIN_NOTES = "/var/lib/libvirt/epyc-drain.json"
VIRSH = ["virsh", "--connect", "qemu:///system"]
_SOCKETS = ("/run/libvirt/libvirt-sock", "/run/libvirt/virtqemud-sock")


class Running(NamedTuple):
    domain: Element
    pid: str
    # Thread ids by vCPU.
    threads: dict[str, str]


def read_running(host: Host, name: str) -> Running | None:
    path = f"{RUNNING}/{name}.xml"
    text = host.read(path)
    status = document.parse(text, path) if text else None
    domain = None if status is None else status.find("domain")
    if status is None or domain is None or not host.is_dir(f"/proc/{status.get('pid')}"):
        return None
    threads = {vcpu.get("id", ""): vcpu.get("pid", "") for vcpu in status.findall("vcpus/vcpu")}
    return Running(domain, status.get("pid", ""), threads)


def read_saved(host: Host, name: str) -> Element | None:
    """The definition that a managed save resumes with. It follows the image's header, and ends with a NUL."""
    path = f"{SAVED}/{name}.save"
    found = re.match(r"LibvirtQemudSave.*?(<domain [^\0]*)", host.head(path, 1 << 20), re.DOTALL)
    return document.parse(found[1], path) if found else None


def names(host: Host, folder: str) -> list[str]:
    return [name[:-4] for name in host.listdir(folder) if name.endswith(".xml")]


def parse_set(text: str | None) -> CpuSet:
    """libvirt's notation, in which `^2` takes one away."""
    found: CpuSet = frozenset()
    for word in (text or "").split(","):
        found = found - cpuset.parse(word.strip()[1:]) if word.strip()[:1] == "^" else found | cpuset.parse(word)
    return found


def summarise(name: str, root: Element, default_page_kb: int) -> Domain:
    def cpus(*paths: str) -> CpuSet:
        return frozenset().union(*(parse_set(one.get("cpuset")) for path in paths for one in root.findall(path)))

    vcpus = int(root.findtext("vcpu") or 1)
    all_pinned = len(root.findall("cputune/vcpupin")) >= vcpus
    found = Domain(
        name=name,
        vcpus=vcpus,
        cpus=cpuset.to_list(cpus("cputune/vcpupin") if all_pinned else cpus("cputune/vcpupin", "vcpu")),
        helper_cpus=cpuset.to_list(cpus("cputune/emulatorpin", "cputune/iothreadpin")),
        memory=_memory(root, default_page_kb),
        lacks=lacks(root),
    )
    if document.read(root, "cpu/@mode") in (None, "custom") and (model := document.read(root, "cpu/model/text()")):
        found["cpu_model"] = model
    if devices := list(expanders.host_devices(root)):
        found["devices"] = devices
    most = Size(vcpus=vcpus, kb=sum(part["kb"] for part in found["memory"]))
    current_kb = document.kilobytes(root.findtext("currentMemory"), document.read(root, "currentMemory/@unit"))
    first = Size(vcpus=int(document.read(root, "vcpu/@current") or vcpus), kb=min(current_kb or most["kb"], most["kb"]))
    return found if first == most else {**found, "starts_with": first}


def lacks(root: Element) -> list[str]:
    """What we may need of a domain and cannot give it, since its operating system might no longer boot."""
    loader = (root.findtext("os/loader") or "").lower()
    has = {
        "q35": "q35" in (document.read(root, "os/type/@machine") or ""),
        "uefi": document.read(root, "os/@firmware") == "efi"
        or document.read(root, "os/loader/@type") == "pflash"
        or "ovmf" in loader,
        "fixed_memory": root.find("devices/memory") is None,
        # Room for hot-plugged memory, and a card's large BARs, can lie past a named CPU model's 40 address bits.
        "low_addresses": root.find("maxMemory") is None and not expanders.host_devices(root),
        "no_pflash": document.read(root, "os/loader/@type") != "pflash" and root.find("os/nvram") is None,
        "no_smm": document.read(root, "os/loader/@secure") != "yes"
        and all(smm.get("state") == "off" for smm in root.findall("features/smm")),
        "modern_virtio": not any(
            "virtio-transitional" in (device.get("model"), document.read(device, "model/@type"))
            for device in root.findall("devices/*")
        ),
    }
    # The prefix of QEMU's namespace is the author's to choose.
    words = [
        one.get("value", "")
        for line in root
        if str(line.tag).endswith(":commandline")
        for one in line
        if str(one.tag).endswith(":arg")
    ]
    return [name for name, found in has.items() if not found] + arguments.lacks(words)


def buses_past(root: Element, cells: int) -> list[Element]:
    """The PCI expander buses whose node is none of that many cells. libvirt refuses a domain that has one."""
    buses = root.findall("devices/controller[@type='pci']")
    return [
        bus for bus in buses if (node := (bus.findtext("target/node") or "").strip()).isdecimal() and int(node) >= cells
    ]


def refuse_cells(name: str, root: Element, cells: int) -> None:
    for bus in (bus for bus in buses_past(root, cells) if not expanders.is_ours(bus)):
        raise EpycError(
            f"{name} would have the NUMA cells {cpuset.to_list(range(cells))}, and its {bus.get('model')} "
            f"{bus.get('index')} names node {bus.findtext('target/node')}; "
            "change or remove that in its domain or base XML"
        )


def refuse_resize(name: str, root: Element, vcpus: int, memory_kb: int) -> None:
    """The owner's limits were meant for the old size. Past `hard_limit` the kernel kills a running guest."""

    def kb(path: str) -> int:
        text = root.findtext(path)
        return document.kilobytes(text, document.read(root, f"{path}/@unit")) if text else 0

    for path in ("maxMemory", "memtune/hard_limit", "memtune/swap_hard_limit"):
        if kb(path) and kb("memory") <= kb(path) < memory_kb:
            raise EpycError(
                f"{name} would grow to {sizes.show(memory_kb)}, past its {path} of {sizes.show(kb(path))}; "
                "raise or remove that in its domain or base XML"
            )
    for one in root.findall("cputune/*[@vcpus]"):
        if max(parse_set(one.get("vcpus")), default=0) >= vcpus:
            raise EpycError(
                f"{name} would have the vCPUs {cpuset.to_list(range(vcpus))}, and its cputune/{one.tag} names "
                f"{one.get('vcpus')}; change or remove that in its domain or base XML"
            )


def read_capabilities(host: Host) -> Capabilities | None:
    """None unless a daemon answers: only QEMU knows what it can do on this host."""
    if not host.is_dir(DEFINED) or not any(map(host.exists, _SOCKETS)):
        return None
    done = host.query([*VIRSH, "domcapabilities", "--virttype", "kvm", "--machine", "q35"], 60)
    if done is None or done.rc:
        return None
    root = document.parse(done.out, "the output of virsh domcapabilities")

    def number(text: str | None) -> int | None:
        return int(text) if text and text.isdecimal() else None

    models = root.findall("cpu/mode[@name='custom']/model[@usable='yes']")
    security = root.find("features/launchSecurity")
    return Capabilities(
        max_vcpus=number(document.read(root, "vcpu/@max")),
        cpu_models=sorted(model.text for model in models if model.text and model.text.startswith("EPYC")),
        sev=document.read(root, "features/sev/@supported") == "yes",
        cbitpos=number(root.findtext("features/sev/cbitpos")),
        reduced_phys_bits=number(root.findtext("features/sev/reducedPhysBits")),
        max_sev_guests=number(root.findtext("features/sev/maxGuests")),
        max_es_guests=number(root.findtext("features/sev/maxESGuests")),
        launch_security=None if security is None else [one.text or "" for one in security.findall("enum/value")],
    )


def _memory(root: Element, default_page_kb: int) -> list[Memory]:
    def page_kb(cell: int) -> int | None:
        pages = root.findall("memoryBacking/hugepages/page")
        own = [page for page in pages if cell in parse_set(page.get("nodeset"))]
        for page in own or [page for page in pages if "nodeset" not in page.attrib]:
            kb = document.kilobytes(page.get("size"), page.get("unit"))
            return kb if kb > 4 else None
        return default_page_kb if root.find("memoryBacking/hugepages") is not None and not pages else None

    def nodes(cell: int) -> str:
        own = document.read(root, f"numatune/memnode[@cellid='{cell}']/@nodeset")
        return cpuset.to_list(parse_set(own or document.read(root, "numatune/memory/@nodeset")))

    cells = {
        int(cell.get("id", index)): document.kilobytes(cell.get("memory"), cell.get("unit"))
        for index, cell in enumerate(root.findall("cpu/numa/cell"))
    } or {0: document.kilobytes(root.findtext("memory"), document.read(root, "memory/@unit"))}
    return [Memory(kb=kb, nodes=nodes(cell), page_kb=page_kb(cell)) for cell, kb in cells.items()]
