# SPDX-License-Identifier: GPL-3.0-or-later
"""Domains that would no longer start once tuned, or would ignore their tuning."""

import re

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.domains import define, stored
from tests.support.guests import answering, domain_xml, guest, xl_info
from tests.support.site import Site

UEFI = "<os firmware='efi'><type machine='q35'>hvm</type>{}</os>"
BUS = "<controller type='pci' index='2' model='pcie-expander-bus'>"
BUS += "<target busNr='9'><node>{}</node></target></controller>"
PINNED = {"reserved": "auto"}


def with_arguments(*words, prefix="qemu"):
    arguments = "".join(f"<{prefix}:arg value='{word}'/>" for word in words)
    line = f"<{prefix}:commandline xmlns:{prefix}='http://libvirt.org/schemas/domain/qemu/1.0'>"
    return domain_xml("db", inside=f"{line}{arguments}</{prefix}:commandline>")


def encryptable(os="", more=""):
    return re.sub("<os>.*</os>", UEFI.format(os) + more, domain_xml("db"))


@pytest.mark.parametrize(
    ("xml", "keys", "message"),
    [
        (domain_xml("db", inside=f"<devices>{BUS.format(1)}</devices>"), {}, "pcie-expander-bus 2 names node 1"),
        (with_arguments("-smp", "4"), {}, "setting its topology needs .* without -smp"),
        (with_arguments("--numa", "node", prefix="q"), {}, "placing its memory needs .* without -m, -numa"),
        (encryptable("<loader type='pflash'>/OVMF.fd</loader>"), {"sev": "snp"}, "sev-snp needs stateless firmware"),
        (encryptable("<nvram>/vars.fd</nvram>"), {"sev": "snp"}, "without pflash or NVRAM"),
        (encryptable(more="<features><smm state='on'/></features>"), {"sev": "snp"}, "sev-snp needs .* without SMM"),
        (encryptable("<loader secure='yes'/>"), {"sev": "es"}, "sev-es needs .* without SMM"),
        (encryptable(more="<devices><disk model='virtio-transitional'/></devices>"), {"sev": "sev"}, "transitional"),
        (
            encryptable(more="<devices><interface><model type='virtio-transitional'/></interface></devices>"),
            {"sev": "sev"},
            "not virtio-transitional",
        ),
    ],
)
def test_what_would_not_start_is_refused_as_a_base_and_as_a_domain(host, xml, keys, message):
    with pytest.raises(EpycError, match=message):
        host.plan(**PINNED, guests=[guest(base_xml=xml, **keys)])
    define(host, "db", xml)
    before = host.tree()
    with pytest.raises(EpycError, match=message):
        host.site(**PINNED, guests=[guest(**keys)])
    assert host.tree() == before


@pytest.mark.parametrize(
    ("xml", "keys"),
    [
        (domain_xml("db", inside=f"<devices>{BUS.format(1)}</devices>"), {"memory": "40G"}),
        (with_arguments("-no-hpet", "-machine", "smp"), {}),
        (encryptable("<loader type='pflash' secure='yes'/>", "<features><smm/></features>"), {"sev": "sev"}),
        (
            encryptable("<loader type='rom' stateless='yes'/>", "<features><smm state='off'/></features>"),
            {"sev": "snp"},
        ),
        (encryptable(more="<devices><disk model='virtio-transitional'/></devices>"), {}),
    ],
)
def test_the_same_parts_pass_where_they_do_no_harm(host, xml, keys):
    define(host, "db", xml)
    assert host.role("guests", **PINNED, guests=[guest(**keys)]).having("changed").keys() == {"domain db"}


def test_a_bus_that_was_given_one_of_our_cells_loses_it_with_the_cell(host):
    define(host, "db", domain_xml("db"))
    host.role("guests", **PINNED, guests=[guest()])
    define(host, "db", host.read("/etc/libvirt/qemu/db.xml").replace("<devices>", f"<devices>{BUS.format(0)}"))
    host.revert()
    target = stored(host, "db").find("devices/controller/target")
    assert (target.attrib, list(target)) == ({"busNr": "9"}, [])


def test_a_pattern_leaves_out_a_domain_whose_arguments_set_its_topology(host):
    define(host, "db", with_arguments("-smp", "4"))
    plan = host.plan(**PINNED, guests=[{"name": "*"}])
    assert (plan["guests"], any("leaves out db: its own arguments" in note for note in plan["notes"])) == ([], True)


def test_a_cpu_argument_is_warned_of_where_it_hides_tuning(host):
    def warnings(**settings):
        return "".join(host.plan(**{**PINNED, "guests": [guest()], **settings})["guests"][0]["warnings"])

    xml = with_arguments("-cpu", "host,kvm=off")
    assert ("comes last and replaces libvirt's" in warnings(guest_base_xml=xml), warnings()) == (True, "")
    define(host, "db", xml)
    assert ("comes last and replaces libvirt's" in warnings(), warnings(guest_mode="shared")) == (True, "")


@pytest.mark.parametrize(
    ("config", "vcpus", "expected"),
    [
        ('type = "hvm"', 130, "refused"),
        ("type='pv'; type='pvh'", 130, "refused"),
        ('builder = "hvm"', 130, "refused"),
        ('type = "hvm"', 128, "quiet"),
        ('# type = "hvm"', 130, "quiet"),
        (None, 130, "warned"),
    ],
)
def test_xen_gives_only_pv_guests_over_128_vcpus(simulated, config, vcpus, expected):
    cpus = [(core, 0, 0) for core in range(80) for _ in "ab"]
    host = Site(simulated(), answering({"xl info -n": xl_info(cpus, [65536])}))
    host.write("/proc/xen/capabilities", "control_d\n")
    if config:
        host.write("/etc/xen/big.cfg", f'name = "db"\n{config}\n')
    if expected == "refused":
        with pytest.raises(EpycError, match=r"Xen starts no (HVM|PVH) guest with over 128"):
            host.plan(guests=[guest(vcpus=vcpus)])
    else:
        warnings = host.plan(guests=[guest(vcpus=vcpus)])["guests"][0]["warnings"]
        assert ["only as a PV guest" in warning for warning in warnings] == [True] * (expected == "warned")
