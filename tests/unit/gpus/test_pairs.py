# SPDX-License-Identifier: GPL-3.0-or-later
"""Each GPU's NICs and cores."""

import json
import os
import shutil
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.page import render_picture
from tests.support.domains import define
from tests.support.guests import domain_xml, guest
from tests.support.site import Site


@pytest.fixture(params=["genoa-2x9534-8gpu", "trento-7a53-8gpu"])
def real(request, shared, tmp_path):
    folder = shared / "machines/gpu"
    subprocess.run(["tar", "--no-same-owner", "-xf", folder / f"{request.param}.tar.xz", "-C", tmp_path], check=True)
    return Site(tmp_path), json.loads((folder / "expected.json").read_text())[request.param]


def cpus(host, **settings):
    return [gpu["cpus"] for gpu in host.plan(**settings)["gpus"]]


def test_real_machines_have_the_expected_pairs_and_divide_their_cores_in_whole_ccxs(real):
    host, expected = real
    gpus = {gpu["address"]: gpu for gpu in host.plan(profile="gpu")["gpus"]}
    assert {at: gpu["nics"] for at, gpu in gpus.items()} == {
        at: sorted(gpu["nearest_nics"]) for at, gpu in expected["gpus"].items()
    }
    for address, gpu in gpus.items():
        own = parse(gpu["cpus"])
        assert own <= parse(expected["gpus"][address]["cpus"]) & parse(expected["nodes"][str(gpu["node"])])
        assert len(own) == len(parse(expected["cpus"])) // 8
        assert all(parse(ccx) <= own or not parse(ccx) & own for ccx in expected["ccxs"])
    assert parse([gpu["cpus"] for gpu in gpus.values()]) == parse(expected["cpus"])


@pytest.mark.skipif(not shutil.which("hwloc-calc"), reason="hwloc-calc is not installed")
def test_the_cores_agree_with_hwloc(real):
    host, _ = real
    env = {
        **os.environ,
        "HWLOC_FSROOT": str(host.root),
        "HWLOC_COMPONENTS": "linux,stop",
        "HWLOC_PLUGINS_PATH": os.devnull,
    }
    beside = {}
    for gpu in host.plan(profile="gpu")["gpus"]:
        command = ["hwloc-calc", "--physical-output", "--intersect", "pu", f"pci={gpu['address']}"]
        told = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
        beside.setdefault(parse(told), []).append(gpu["cpus"])
    assert all(parse(shares) == local for local, shares in beside.items())


def test_a_gpu_whose_ccd_is_reserved_shares_its_node(real):
    shares = list(map(parse, cpus(real[0], profile="gpu", reserved={"ccxs": 1})))
    assert all(shares)
    assert sum(map(len, shares)) == len(frozenset().union(*shares))


def test_the_facts_have_the_tree_and_the_iommu(bare):
    bare.pair(0x20, 1, 0, iommu="DMA-FQ")
    gpu, nic = bare.facts()["devices"]
    assert gpu["bridges"] == ["0000:20", "0000:20:01.1", "0000:21:00.0", "0000:22:00.0"]
    assert (gpu["iommu_group"], gpu["iommu_mode"], gpu["file"]) == (0x23, "DMA-FQ", "/dev/dri/renderD128")
    assert (nic["rdma"], nic["file"]) == (["mlx5_0:1"], None)


def test_nvidia_s_files_go_by_their_minors_and_a_console_of_another_vendor_is_left_out(bare):
    bare.plug("gpu", "10/10:01.1/11:00.0", 0, drm="renderD128")
    for bus, minor in ((20, 1), (30, 0)):
        address = bare.plug("gpu", f"{bus}/{bus}:01.1/{bus + 1}:00.0", 1, "0x10de", "nvidia", drm=f"renderD1{bus}")
        bare.write(f"/proc/driver/nvidia/gpus/{address}/information", f"Model: \t\t H100\nDevice Minor: \t {minor}\n")
    assert [one["file"] for one in bare.facts()["devices"][1:]] == ["/dev/nvidia1", "/dev/nvidia0"]
    assert [(gpu["index"], gpu["cpus"]) for gpu in bare.plan()["gpus"]] == [
        (None, ""),
        (0, "4-5,20-21"),
        (1, "6-7,22-23"),
    ]


def test_a_management_port_and_virtual_functions_are_no_gpu_s_nic(host):
    host.plug("gpu", "60/60:01.1/61:00.0", 1, drm="renderD130")
    host.plug("nic", "60/60:02.1/62:00.0", 1, net="eno1")
    function = host.plug("nic", "20/20:01.1/21:00.0/22:01.0/24:00.2", 1, infiniband="mlx5_9")
    (host.root / f"sys/bus/pci/devices/{function}/physfn").symlink_to("../0000:24:00.0")
    assert [gpu["nics"] for gpu in host.plan()["gpus"]] == [["0000:24:00.0"], ["0000:44:00.0"], ["0000:24:00.0"]]


def test_more_gpus_than_ccxs_split_them_and_more_than_cores_are_refused_before_any_write(bare):
    for number in range(3):
        bare.pair(0x20 + 8 * number, 1, number)
    assert cpus(bare) == ["4,20", "5,21", "6-7,22-23"]
    for number in (3, 4):
        bare.pair(0x20 + 8 * number, 1, number)
    before = bare.tree()
    with pytest.raises(EpycError, match="has more GPUs than free workload cores"):
        bare.site(profile="gpu")
    assert (bare.tree(), cpus(bare, profile="hpc")) == (before, [""] * 5)


def test_guests_keep_their_cores_and_their_gpus(host):
    assert cpus(host, guests=[guest(vcpus=4, near=1)]) == ["6-7,22-23", "8-11,24-27"]
    hostdev = (
        "<devices><hostdev type='pci'><source><address bus='0x23' slot='0' function='0'/></source></hostdev></devices>"
    )
    define(host, "render", domain_xml("render", inside=hostdev))
    assert [(gpu["index"], gpu["cpus"]) for gpu in host.plan()["gpus"]] == [(None, ""), (1, "8-11,24-27")]
    assert "numbers shift" in str(host.plan()["notes"])


def test_the_picture_shows_the_pairs(host):
    drawn = render_picture(host.facts(), host.plan(profile="gpu"))
    assert all(words in drawn for words in ("GPU 1", "0000:43:00.0 with mlx5_1", "CPUs 8-11,24-27"))


def test_a_service_for_each_gpu_and_each_drive(host):
    host.plug("drive", "70/70:01.1/71:00.0", 3, nvme="nvme0")
    before, services = host.tree(), [{"name": "infer@", "per": "gpu"}, {"name": "osd@", "per": "drive"}]
    host.site(services=services)
    infer, osd = (
        host.read(f"/etc/systemd/system/{unit}.service.d/70-epyc-binding.conf") for unit in ("infer@2", "osd@1")
    )
    for line in ("CPUAffinity=8-11,24-27", "NUMAMask=2", '"ROCR_VISIBLE_DEVICES=1"', '"UCX_NET_DEVICES=mlx5_1:1"'):
        assert line in infer
    assert "CPUAffinity=12-15,28-31" in osd
    assert "EPYC_DRIVE=/dev/disk/by-path/pci-0000:71:00.0-nvme-1" in osd
    assert not host.site(services=services).changed
    host.revert()
    assert host.tree() == before


def test_a_service_for_each_gpu_needs_one(bare):
    with pytest.raises(EpycError, match="infer@ is per gpu, and this host has no GPU"):
        bare.plan(services=[{"name": "infer@", "per": "GPU"}])
