# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts with libvirt or Xen, and a reading of domain XML that shares no code with its writer."""

import re
from collections import Counter
from xml.etree import ElementTree

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guests import guest_files
from tests.support.layouts import layout
from tests.support.site import plan, planner

KB = {"KiB": 1, "MiB": 1 << 10, "GiB": 1 << 20}
# As libvirt stores it, with the things that an edit could lose.
WEB = """<!--
WARNING: THIS IS AN AUTO-GENERATED FILE.
-->

<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>web</name>
  <uuid>6f1f5c0e-3c1b-4f0a-9d57-0a8e1c7b2d11</uuid>
  <description>Shop &amp; “till”
second line</description>
  <metadata>
    <cmdb:owner xmlns:cmdb="http://example.org/cmdb">team a</cmdb:owner>
  </metadata>
  <memory dumpCore='off' unit='KiB'>1048576</memory>
  <currentMemory unit='KiB'>524288</currentMemory>
  <vcpu placement='static' current='1'>2</vcpu>
  <cputune>
    <shares>2048</shares>
  </cputune>
  <os>
    <type arch='x86_64' machine='pc-q35-7.2'>hvm</type>
    <loader readonly='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE.fd</loader>
    <nvram>/var/lib/libvirt/qemu/nvram/web_VARS.fd</nvram>
  </os>
  <features>
    <acpi/>
  </features>
  <cpu mode='custom' match='exact' check='none'>
    <model fallback='forbid'>qemu64</model>
    <feature policy='disable' name='svm'/>
  </cpu>
  <devices>
    <disk type='file' device='disk'>
      <driver name='qemu' type='qcow2'/>
      <source file='/srv/web.qcow2'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <interface type='bridge'>
      <mac address='52:54:00:12:34:56'/>
      <source bridge='br0'/>
      <model type='virtio'/>
    </interface>
    <graphics type='vnc' port='-1' autoport='yes' passwd='sesame'/>
    <memballoon model='virtio'>
      <address type='pci' domain='0x0000' bus='0x05' slot='0x00' function='0x0'/>
    </memballoon>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-no-hpet'/>
  </qemu:commandline>
</domain>
"""


def rome(**changes):
    """Two EPYC 7742s: CPU N's sibling is N + 128, and each four cores share an L3."""
    return layout(**{"generation": "rome", "sockets": 2, "ccxs": 16, "cores_per_ccx": 4, "memory_gb": 256, **changes})


def guest(name="db", vcpus=8, memory="4G", **more):
    return {"name": name, "vcpus": vcpus, "memory": memory, **more}


def placed(facts, *guests, **settings):
    return plan(facts, **{"profile": "virtualization", "guests": list(guests), **settings})["guests"]


def files(facts, *guests, **settings):
    return guest_files(planner(facts, **{"profile": "virtualization", "guests": list(guests), **settings}))


def domain_xml(name, vcpus=2, memory_gb=1, inside="", vcpu=""):
    return (
        f"<domain type='kvm'><name>{name}</name><memory unit='GiB'>{memory_gb}</memory><vcpu {vcpu}>{vcpus}</vcpu>"
        f"<os><type machine='pc-i440fx-7.2'>hvm</type></os>{inside}</domain>"
    )


def pins_xml(*cpus):
    return "<cputune>" + "".join(f"<vcpupin vcpu='{n}' cpuset='{cpu}'/>" for n, cpu in enumerate(cpus)) + "</cputune>"


def answering(answers):
    """A Sysroot class on which commands give `answers[" ".join(argv)]`, as the real tools would."""

    class Answering(Sysroot):
        def query(self, argv, timeout=60, stdin=""):
            answer = answers.get(" ".join(argv))
            return None if answer is None else Completed(0, answer, "")

    return Answering


def xl_info(cpus, node_mb, line="placeholder", total_mb=None):
    """What `xl info -n` prints, given each CPU's core, socket and node."""
    rows = "".join(
        f"{cpu:3}:    {core:4}     {socket:4}     {node:4}\n" for cpu, (core, socket, node) in enumerate(cpus)
    )
    ids = range(len(node_mb))
    nodes = "".join(
        f"{node:4}:    {mb:6}     {mb // 2:6}      {','.join('10' if n == node else '32' for n in ids)}\n"
        for node, mb in enumerate(node_mb)
    )
    return (
        f"host                   : dom0\nnr_cpus                : {len(cpus)}\n"
        f"total_memory           : {total_mb or sum(node_mb)}\ncpu_topology           :\n"
        f"cpu:    core    socket     node\n{rows}device topology        :\ndevice           node\n"
        f"0000:01:00.0      {len(node_mb) - 1}\nnuma_info              :\nnode:    memsize    memfree    distances\n"
        f"{nodes}xen_changeset          : \nxen_commandline        : {line}\n"
    )


