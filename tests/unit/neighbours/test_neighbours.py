# SPDX-License-Identifier: GPL-3.0-or-later
"""tuned and the other tools that write our values. tests/vm/test_tuned.py has the real tuned."""

import configparser
import os
import shlex
import subprocess

import pytest

from tests.support.site import HOST_PYTHON, Site

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
GOVERNOR = "/sys/devices/system/cpu/cpufreq/policy0/scaling_governor"
WORKQUEUE = "/sys/devices/virtual/workqueue/cpumask"
POST_LOADED = "/etc/tuned/post_loaded_profile"
UNITS = "etc/systemd/system"


@pytest.fixture
def beside(simulated):
    return lambda *services: Site(simulated(ccxs=2, services=["irqbalance", *services]))


@pytest.fixture
def tuned(beside):
    host = beside("tuned")
    host.write("/etc/tuned/active_profile", "hpc-compute\n")
    host.write(POST_LOADED, "")
    return host


def hooked(host):
    return sorted(path.parent.name[:-10] for path in host.root.glob(f"{UNITS}/*.d/60-epyc-reapply.conf"))


def masked(host):
    links = (path for path in (host.root / UNITS).iterdir() if path.is_symlink())
    return sorted(path.stem for path in links if os.readlink(path) == "/dev/null" and path.stem != "irqbalance")


def reapply(host):
    """Run the installed unit's command on the sysroot."""
    unit = configparser.ConfigParser()
    unit.read(host.root / UNITS / "epyc-reapply.service")
    argv = [
        f"{host.root}{word}" if word.endswith(".pyz") else word for word in shlex.split(unit["Service"]["ExecStart"])
    ]
    subprocess.run([HOST_PYTHON, *argv[1:], host.root], check=True, capture_output=True)


def test_a_host_without_neighbours_gets_no_hooks(beside):
    host = beside()
    host.site(profile="database", tuned="takeover", disable_neighbours="numad")
    assert (list(host.root.glob("etc/**/*reapply*")), masked(host)) == ([], [])


def test_every_role_s_values_return_after_tuned_has_written_its_own(tuned):
    tuned.site(profile="latency")
    irq = "/proc/irq/33/smp_affinity_list"
    pinned = tuned.read(irq)
    for path, value in {THP: "[always] madvise never", GOVERNOR: "powersave", WORKQUEUE: "f0", irq: "4-7"}.items():
        tuned.write(path, f"{value}\n")
    reapply(tuned)
    assert [tuned.read(path) for path in (THP, GOVERNOR, WORKQUEUE, irq)] == [
        "always madvise [never]",
        "performance",
        "11",
        pinned,
    ]


@pytest.mark.parametrize(
    ("role", "settings"),
    [
        ("memory", {"thp": "never"}),
        ("cpupower", {"boost": False}),
        ("irq_affinity", {"irq_mode": "local"}),
        ("reserved_cores", {"reserved": "auto"}),
    ],
)
def test_a_role_alone_coexists_and_takes_its_hooks_along_when_it_goes(tuned, role, settings):
    before = tuned.tree()
    assert "systemctl try-restart tuned.service" in tuned.role(role, **settings).not_run
    assert (hooked(tuned), masked(tuned), tuned.read(POST_LOADED)) == (["tuned"], [], "epyc")
    assert tuned.read("/etc/tuned/active_profile") == "hpc-compute"
    assert not tuned.role(role, **settings).changed
    assert not tuned.role(role).changed
    tuned.role(role, **dict.fromkeys(settings, "absent"))
    assert tuned.tree() == before


def test_hooks_stay_while_any_role_needs_them(tuned):
    tuned.role("memory", thp="never", ksm=False)
    assert "systemctl try-restart tuned.service" not in tuned.role("cpupower", boost=False).not_run
    tuned.revert("cpupower")
    tuned.role("memory", ksm="absent")
    tuned.site(thp="unmanaged")
    assert (hooked(tuned), tuned.read(POST_LOADED)) == (["tuned"], "epyc")


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        ({"/usr/lib/tuned/balanced/tuned.conf": ""}, ["etc/tuned", "etc/tuned/profiles"]),
        ({"/usr/lib/tuned/profiles/balanced/tuned.conf": ""}, ["etc/tuned/profiles"]),
        (
            {"/etc/tuned/tuned-main.conf": "# profile_dirs = /a\nprofile_dirs = /usr/lib/tuned, /etc/site/\n"},
            ["etc/site"],
        ),
    ],
)
def test_our_profile_goes_where_this_tuned_looks(tuned, files, folders):
    for path, text in files.items():
        tuned.write(path, text)
    tuned.role("memory", thp="never")
    found = sorted(
        str(path.parent.parent.relative_to(tuned.root)) for path in tuned.root.glob("etc/**/epyc/tuned.conf")
    )
    assert found == folders
    assert all(os.access(tuned.root / folder / "epyc/reapply.sh", os.X_OK) for folder in folders)


def test_a_tuned_without_post_loaded_profiles_is_hooked_by_systemd_alone(beside):
    host = beside("tuned")
    host.role("memory", thp="never")
    assert (hooked(host), (host.root / "etc/tuned").exists()) == (["tuned"], False)
    assert any("2.14" in note for note in host.plan(thp="never")["notes"])


