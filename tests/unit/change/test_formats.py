"""What earlier releases stored opens whole. A sample in formats/ never changes; a new format adds its own.

`record-FORMAT-NAME.json` is a record as the code of that format wrote it on a simulated host. Where a test needs that
host too, `record-FORMAT-NAME-files.json` has what differed from a fresh one.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change.registry import KINDS
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.record.formats import FORMAT, parse
from ansible_collections.ccx.epyc.plugins.plugin_utils import host_file
from tests.support import loaders
from tests.support.rebooting import PANIC, TIMER_RUNS, GrubHost
from tests.support.releases import RELEASE_1_0, install_release
from tests.support.site import HOST_PYTHON, Site
from tests.support.typed import misfits, stored_types

FOLDER = Path(__file__).with_name("formats")
DESCRIPTION = {"ccxs": 2, "cores_per_ccx": 2, "smt": False, "devices": [{"kind": "nic", "queues": 1}]}
SETTINGS = {"profile": "latency", "hugepages": [{"size": "2M", "count": 8}]}
RECORD = "var/lib/epyc/record.json"
SAMPLES = sorted(path.stem for path in FOLDER.glob("record-*.json") if not path.stem.endswith("-files"))
KINDS_OF_FORMAT_1 = {
    *("binding", "cmdline", "confinement", "cpufreq", "dom0", "domain", "file", "hugepages", "idle", "inapplicable"),
    *("irq", "irqbalance", "knob", "mask", "package", "program", "steering", "tuned", "unit"),
}
# In the samples of a trial, `nomce` has passed its own trial, and this line is the new one.
NEW_LINE = {"kernel_args": ["nomce", "loglevel=6"]}


def stored(sample):
    return json.loads((FOLDER / f"{sample}.json").read_text())


def opened(sample):
    return parse((FOLDER / f"{sample}.json").read_text(), sample)


def items_in(record):
    return [item for role in record["wanted"].values() for subject in role.values() for item in subject["items"]]


def kinds_sampled(version):
    records = [record for record in map(stored, SAMPLES) if record["format"] == version]
    return {item["kind"] for record in records for item in items_in(record)}


def values_in(data):
    """How often each plain value occurs, whatever its key or position."""
    if not isinstance(data, (dict, list)):
        return Counter([repr(data)])
    return sum(map(values_in, data.values() if isinstance(data, dict) else data), Counter())


def lay_out(sample, root):
    """Make a fresh host the one that the sample's release left."""
    for name, entry in stored(f"{sample}-files").items():
        path = root / name[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_dir():
            path.unlink(missing_ok=True)
        if "link" in entry:
            path.symlink_to(entry["link"])
            continue
        if "text" in entry:
            path.write_text(entry["text"])
        else:
            path.mkdir()
        path.chmod(entry["mode"])
    shutil.copy(FOLDER / f"{sample}.json", root / RECORD)


def test_every_kind_has_a_sample_in_the_current_format():
    assert set(KINDS) - kinds_sampled(FORMAT) == set(), f"add a record of format {FORMAT} with these kinds to formats/"


def test_every_kind_of_format_1_has_a_sample_and_is_still_known():
    assert kinds_sampled(1) == KINDS_OF_FORMAT_1
    assert KINDS_OF_FORMAT_1 - set(KINDS) == set()


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_item_and_ledger_of_a_sample_fits_its_declared_type(sample):
    record, found = opened(sample), []
    for item in items_in(record):
        found += misfits(item, stored_types(KINDS[item["kind"]]).item, f"{item['kind']}:{item['name']}")
    for key, ledger in record["ledgers"].items():
        found += misfits(ledger, stored_types(KINDS[key.partition(":")[0]]).ledger, f"the ledger of {key}")
    assert found == []


@pytest.mark.parametrize(
    ("change", "misfit"),
    [
        (lambda trial: trial.update(spare=None), "ledger.trial has the unknown key spare"),
        (lambda trial: trial.pop("held"), "ledger.trial lacks held"),
        (lambda trial: trial["good"][0].update(rank="1"), "ledger.trial.good.0.rank is '1'"),
        (lambda trial: trial["good"][0].update(kind="knob"), "ledger.trial.good.0.kind is 'knob'"),
        (lambda trial: trial["armed"].pop("boot_id"), "ledger.trial.armed lacks boot_id"),
    ],
)
def test_a_ledger_that_does_not_fit_is_noticed(change, misfit):
    ledger = opened("record-2-armed")["ledgers"]["cmdline:linux"]
    change(ledger["trial"])
    assert misfit in misfits(ledger, stored_types(KINDS["cmdline"]).ledger, "ledger")


@pytest.mark.parametrize("sample", SAMPLES)
def test_opening_a_sample_loses_nothing(sample):
    old, new = stored(sample), opened(sample)
    assert (new["directories"], new["todo"]) == (old["directories"], old["todo"])
    assert list(new["ledgers"]) == list(old["ledgers"])
    for key, ledger in old["ledgers"].items():
        if key.startswith("tuned:"):
            # Format 1 stored the one command that this kind ever runs.
            assert ledger.pop("then", None) in (None, [["systemctl", "try-restart", "tuned.service"]])
        assert values_in(ledger) - values_in(new["ledgers"][key]) == Counter(), key
        assert list(new["ledgers"][key].get("originals", {})) == list(ledger.get("originals", {}))
    for role, subjects in old["wanted"].items():
        for name, subject in subjects.items():
            now = new["wanted"][role][name]
            assert (now["memo"], now["layouts"]) == (subject["memo"], subject["layouts"])
            for item, migrated in zip(subject["items"], now["items"], strict=True):
                assert {key: migrated[key] for key in item} == item


@pytest.mark.parametrize("name", ["armed", "fallback", "shared-file"])
def test_a_migrated_line_has_the_ledger_that_format_2_wrote_for_the_same_runs(name):
    varying = {"boot_id", "per_layout"} | ({"created"} if name == "shared-file" else set())

    def comparable(data):
        """Each host has its own boot id, `per_layout` may be left out, and only custom.cfg needs `created`."""
        if isinstance(data, dict):
            return {key: comparable(value) for key, value in data.items() if key not in varying}
        return list(map(comparable, data)) if isinstance(data, list) else data

    assert comparable(opened(f"record-1-{name}")["ledgers"]) == comparable(stored(f"record-2-{name}")["ledgers"])


def test_only_arguments_with_cpu_lists_or_page_counts_come_to_depend_on_the_layout():
    args = [item["arg"] for item in items_in(opened("record-1-kinds")) if item.get("per_layout")]
    assert args == ["hugepagesz=1G", "hugepages=1", "nohz_full=1-5", "irqaffinity=0"]


def test_a_short_pool_and_a_drop_in_that_was_there_before_keep_their_meaning():
    stuck = opened("record-1-short-pool")["ledgers"]["hugepages:1048576"]["stuck"]
    assert (stuck["planned"], stuck["counts"], stuck["enough_is_free"]) == ({"0": 8}, {"0": 5}, True)
    ledgers = opened("record-1-kinds")["ledgers"].values()
    originals = {path: value for ledger in ledgers for path, value in ledger.get("originals", {}).items()}
    assert originals["/etc/systemd/system/system.slice.d/60-epyc.conf"] is None
    assert originals["/etc/systemd/system/user.slice.d/60-epyc.conf"] == {
        "content": "[Slice]\nAllowedCPUs=0-3\n",
        "mode": 0o644,
    }


@pytest.fixture
def grub_host(simulated):
    return GrubHost(simulated(ccxs=1, cores_per_ccx=2, smt=False, devices=[]))


@pytest.mark.parametrize(("name", "phase"), [("held", "held"), ("armed", "armed"), ("fallback", None)])
def test_a_new_line_of_format_1_gets_its_trial(grub_host, name, phase):
    host, disk, original = grub_host, grub_host.disk(), grub_host.default_line()
    lay_out(f"record-1-{name}", host.root)
    assert (host.facts()["state"]["trial"] or {}).get("phase") == phase
    assert host.own_entries().get("a-epyc-good") == (None if phase else f"{original} nomce")
    assert not host.site(**NEW_LINE).changed
    assert host.reboot(**NEW_LINE)["trial"]
    assert (len(host.boots), host.default_line(), host.own_entries()) == (1, f"{original} nomce loglevel=6", {})
    host.revert()
    assert host.disk() == disk


def test_a_trial_boot_that_format_1_armed_is_confirmed(grub_host):
    lay_out("record-1-armed", grub_host.root)
    grub_host.power_cycle()
    assert grub_host.file(TIMER_RUNS).exists()
    assert not grub_host.procedure(asked=False, **NEW_LINE).run()["rebooted"]
    assert grub_host.default_line().endswith("nomce loglevel=6")
    assert not grub_host.file(TIMER_RUNS).exists()


def test_a_line_that_failed_under_format_1_is_still_not_booted(grub_host):
    original = grub_host.default_line()
    lay_out("record-1-failed", grub_host.root)
    assert "failed its trial boot" in grub_host.site(kernel_args=["nomce", PANIC]).notices[0]
    with pytest.raises(EpycError, match="failed its trial boot"):
        grub_host.reboot(kernel_args=["nomce", PANIC])
    assert (grub_host.boots, grub_host.default_line()) == ([], f"{original} nomce")


@pytest.mark.parametrize("name", ["held", "armed", "failed", "fallback"])
def test_a_trial_of_format_1_is_reverted(grub_host, name):
    disk = grub_host.disk()
    lay_out(f"record-1-{name}", grub_host.root)
    assert list(grub_host.revert().pending) == ["nomce"]
    assert grub_host.disk() == disk


@pytest.mark.parametrize("tune_first", [False, True])
@pytest.mark.parametrize(("name", "kind"), [("shared-file", loaders.Rhel9), ("rpm-ostree", loaders.Ostree)])
def test_an_argument_that_format_1_removed_comes_back(tmp_path, name, kind, tune_first):
    system = kind(tmp_path, "quiet splash audit=1")
    files = system.files("boot", "etc", "var")
    lay_out(f"record-1-{name}", system.root)
    assert system.line() == ["quiet", "audit=1", "nomce"]
    if tune_first:
        outcomes = system.apply(["nomce"], ["splash"])["outcomes"]
        # The entry with the last good line gets its new name.
        assert [one["item"] for one in outcomes if one["changed"]] == (["boot menu"] if kind is loaders.Rhel9 else [])
        system.apply(["loglevel=6"], ["splash"])
        assert system.line() == ["quiet", "audit=1", "loglevel=6"]
    system.revert()
    # rpm-ostree can only append.
    assert system.line() == ("quiet audit=1 splash" if kind is loaders.Ostree else "quiet splash audit=1").split()
    assert system.files("boot", "etc", "var") == files


def test_the_boot_program_of_release_1_0_still_restores_the_roles_that_have_not_run_since(simulated, tmp_path):
    host, old = Site(simulated(**DESCRIPTION)), install_release(RELEASE_1_0, tmp_path / "old", "tests/support")
    fresh = host.tree()
    tune = f"import sys; from tests.support.site import Site; Site(sys.argv[1]).site(**{SETTINGS})"
    place = {"cwd": old / "ansible_collections/ccx/epyc", "env": {**os.environ, "PYTHONPATH": str(old)}}
    subprocess.run([sys.executable, "-c", tune, host.root], check=True, **place)
    assert json.loads(host.read(RECORD))["format"] == 1
    host.role("irq_affinity", **SETTINGS)
    assert json.loads(host.read(RECORD))["format"] == FORMAT

    for role, path in [
        ("memory", "/sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages"),
        ("cpupower", "/sys/devices/system/cpu/cpu1/cpuidle/state2/disable"),
    ]:
        program = "usr/local/lib/epyc/epyc.pyz"
        assert f"/{program} restore {role}" in host.read(f"/etc/systemd/system/epyc-{role}.service")
        tuned = host.read(path)
        host.write(path, fresh[path][1].decode())
        assert host.read(path) != tuned
        subprocess.run([HOST_PYTHON, "-I", "-S", host.root / program, "restore", role, host.root], check=True)
        assert host.read(path) == tuned


@pytest.mark.parametrize("tune_first", [False, True])
def test_a_record_of_format_1_is_carried_on_and_reverted(simulated, tune_first):
    host = Site(simulated(**DESCRIPTION))
    original = host.tree()
    lay_out("record-1", host.root)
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
