# SPDX-License-Identifier: GPL-3.0-or-later
"""The XML that a plan writes: libvirt's own checks, and ours for what those let through."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.virt import document, tuning
from ansible_collections.ccx.epyc.plugins.plugin_utils.guests.domain import tuning_of
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guest_details import planned_guests
from tests.support.guests import WEB, faults, files, guest, placed, rome, sees_the_truth
from tests.support.layouts import layout
from tests.support.site import planner, with_state

ABLE = {
    "max_vcpus": 288,
    "cpu_models": ["EPYC", "EPYC-Milan", "EPYC-Rome"],
    "sev": True,
    "cbitpos": 51,
    "reduced_phys_bits": 1,
    "max_sev_guests": 100,
    "max_es_guests": 100,
    "launch_security": None,
}


def host(generation, cores, able=None, **more):
    described = {"sockets": 2, "ccxs": 12, "memory_gb": 512, **more}
    return with_state(layout(generation=generation, cores_per_ccx=cores, **described), virt={"capabilities": able})


def xml_of(facts, spec, **settings):
    return files(facts, spec, **settings)[f"guests/{spec['name']}.xml"]


CASES = {
    "whole host": (rome(), guest(vcpus=240, memory="200G"), {}),
    "one vcpu": (rome(), guest(vcpus=1, memory="512M"), {}),
    "odd": (rome(), guest(vcpus=11, memory="1001M", iothreads=3, emulator="reserved"), {}),
    "nps4": (rome(nps=4), guest(vcpus=160, memory="160G"), {}),
    "l3 as numa": (rome(l3_as_numa=True), guest(vcpus=24), {}),
    "memory alone": (rome(nps=4), guest(vcpus=2, memory="80G"), {}),
    "memoryless": (rome(nps=4, memoryless_nodes=[1]), guest(vcpus=120, memory="8G"), {}),
    "over 255": (host("genoa", 8), guest(vcpus=320, memory="300G"), {}),
    "padded past 255": (host("genoa", 6), guest(vcpus=264, memory="200G"), {}),
    "model": (host("milan", 6, ABLE), guest(vcpus=24), {}),
    "host model": (rome(), guest(cpu_mode="host-model"), {}),
    "own cpu": (rome(), guest(cpu_mode="keep"), {}),
    "shared": (rome(), guest(vcpus=16), {"profile": "consolidation"}),
    "shared wide": (rome(), guest(vcpus=201), {"profile": "consolidation"}),
    "sev": (rome(), guest(sev="sev"), {}),
    "sev-es": (
        host("milan", 8, ABLE),
        guest(sev="sev-es", base_xml=WEB.replace("<feature policy='disable' name='svm'/>", "")),
        {},
    ),
    "name": (rome(), guest("Kasse süd: 1"), {}),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("domains")
    for name, (facts, spec, settings) in CASES.items():
        (folder / f"{name}.xml").write_text(xml_of(facts, spec, **settings))
    return folder


@pytest.mark.parametrize("name", CASES)
def test_our_own_checks_pass(written, name):
    assert faults((written / f"{name}.xml").read_text(), CASES[name][0]) == []


@pytest.mark.skipif(
    not all(map(shutil.which, ("virsh", "virt-xml-validate", "xmllint"))),
    reason="virsh, virt-xml-validate or xmllint is not installed",
)
@pytest.mark.parametrize("name", CASES)
def test_libvirt_validates_it_defines_it_and_keeps_the_tuning(written, name):
    path = written / f"{name}.xml"
    facts, spec, settings = CASES[name]
    commands = f"define '{path}'; dumpxml --inactive '{spec['name']}'"
    for argv in (["virt-xml-validate", path, "domain"], ["virsh", "-q", "-c", "test:///default", commands]):
        done = subprocess.run(argv, capture_output=True, text=True)
        assert (done.returncode, "error" in done.stderr) == (0, False), done.stderr
    (planned,) = planned_guests(planner(facts, **{"profile": "virtualization", "guests": [spec], **settings}))
    rewritten = document.parse(done.stdout, name)
    assert tuning.differing(rewritten, tuning.parts_for(rewritten, tuning_of(planned))) == []


@pytest.mark.parametrize(
    ("case", "right", "wrong", "fault"),
    [
        ("whole host", 'size="1" unit="GiB"', 'size="209715200" unit="KiB"', "page size"),
        ("whole host", 'dies="15"', 'dies="14"', "topology product"),
        ("whole host", 'cpuset="255"', 'cpuset="256"', "host CPUs"),
        ("whole host", "topoext", "topoextra", "features"),
        ("whole host", 'vcpu="239"', 'vcpu="240"', "pinned vCPUs"),
        ("whole host", 'id="0" value="10"', 'id="0" value="12"', "distances"),
        ("over 255", ' eim="on"', "", "IOMMU"),
        ("padded past 255", '<ioapic driver="qemu"/>', "", "IOMMU"),
    ],
)
def test_our_own_checks_catch_what_libvirt_lets_through(written, case, right, wrong, fault):
    assert faults((written / f"{case}.xml").read_text().replace(right, wrong), CASES[case][0]) == [fault]


def test_apic_ids_can_pass_255_with_fewer_vcpus():
    facts = host("genoa", 6)
    xml = xml_of(facts, guest(vcpus=216, memory="18G"), reserved="none")
    assert "<iommu" in xml
    assert faults(xml, facts) == []


@pytest.mark.parametrize(
    ("facts", "vcpus", "expected"),
    [
        (host("rome", 4, ABLE), 16, ("host-passthrough", None, False)),
        (host("milan", 6, ABLE), 24, ("custom", "EPYC-Milan", False)),
        (host("milan", 6), 24, ("host-passthrough", None, True)),
        (host("genoa", 8, ABLE), 32, ("host-passthrough", None, True)),
        (host("turin", 8, ABLE, smt=False), 16, ("host-passthrough", None, False)),
        (host("naples", 4, ABLE, nps=4, ccxs=8), 16, ("host-passthrough", None, True)),
    ],
)
def test_the_cpu_mode_follows_the_generation_and_qemu(facts, vcpus, expected):
    xml = xml_of(facts, guest(vcpus=vcpus))
    cpu = ElementTree.fromstring(xml).find("cpu")
    assert (cpu.get("mode"), cpu.findtext("model"), cpu.find("cache") is not None) == expected
    assert sees_the_truth(xml, facts)


@pytest.mark.parametrize(("vcpus", "warning"), [(3, "siblings"), (10, r"(8+2)")])
def test_a_size_that_cannot_be_shown_truly_gets_a_warning(vcpus, warning):
    assert warning in placed(rome(), guest(vcpus=vcpus))[0]["warnings"][0]


def test_more_vcpus_than_qemu_takes_are_refused():
    with pytest.raises(EpycError, match="QEMU takes 288"):
        placed(host("genoa", 8, ABLE), guest(vcpus=320))


def test_guests_from_one_base_get_their_own_identity_and_disks():
    base = "\ufeff<?xml version='1.0' encoding='UTF-16'?>\r\n" + WEB.replace("/srv/web.", "/srv/@NAME@.")
    root = document.parse(files(rome(), guest(count=2), guest_base_xml=base)["guests/db-2.xml"], "db-2")
    assert (root.findtext("name"), root.find("devices/disk/source").get("file")) == ("db-2", "/srv/db-2.qcow2")
    assert [root.find(path) for path in ("uuid", "os/nvram", "devices/interface/mac")] == [None] * 3


@pytest.mark.parametrize(
    ("amount", "unit", "kb"), [("2", None, 2), ("1", "G", 1 << 20), ("1", "GB", 976563), ("4096", "bytes", 4)]
)
def test_libvirts_units(amount, unit, kb):
    assert document.kilobytes(amount, unit) == kb
