# SPDX-License-Identifier: GPL-3.0-or-later
"""SEV as configuration: no test here, or anywhere, starts an encrypted guest."""

import re
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.guests import WEB, answering, domain_xml, files, guest
from tests.support.layouts import layout
from tests.support.site import plan, with_state

SEV = """<sev supported='yes'><cbitpos>51</cbitpos><reducedPhysBits>1</reducedPhysBits>
<maxGuests>2</maxGuests><maxESGuests>1</maxESGuests></sev>"""
SNP = """<launchSecurity supported='yes'>
<enum name='sectype'><value>sev</value><value>sev-snp</value></enum></launchSecurity>"""


def with_capabilities(host, features, **switches):
    xml = f"<domainCapabilities><vcpu max='1024'/><features>{features}</features></domainCapabilities>"
    host.open_host = answering({"virsh --connect qemu:///system domcapabilities --virttype kvm --machine q35": xml})
    host.write("/run/libvirt/libvirt-sock", "")
    host.write("/etc/libvirt/qemu/web.xml", WEB)
    for name, value in switches.items():
        host.write(f"/sys/module/kvm_amd/parameters/{name}", f"{value}\n")


@pytest.mark.parametrize(
    ("settings", "switches"),
    [
        ({"sev": True}, ["sev"]),
        ({"sev": "SEV-ES"}, ["sev", "sev_es"]),
        ({"guests": [guest(vcpus=2, sev="sev"), guest("b", 2, sev="snp")]}, ["sev", "sev_es", "sev_snp"]),
    ],
)
def test_the_hosts_arguments(settings, switches):
    assert plan(layout(), **settings)["kernel_args"] == ["mem_encrypt=on", *(f"kvm_amd.{name}=1" for name in switches)]


@pytest.mark.parametrize(
    ("level", "kind", "policy"), [("sev", "sev", 0b011), ("sev-es", "sev", 0b111), ("sev-snp", "sev-snp", 3 << 16)]
)
def test_launch_security_comes_from_the_domain_capabilities_with_its_companions(host, level, kind, policy):
    with_capabilities(host, SEV + SNP, sev="Y", sev_es="Y", sev_snp="Y")
    if level == "sev-snp":
        host.write("/etc/libvirt/qemu/web.xml", re.sub("<nvram>.*", "", WEB).replace("pflash", "rom"))
    host.site(hugepages="guests", guests=[guest("web", sev=level)])
    root = ElementTree.fromstring(host.read("/etc/libvirt/qemu/web.xml"))
    security = root.find("launchSecurity")
    assert (security.get("type"), int(security.findtext("policy"), 16)) == (kind, policy)
    assert (security.findtext("cbitpos"), security.findtext("reducedPhysBits")) == ("51", "1")
    assert root.find("memoryBacking/locked") is not None
    assert [root.find(f"devices/{tag}/driver").get("iommu") for tag in ("disk", "interface")] == ["on", "on"]
    assert (root.find("memoryBacking/hugepages") is None) == (level == "sev-snp")


def test_the_planned_xml_has_q35_and_uefi():
    root = ElementTree.fromstring(files(layout(), guest(sev="snp"))["guests/db.xml"])
    assert (root.find("os").get("firmware"), root.find("os/type").get("machine")) == ("efi", "q35")
    assert root.find("os/loader").get("stateless") == "yes"


def test_a_guest_waits_for_the_boot_and_then_the_bios_is_blamed(host):
    with_capabilities(host, "<sev supported='no'/>", sev="N", sev_es="N")
    run = host.site(guests=[guest("web", sev="sev")])
    assert "once the host has booted" in run.having("not_applicable")["domain web"]["detail"]
    assert "mem_encrypt" in run.pending
    host.write("/proc/cmdline", host.read("/proc/cmdline") + " mem_encrypt=on kvm_amd.sev=1\n")
    with pytest.raises(EpycError, match="in the BIOS"):
        host.plan(guests=[guest("web", sev="sev")])


@pytest.mark.parametrize(
    ("facts", "settings", "message"),
    [
        (layout(), {"sev": "snp", "kernel_args": ["iommu=pt"]}, "epyc_kernel_args has iommu=pt"),
        (layout(), {"guests": [guest(sev="snp")], "kernel_args": "quiet amd_iommu=off"}, "turns SEV-SNP off"),
        (with_state(layout(), system={"cmdline": "ro iommu=pt"}), {"sev": "snp"}, "epyc_kernel_args_absent"),
        (layout(generation="rome"), {"sev": "snp"}, "needs EPYC Milan"),
        (layout(generation="naples"), {"guests": [guest(vcpus=2, sev="es")]}, "needs EPYC Rome"),
        (layout(), {"sev": "sev", "guests": [guest(sev="es")]}, "set epyc_sev to that"),
        (layout(), {"guests": [guest(sev="snp", hugepages="1G")]}, "cannot come from huge pages"),
        (layout(), {"guests": [guest(sev="sev", base_xml=domain_xml("db"))]}, "sev needs the machine type q35"),
        (layout(), {"guests": [guest(sev="sev", base_xml=domain_xml("db").replace("i440fx", "q35"))]}, "needs UEFI"),
        (layout(), {"xen": "auto", "guests": [guest(sev="sev")]}, "need KVM"),
    ],
)
def test_what_cannot_work_is_refused(facts, settings, message):
    with pytest.raises(EpycError, match=message):
        plan(facts, **settings)


def test_snp_is_accepted_once_iommu_pt_is_taken_away():
    facts = with_state(layout(), system={"cmdline": "ro iommu=pt"})
    assert "kvm_amd.sev_snp=1" in plan(facts, sev="snp", kernel_args_absent=["iommu"])["kernel_args"]


@pytest.mark.parametrize(
    ("guests", "message"),
    [([guest(vcpus=2, sev="snp")], "needs libvirt 10.5"), ([guest(vcpus=2, sev="es", count=2)], "has keys for 1")],
)
def test_what_libvirt_does_not_offer_is_refused(host, guests, message):
    with_capabilities(host, SEV)
    with pytest.raises(EpycError, match=message):
        host.plan(guests=guests)


def test_a_host_without_sev_takes_no_arguments(machine_facts):
    facts = machine_facts("epyc-4345p")
    assert plan(facts, sev="sev")["kernel_args"] == []
    with pytest.raises(EpycError, match="has no SEV"):
        plan(facts, guests=[guest(sev="sev")])
