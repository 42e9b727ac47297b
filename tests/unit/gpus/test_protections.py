# SPDX-License-Identifier: GPL-3.0-or-later
"""The IOMMU and ACS: found, and weakened only on request."""

import shutil
import struct
from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.audit.smbios import parse_slots
from ansible_collections.ccx.epyc.plugins.module_utils.cli import main
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.pci import WITH_ACS
from tests.support.report import evidence, examined

SAMPLE = Path(__file__).parents[1] / "change/formats/record-2-acs.json"
OFF = {"iommu": "passthrough", "acs_redirect": False}
BRIDGES = ("20:01.1", "21:00.0", "22:00.0", "22:01.0")


def controls(host):
    return [host.acs(bridge) for bridge in BRIDGES]


def restore(host):
    main(["restore", "workloads", str(host.root)])


def test_the_profile_weakens_nothing_and_the_report_says_what_that_costs(bare):
    bare.pair(0x20, 1, 0, iommu="DMA-FQ")
    bare.plug("gpu", "60/60:01.1/61:00.0", 3, drm="renderD129")
    bare.site(profile="gpu")
    assert controls(bare) == [0x1D] * 4
    assert not [arg for arg in bare.plan(profile="gpu")["kernel_args"] if arg.startswith(("iommu", "pci"))]
    found = evidence(bare, profile="gpu")
    assert found["translating_iommu"] == "it does so for 0000:23:00.0"
    assert found["acs_redirects"] == "between 0000:23:00.0 and 0000:24:00.0"
    assert found["gpu_without_nic"].endswith("with 0000:61:00.0")
    declared = evidence(bare, profile="gpu", iommu="translated", acs_redirect=True)
    assert not declared.keys() & {"translating_iommu", "acs_redirects"}


def test_only_the_redirects_between_a_pair_go_and_they_come_back(bare):
    bare.pair(0x20, 1, 0, iommu="identity")
    before = bare.tree()
    assert bare.site(check=True, **OFF).changed
    assert bare.tree() == before
    bare.site(**OFF)
    assert controls(bare) == [0x1D, 0x1D, 0x11, 0x11]
    assert "acs_redirects" not in evidence(bare)
    if not SAMPLE.exists():
        shutil.copy(bare.root / "var/lib/epyc/record.json", SAMPLE)
    assert not bare.site(**OFF).changed
    (bare.root / "sys/bus/pci/devices/0000:22:00.0/config").write_bytes(WITH_ACS)
    assert "acs redirects" in bare.verify(**OFF).having("drift")
    restore(bare)
    assert bare.acs("22:00.0") == 0x11
    bare.revert()
    assert bare.tree() == before


def test_they_stay_while_the_iommu_translates(bare):
    bare.pair(0x20, 1, 0, iommu="DMA")
    with pytest.raises(EpycError, match="set epyc_iommu: passthrough too"):
        bare.site(acs_redirect=False)
    assert "until a boot with iommu=pt" in bare.site(**OFF).having("not_applicable")["acs redirects"]["detail"]
    assert controls(bare) == [0x1D] * 4


def test_they_stay_beside_a_guest_s_device_also_at_a_later_boot(bare):
    bare.pair(0x20, 1, 0, iommu="identity")
    bare.site(**OFF)
    bare.plug("nic", "20/20:01.1/21:00.0/22:01.0/24:00.1", 1, driver="vfio-pci")
    with pytest.raises(EpycError, match=r"0000:24:00\.1 is a guest's"):
        bare.plan(**OFF)
    for bridge in BRIDGES:
        (bare.root / f"sys/bus/pci/devices/0000:{bridge}/config").write_bytes(WITH_ACS)
    restore(bare)
    assert controls(bare) == [0x1D] * 4


def test_passthrough_is_refused_beside_snp(host):
    assert "iommu=pt" in host.plan(iommu="PT")["kernel_args"]
    with pytest.raises(EpycError, match="turns SEV-SNP off"):
        host.plan(iommu="passthrough", sev="sev-snp")


@pytest.mark.parametrize(
    ("rated", "running", "is_slow"), [(4800, 3600, True), (5600, 4800, False), (4800, 4800, False), (4800, 0, False)]
)
def test_dimms_below_their_speed_and_their_processor_s(rated, running, is_slow):
    # DSP0134's type 17: the size at 0Ch, the speed at 15h, the configured one at 20h.
    table = struct.pack("<BB10xH7xH9xH", 17, 0x22, 16384, rated, running) + b"\0\0"
    found = examined(layout(generation="genoa"), {"slots": parse_slots(table)}).findings
    said = [one.evidence for one in found if one.id == "slow_dimms"]
    assert said == ["1 module rated for 4800 MT/s runs at 3600; the processor takes 4800"] * is_slow
