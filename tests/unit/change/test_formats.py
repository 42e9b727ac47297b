"""What earlier releases stored opens whole. A sample in formats/ never changes; a new format adds its own."""

import json
import shutil
from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils import host_file
from tests.support.site import Site

FOLDER = Path(__file__).with_name("formats")
DESCRIPTION = {"ccxs": 2, "cores_per_ccx": 2, "smt": False, "devices": [{"kind": "nic", "queues": 1}]}
SETTINGS = {"profile": "latency", "hugepages": [{"size": "2M", "count": 8}]}


def as_format_1_left_it(host):
    for name, entry in json.loads((FOLDER / "record-1-files.json").read_text()).items():
        path = host.root / name[1:]
        if "link" in entry:
            path.symlink_to(entry["link"])
            continue
        if "text" in entry:
            host.write(name, entry["text"])
        else:
            path.mkdir()
        path.chmod(entry["mode"])
    shutil.copy(FOLDER / "record-1.json", host.root / "var/lib/epyc/record.json")


@pytest.mark.parametrize("tune_first", [False, True])
def test_a_record_of_format_1_is_carried_on_and_reverted(simulated, tune_first):
    host = Site(simulated(**DESCRIPTION))
    original = host.tree()
    as_format_1_left_it(host)
    assert "[never]" in host.read("/sys/kernel/mm/transparent_hugepage/enabled")
    if tune_first:
        host.site(profile="hpc")
    host.revert()
    assert host.tree() == original


def test_a_host_file_of_format_1_opens_whole():
    data = host_file.read(FOLDER / "host-1.json")
    assert (data["facts"]["cpus"], data["plan"]["reserved_cpus"]) == ("0-3", "0")
    assert data["plan"]["hugepages"] == [{"size_kb": 2048, "nodes": {"0": 8}}]


def test_a_newer_host_file_is_not_overwritten(tmp_path):
    (tmp_path / "one.json").write_text('{"format": 2}')
    with pytest.raises(EpycError, match="format 2"):
        host_file.write(tmp_path, "one", {}, {})
    assert (tmp_path / "one.json").read_text() == '{"format": 2}'


@pytest.mark.parametrize("name", ["../up", "..", "a/b", "/etc/passwd"])
def test_no_inventory_name_leads_out_of_the_report_folder(tmp_path, name):
    host_file.write(tmp_path / "report", name, {}, {}, {"openmp.env": ""})
    assert [path.name for path in tmp_path.iterdir()] == ["report"]
    assert len(list((tmp_path / "report").iterdir())) == 2