def host_pins(root):
    pins = {int(pin.get("vcpu")): parse(pin.get("cpuset")) for pin in root.findall("cputune/vcpupin")}
    return [pins[vcpu] for vcpu in sorted(pins)]


def apic_ids(root):
    """As QEMU numbers them: each level takes a whole number of bits."""
    shape = [int(root.find("cpu/topology").get(level)) for level in ("sockets", "dies", "cores", "threads")]
    ids = [0]
    for count in shape:
        ids = [(upper << (count - 1).bit_length()) | own for upper in ids for own in range(count)]
    return ids


def groups(keys):
    found = {}
    for index, key in enumerate(keys):
        found.setdefault(key, []).append(index)
    return sorted(found.values())


def sees_the_truth(xml, facts):
    """Whether a Linux guest finds the same siblings and L3 sharers as its vCPUs have on the host."""
    root = ElementTree.fromstring(xml)
    core_of = {cpu: index for index, core in enumerate(facts["cores"]) for cpu in parse(core["cpus"])}
    cores = [core_of[min(pin)] for pin in host_pins(root)]
    ccxs = [facts["cores"][core]["ccx"] for core in cores]
    per_die, threads = (int(root.find("cpu/topology").get(level)) for level in ("cores", "threads"))
    l3_bits = (per_die - 1).bit_length() + (threads - 1).bit_length()
    if root.find("cpu/cache[@mode='passthrough']") is not None:
        l3_bits = (2 * sum(core["ccx"] == ccxs[0] for core in facts["cores"]) - 1).bit_length()
    if facts["cpu"]["zen"] == "1":
        l3_bits = 3
    ids = apic_ids(root)
    return (
        root.find("cpu/feature[@name='topoext'][@policy='require']") is not None
        and groups(one >> (threads - 1).bit_length() for one in ids) == groups(cores)
        and groups(one >> l3_bits for one in ids) == groups(ccxs)
    )


def faults(xml, facts):
    """What is wrong with a domain that libvirt's schema and its test driver both accept."""
    root = ElementTree.fromstring(xml)
    vcpus, ids = int(root.findtext("vcpu")), apic_ids(root)
    cells, online = root.findall("cpu/numa/cell"), parse(facts["cpus"])
    cell_kb = [int(cell.get("memory")) * KB[cell.get("unit")] for cell in cells]
    pages = [int(page.get("size")) * KB[page.get("unit")] for page in root.iter("page")]
    in_cells = Counter(vcpu for cell in cells for vcpu in parse(cell.get("cpus", "")))
    pinned = [int(pin.get("vcpu")) for pin in root.iter("vcpupin")]
    with_memory = {node["id"] for node in facts["nodes"] if node["memory_mb"] != 0}
    has_x2apic = all(
        root.find(path) is not None
        for path in (
            "features/ioapic[@driver='qemu']",
            "devices/iommu[@model='intel']/driver[@intremap='on'][@eim='on']",
        )
    )
    checks = {
        "topology product": len(ids) == vcpus,
        "page size": all(page in (2 << 10, 1 << 20) and not any(kb % page for kb in cell_kb) for page in pages),
        "cell memory": sum(cell_kb) == int(root.findtext("memory")) and all(cell_kb),
        "cell vCPUs": in_cells == Counter(range(vcpus)),
        "pinned vCPUs": pinned in ([], list(range(vcpus))),
        "host CPUs": all(parse(cpus) <= online for cpus in re.findall(r'cpuset="([^"]*)"', xml)),
        "host nodes": all(parse(nodes) <= with_memory for nodes in re.findall(r'nodeset="([^"]*)"', xml)),
        "features": {feature.get("name") for feature in root.findall("cpu/feature")} <= {"topoext"},
        "IOMMU": ids[-1] < 255 or has_x2apic,
        "distances": all(
            (one.get("value") == "10") == (one.get("id") == cell.get("id")) and 10 <= int(one.get("value")) <= 255
            for cell in cells
            for one in cell.iter("sibling")
        ),
    }
    return [name for name, holds in checks.items() if not holds]