@pytest.mark.parametrize("ours_first", [False, True])
def test_someone_else_s_post_loaded_profile_survives(tuned, ours_first):
    if ours_first:
        tuned.role("memory", thp="never")
    tuned.write(POST_LOADED, "site\n")
    tuned.role("memory", thp="never")
    assert (hooked(tuned), tuned.read(POST_LOADED)) == (["tuned"], "site")
    tuned.revert()
    assert tuned.read(POST_LOADED) == "site"


def test_takeover_masks_tuned_until_it_is_no_longer_planned(tuned):
    assert "systemctl stop tuned.service" in tuned.site(profile="database", tuned="takeover").not_run
    assert not tuned.site(profile="database", tuned="takeover").changed
    tuned.role("memory", thp="always")
    assert masked(tuned) == ["tuned"]
    tuned.site(profile="database")
    assert masked(tuned) == []


@pytest.mark.parametrize("mode", ["coexist", "takeover"])
def test_check_mode_writes_nothing_and_revert_gives_tuned_back(tuned, mode):
    before = tuned.tree()
    tuned.role("memory", check=True, thp="never", tuned=mode)
    assert tuned.tree() == before
    tuned.role("memory", thp="never", tuned=mode)
    tuned.role("cpupower", boost=False, tuned=mode)
    tuned.revert()
    assert tuned.tree() == before


def test_no_neighbour_is_stopped_as_a_side_effect(beside):
    host = beside("tuned", "power-profiles-daemon", "cpufrequtils", "ksmtuned", "numad")
    run = host.site(profile="virtualization")
    assert masked(host) == []
    assert [command for command in run.not_run if " stop " in command] == ["systemctl stop irqbalance.service"]
    assert not list(host.root.glob(f"{UNITS}/*.wants/cpupower.service"))
    assert hooked(host) == ["cpufrequtils", "power-profiles-daemon", "tuned"]


@pytest.mark.parametrize("name", ["power-profiles-daemon", "cpufrequtils", "ksmtuned", "numad"])
def test_a_conflict_is_named_with_the_setting_that_resolves_it(beside, name):
    host = beside(name)

    def notes(**settings):
        return [note for note in host.plan(**settings)["notes"] if name in note]

    assert f"epyc_disable_neighbours: [{name}]" in notes(profile="virtualization")[0]
    assert notes(thp="never") == notes(profile="virtualization", disable_neighbours=[name]) == []
    host.role("memory", disable_neighbours=[name])
    assert masked(host) == [name]


def test_a_sysv_script_is_found_and_can_be_disabled(beside):
    host = beside()
    host.write("/etc/init.d/cpufrequtils", "")
    host.write("/etc/rc2.d/S01cpufrequtils", "")
    assert host.facts()["state"]["neighbours"]["active"] == ["cpufrequtils"]
    host.role("cpupower", disable_neighbours="cpufrequtils")
    assert (masked(host), host.facts()["state"]["neighbours"]["active"]) == (["cpufrequtils"], [])


@pytest.mark.parametrize(("line", "hooks"), [("RUN_AFFINITY_TUNER=yes", ["openibd"]), ("RUN_AFFINITY_TUNER=no", [])])
def test_mellanox_s_script_counts_where_openibd_runs_it(beside, line, hooks):
    host = beside("openibd")
    host.write("/etc/infiniband/openib.conf", f"ONBOOT=yes\n{line}\n")
    host.role("irq_affinity", irq_mode="local")
    assert hooked(host) == hooks


def test_verify_names_the_neighbour_that_writes_a_drifted_value(beside):
    host = beside("ksmtuned")
    host.site(thp="never", ksm=False)
    host.write("/sys/kernel/mm/ksm/run", "1\n")
    host.write(THP, "[always] madvise never\n")
    drift = host.verify(thp="never", ksm=False).having("drift")
    assert "epyc_disable_neighbours: [ksmtuned]" in drift["/sys/kernel/mm/ksm/run"]["detail"]
    assert "ksmtuned" not in drift[THP]["detail"]


def test_verify_names_a_cleared_post_loaded_profile(tuned):
    tuned.site(boost=False)
    tuned.write(POST_LOADED, "")
    drift = tuned.verify(boost=False).having("drift")
    assert {name: (one["wanted"], one["found"]) for name, one in drift.items()} == {POST_LOADED: ("epyc", "none")}


def test_a_tuned_profile_that_partitions_cpus_too_is_named(tuned):
    tuned.write("/etc/tuned/active_profile", "cpu-partitioning\n")
    assert any("epyc_tuned: takeover" in note for note in tuned.plan(profile="latency")["notes"])
    assert not any("tuned" in note for note in tuned.plan(profile="database")["notes"])


@pytest.mark.parametrize(
    ("event", "flock", "calls"),
    [
        ("start", "exit 0", ["stop", "restart"]),
        ("start", "exit 1", ["stop", "--no-block restart"]),
        ("stop", "exit 0", []),
        ("verify", "exit 0", []),
    ],
)
def test_tuned_waits_for_our_values_unless_a_run_may_be_waiting_for_tuned(tuned, tmp_path, event, flock, calls):
    tuned.role("memory", thp="never")
    for name, body in {"flock": flock, "systemctl": 'echo "$*"', "timeout": 'shift; "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = tuned.root / "etc/tuned/epyc/reapply.sh"
    output = subprocess.check_output([script, event], env={"PATH": str(tmp_path)}, text=True)
    assert output.splitlines() == [f"{call} epyc-reapply.service" for call in calls]
