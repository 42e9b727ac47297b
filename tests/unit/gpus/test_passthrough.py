# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests follow their devices."""

import shutil
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guest_details import planned_guests
from tests.support.domains import define, stored
from tests.support.guests import domain_xml, guest
from tests.support.pci import PciHost
from tests.support.proxmox import Proxmox
from tests.support.site import planner

ALL = [{"name": "*"}]
ROOM = "<maxMemory slots='4' unit='TiB'>2</maxMemory>"
ROOT_PORTS = "<controller type='pci' index='0' model='pcie-root'/>" + "".join(
    f"<controller type='pci' index='{index}' model='pcie-root-port'/>" for index in (1, 2, 3)
)


def hostdev(bus, port, function=0, more=""):
    return (
        f"<hostdev mode='subsystem' type='pci'><source><address domain='0x0000' bus='{bus:#x}' slot='0x00' "
        f"function='{function}'/></source>"
        f"<address type='pci' bus='{port}' slot='0' function='{function}' {more}/></hostdev>"
    )


def given(host, *devices, name="vm", vcpus=4, inside=""):
    xml = domain_xml(name, vcpus, 4, f"{inside}<devices>{ROOT_PORTS}{''.join(devices)}</devices>")
    define(host, name, xml.replace("i440fx", "q35"))


def nodes(host, guests=ALL, **settings):
    return [one["nodes"] for one in host.plan(guests=guests, **settings)["guests"]]


def seen(root):
    """For each device: the node of the expander bus above it, its port and its function."""
    controllers = {int(one.get("index")): one for one in root.iter("controller")}
    found = []
    for address in root.findall("devices/hostdev/address"):
        port = int(address.get("bus"), 0)
        above = controllers[port].find("address")
        node = None if above is None else controllers[int(above.get("bus"), 0)].findtext("target/node")
        found.append((node, port, int(address.get("function"), 0)))
    return found


def test_a_device_places_its_guest_unless_near_says_otherwise(host):
    given(host, hostdev(0x43, 1))
    assert nodes(host) == [[2]]
    assert nodes(host, [{"name": "vm", "near": 3}]) == [[3]]
    assert nodes(host, [{"name": "vm", "near": []}]) == [[0]]


def test_a_vm_of_proxmox_follows_its_device(host):
    pve = Proxmox(host.root)
    pve.create(101, name="vm", hostpci0="43:00,pcie=1")
    assert nodes(pve) == [[2]]


@pytest.mark.parametrize("near", [["mlx5_0", "43:00.0"], "mlx5_0, 2", [1, "renderD129", 2]])
def test_near_takes_several(host, near):
    (one,) = host.plan(hugepages="guests", guests=[guest(vcpus=4, memory="1G", near=near)])["guests"]
    assert [(cell["node"], cell["cpus"], cell["memory_mb"]) for cell in one["cells"]] == [
        (1, "4,20", 512),
        (2, "8,24", 512),
    ]


def test_a_device_that_is_not_there_is_refused(host):
    with pytest.raises(EpycError, match="near: this host has no device mlx5_7"):
        host.plan(guests=[guest(near=["mlx5_0", "mlx5_7"])])


def test_a_guest_that_does_not_fit_there_or_has_a_place_is_not_refused_or_moved(host):
    given(host, hostdev(0x23, 1), name="a", vcpus=8)
    given(host, hostdev(0x24, 1), name="b")
    given(host, name="c")
    host.site(guests=ALL)
    first = nodes(host)
    given(host, hostdev(0x43, 1), name="c")
    assert (first[0], nodes(host)) == ([1], first)
    assert [
        note for note in host.plan(guests=ALL)["notes"] if note.startswith("b: it is not on the node of 0000:24:00.0")
    ]


def test_each_device_is_seen_on_its_cell_until_the_revert(host, tmp_path):
    given(host, hostdev(0x43, 1, more="multifunction='on'"), hostdev(0x43, 1, 1), hostdev(0x23, 2), hostdev(0x24, 3))
    before = host.tree()
    host.site(guests=ALL)
    assert seen(stored(host, "vm")) == [("1", 8, 0), ("1", 8, 1), ("0", 5, 0), ("0", 6, 0)]
    # Each bus needs a number for itself and one for each port.
    assert [bus.get("busNr") for bus in stored(host, "vm").iterfind(".//target[@busNr]")] == ["252", "250"]
    if shutil.which("virt-xml-validate"):
        subprocess.run(["virt-xml-validate", host.root / "etc/libvirt/qemu/vm.xml", "domain"], check=True)
    assert not host.site(guests=ALL).changed
    host.site(guests=[{"name": "vm", "near": 0, "vcpus": 2}])
    assert seen(stored(host, "vm")) == [(None, 1, 0), (None, 1, 1), (None, 2, 0), (None, 3, 0)]
    host.site(guests=[{"name": "vm", "near": [1, 2]}])
    assert seen(stored(host, "vm"))[0][0] == "1"
    host.revert()
    assert host.tree() == before


def test_devices_stay_where_that_is_asked_or_the_owner_has_a_right_bus(host):
    bus = (
        "<controller type='pci' index='4' model='pcie-expander-bus'>"
        "<target busNr='200'><node>1</node></target></controller>"
        "<controller type='pci' index='5' model='pcie-root-port'><address type='pci' bus='4' slot='0'/></controller>"
    )
    given(host, bus, hostdev(0x23, 1), hostdev(0x43, 5))
    host.site(guests=[{"name": "vm", "device_cells": False}])
    assert seen(stored(host, "vm")) == [(None, 1, 0), ("1", 5, 0)]
    host.site(guests=ALL)
    assert seen(stored(host, "vm")) == [("0", 7, 0), ("1", 5, 0)]
    assert [one.get("busNr") for one in stored(host, "vm").iterfind(".//target[@busNr]")] == ["200", "198"]


def test_a_guest_with_a_virtual_iommu_can_still_take_its_devices(simulated):
    host = PciHost(simulated(generation="bergamo", sockets=2, ccxs=16, cores_per_ccx=8, devices=[]))
    host.pair(0x20, 0, 0, iommu="DMA")
    given(host, hostdev(0x23, 1), vcpus=288)
    host.site(guests=ALL)
    driver = stored(host, "vm").find("devices/iommu/driver")
    assert (driver.get("caching_mode"), driver.get("aw_bits")) == ("on", "48")
    given(host, hostdev(0x23, 1), hostdev(0x23, 1, 1), vcpus=288)
    with pytest.raises(EpycError, match="only one device of each IOMMU group"):
        host.plan(guests=ALL)


@pytest.mark.parametrize(
    ("inside", "mode"),
    [("", "custom"), (f"<devices>{hostdev(0x23, 1)}</devices>", "host-passthrough"), (ROOM, "host-passthrough")],
)
def test_a_named_model_s_40_address_bits_go_to_no_guest_that_may_need_more(host, inside, mode):
    define(host, "vm", domain_xml("vm", inside=inside))
    facts = host.facts()
    facts["state"]["virt"]["capabilities"] = {"max_vcpus": 288, "cpu_models": ["EPYC-Milan"], "sev": False}
    assert planned_guests(planner(facts, guests=ALL))[0].cpu.mode == mode


def test_pinned_guests_are_told_that_their_cores_are_their_own(host):
    given(host)
    host.site(guests=ALL)
    assert stored(host, "vm").find("features/kvm/hint-dedicated").get("state") == "on"
    host.site(guests=ALL, guest_mode="shared")
    assert stored(host, "vm").find("features") is None
