# SPDX-License-Identifier: GPL-3.0-or-later
"""What docs/reboots.md promises of a trial, where a run stops or something else intervenes."""

import re
import shutil

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.trial_steps import take
from tests.support.rebooting import NO_NETWORK, PANIC, TIMER_RUNS, Killed

GOOD = {"kernel_args": ["loglevel=6"]}


@pytest.fixture
def host(new_host):
    return new_host(ccxs=1, cores_per_ccx=2)


def step(host, name, **args):
    return take(host.open_host(str(host.root)), {"step": name, "seconds": 90, **args})


def stage(host, *args, **more):
    return host.role("kernel_cmdline", kernel_args=list(args), prune=True, **more)


def phase(host):
    return (host.facts()["state"]["trial"] or {}).get("phase")


def fail(host, *args):
    with pytest.raises(EpycError, match="failed its trial boot"):
        host.site_and_reboot(kernel_args=list(args), prune=True)


def die(*_argv):
    raise Killed


def traces(host):
    """All that would make or end a trial boot."""
    found = [path for path in host.tree() if "trial" in path] + [name for name in host.menu() if "trial" in name]
    return found + ["next_entry"] * ("next_entry=a-epyc" in host.read(host.grubenv))


@pytest.mark.parametrize("name", ["inspect", "arm"])
def test_without_a_one_shot_boot_a_held_line_does_not_become_the_default_unasked(host, name):
    original = host.default_line()
    stage(host, "nomce")
    step(host, "hold")
    host.probe["abstraction"] = "lvm"
    assert "lvm" in step(host, name)["obstacle"]
    assert (host.default_line(), traces(host)) == (original, [])


def test_a_held_line_gets_its_plain_reboot_once_that_is_allowed(host):
    stage(host, "nomce")
    step(host, "hold")
    host.probe["abstraction"] = "lvm"
    assert not step(host, "arm", plain=True)["armed"]
    assert (host.default_line().split()[-1], list(host.own_entries()), phase(host)) == ("nomce", ["a-epyc-good"], None)


def test_check_mode_and_verify_leave_a_trial_as_it_is(host):
    stage(host, "nomce")
    tree = host.tree()
    step(host, "inspect")
    assert host.tree() == tree
    step(host, "arm")
    host.power_cycle()
    tree = host.tree()
    host.site(check=True, **GOOD)
    host.verify(**GOOD)
    assert host.revert(check=True).changed
    assert host.tree() == tree


@pytest.mark.parametrize("booted", [False, True])
@pytest.mark.parametrize("then", ["revert", "another line"])
def test_a_trial_of_a_line_that_is_no_longer_wanted_is_taken_away_whole(host, booted, then):
    stage(host, "nomce")
    step(host, "arm")
    if booted:
        host.power_cycle()
    assert traces(host)
    host.revert() if then == "revert" else stage(host, "loglevel=6")
    assert (traces(host), "nomce" in host.default_line()) == ([], False)
    assert host.commands[-1] == "systemctl daemon-reload"


def test_a_line_is_not_confirmed_before_it_has_booted(host):
    original = host.default_line()
    stage(host, "nomce")
    step(host, "confirm")
    assert host.own_entries() == {"a-epyc-good": original}
    step(host, "arm")
    step(host, "confirm")
    assert (host.default_line(), phase(host)) == (original, "armed")


def test_a_line_that_only_takes_an_argument_away_is_not_confirmed_by_a_fallback(host):
    host.site_and_reboot(kernel_args=["nomce", "loglevel=6"])
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    host.power_cycle()
    step(host, "confirm")
    assert host.default_line().endswith("nomce loglevel=6")


def test_every_failed_line_is_remembered(host):
    original = host.default_line()
    fail(host, PANIC)
    fail(host, NO_NETWORK)
    for args in ([PANIC], [NO_NETWORK], [PANIC, "nomce"]):
        stage(host, *args)
        assert (host.default_line(), phase(host)) == (original, "failed")


def test_a_line_that_passes_lifts_only_its_own_failure(host):
    fail(host, PANIC)
    stage(host, "nomce")
    step(host, "arm")
    step(host, "reject", cause="it did not verify")
    assert (phase(host), traces(host)) == ("failed", [])
    assert host.reboot(reboot_retry=True)["trial"]
    stage(host, "nomce", "loglevel=6")
    assert host.default_line().endswith("nomce loglevel=6")
    stage(host, "nomce", PANIC)
    assert PANIC not in host.default_line()


@pytest.mark.parametrize(
    ("later", "has_failed"),
    [
        (["kept", "new"], True),
        (["new"], True),
        (["kept", "new", "more"], True),
        (["kept", "old", "new"], False),
        (["kept"], False),
        (["kept", "other"], False),
    ],
)
def test_a_line_counts_as_failed_if_it_makes_all_the_changes_of_one_that_did(host, later, has_failed):
    host.site_and_reboot(kernel_args=["kept", "old"])
    stage(host, "kept", "new")
    step(host, "arm")
    step(host, "reject", cause="it did not verify")
    stage(host, *later)
    assert phase(host) == ("failed" if has_failed else None)
    assert host.default_line().partition("quiet ")[2].split() == (["kept", "old"] if has_failed else later)


def test_revert_forgets_a_failure(host):
    fail(host, PANIC)
    host.revert()
    stage(host, PANIC)
    assert phase(host) is None


def test_a_masked_timer_means_no_trial(host):
    stage(host, "nomce")
    host.file("/etc/systemd/system/epyc-trial.timer").symlink_to("/dev/null")
    result = step(host, "arm")
    assert (result["armed"], "masked" in result["obstacle"]) == (False, True)


def test_a_last_good_entry_that_was_removed_is_drift_and_comes_back(host):
    stage(host, "nomce")
    entries = host.own_entries()
    host.file("/boot/grub/custom.cfg").unlink()
    assert list(host.verify(kernel_args=["nomce"]).having("drift")) == ["boot menu"]
    assert stage(host, "nomce").changed
    assert host.own_entries() == entries


def test_the_timer_runs_until_the_line_is_confirmed(host):
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    stage(host, "nomce")
    assert (host.file(TIMER_RUNS).exists(), "nomce" in host.default_line()) == (True, False)
    step(host, "confirm")
    assert (traces(host), "nomce" in host.default_line()) == ([], True)


@pytest.mark.parametrize("is_proven", [False, True])
def test_before_a_change_of_layout_the_default_line_loses_its_cpu_lists_and_nothing_else(host, is_proven):
    stage(host, "loglevel=6", reserved={"cpus": "0"}, isolation=["nohz_full"])
    assert "nohz_full=1" in host.default_line()
    host.reboot() if is_proven else host.power_cycle()
    step(host, "generalise")
    assert (host.default_line().partition("quiet ")[2], phase(host)) == ("loglevel=6", None)


def test_an_unconfirmed_trial_does_not_make_its_line_the_last_good_one(host):
    original = host.default_line()
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    stage(host, "loglevel=6")
    assert host.own_entries() == {"a-epyc-good": original}


def test_a_rejected_line_that_still_runs_needs_a_new_trial(host):
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    step(host, "reject", cause="it did not verify")
    step(host, "confirm")
    assert (phase(host), "nomce" in host.default_line()) == ("failed", False)
    assert "nomce" in host.facts()["state"]["pending"]
    assert step(host, "arm")["armed"]


def test_arming_again_in_a_trial_boot_stops_its_timer(host):
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    assert step(host, "arm")["armed"]
    assert not host.file(TIMER_RUNS).exists()


def test_a_failure_is_on_record_before_its_trial_is_taken_away(host):
    stage(host, "nomce")
    step(host, "arm")
    host.power_cycle()
    host.execute = die
    with pytest.raises(Killed):
        step(host, "reject", cause="it did not verify")
    del host.execute
    host.power_cycle()
    assert phase(host) == "failed"


def test_a_run_that_dies_while_it_holds_a_line_back_has_recorded_that(host):
    original = host.default_line()
    stage(host, "nomce")
    host.execute = die
    with pytest.raises(Killed):
        step(host, "hold")
    del host.execute
    stage(host, "nomce")
    assert (phase(host), host.default_line()) == ("held", original)


@pytest.mark.parametrize("is_untried", [False, True])
def test_a_line_that_cannot_be_written_leaves_the_last_good_entry_only_beside_an_untried_default(host, is_untried):
    def refuse(*_argv):
        raise EpycError("update-grub failed")

    original = host.default_line()
    if is_untried:
        stage(host, "nomce")
    host.execute = refuse
    with pytest.raises(EpycError, match="update-grub failed"):
        stage(host, "loglevel=6")
    assert host.own_entries() == ({"a-epyc-good": original} if is_untried else {})


def test_beside_a_failed_line_the_default_entry_is_kept_on_the_last_good_one(host):
    original = host.default_line()
    fail(host, PANIC)
    config = host.read("/boot/grub/grub.cfg")
    host.site_and_reboot(**GOOD)
    host.write("/boot/grub/grub.cfg", config)
    assert stage(host, "loglevel=6", PANIC).changed
    assert host.default_line() == f"{original} loglevel=6"


@pytest.mark.parametrize("is_armed", [False, True])
def test_a_plain_reboot_that_is_allowed_leaves_no_trial_and_no_failure_behind(host, is_armed):
    stage(host, "nomce")
    step(host, "arm")
    if not is_armed:
        step(host, "reject", cause="it did not verify")
    host.probe["abstraction"] = "lvm"
    step(host, "arm", plain=True)
    assert not stage(host, "nomce").changed
    assert (traces(host), phase(host), "nomce" in host.default_line()) == ([], None, True)


@pytest.mark.parametrize("then", ["hold", "arm"])
def test_before_a_change_of_layout_a_line_on_trial_loses_its_cpu_lists_too(host, then):
    stage(host, reserved={"cpus": "0"}, isolation=["nohz_full"])
    step(host, then)
    step(host, "generalise")
    assert (traces(host), phase(host), "nohz_full" in host.default_line()) == ([], None, False)


def test_a_change_of_layout_does_not_make_an_untried_line_the_default(host):
    original = host.default_line()
    stage(host, "nomce", reserved={"cpus": "0"}, isolation=["nohz_full"])
    step(host, "generalise")
    assert (host.default_line(), phase(host)) == (original, "held")


def test_without_systemd_there_is_no_timer_and_so_no_trial(host):
    stage(host, "nomce")
    shutil.rmtree(host.file("/run/systemd/system"))
    result = step(host, "arm")
    assert (result["armed"], "systemd is not running" in result["obstacle"], traces(host)) == (False, True, [])


def test_an_entry_that_boots_xen_gets_no_trial(host):
    stage(host, "nomce")
    config = host.read("/boot/grub/grub.cfg")
    host.write("/boot/grub/grub.cfg", re.sub(r"(?m)^(\s*linux\s)", r"\tmultiboot2 /xen.gz\n\1", config))
    result = step(host, "arm")
    assert (result["armed"], "boots Xen" in result["obstacle"]) == (False, True)


def test_holding_a_line_back_keeps_to_the_loader_that_was_chosen(host):
    host.site_and_reboot(**GOOD, boot_loader="grub")
    good = host.default_line()
    # Left to itself, the detection now takes this for a host whose line is set elsewhere.
    host.write("/proc/cmdline", f"{good} BOOTIF=01-52-54-00-12-34-56")
    stage(host, "loglevel=6", "nomce", boot_loader="grub")
    step(host, "hold")
    assert (phase(host), host.default_line()) == ("held", good)


def test_revert_removes_a_menu_file_that_a_killed_run_made(host):
    def count_write():
        if host.own_entries():
            raise Killed

    disk, host.count_write = host.disk(), count_write
    with pytest.raises(Killed):
        stage(host, "nomce")
    del host.count_write
    host.revert()
    assert host.disk() == disk


def test_inspecting_reports_no_change_and_holding_reports_one_only_once(host):
    stage(host, "nomce")
    assert [step(host, name)["changed"] for name in ("inspect", "hold", "hold")] == [False, True, False]


def test_revert_removes_our_menu_file_after_its_entry_was_written_twice(host):
    disk = host.disk()
    stage(host, "nomce")
    config = "/boot/grub/custom.cfg"
    host.write(config, host.file(config).read_text().replace("quiet", "edited"))
    assert stage(host, "nomce").changed
    host.revert()
    assert host.disk() == disk


def test_revert_removes_what_a_killed_write_left_beside_the_operators_menu_file(host):
    host.write("/boot/grub/custom.cfg", "set a=1\n")
    disk = host.disk()
    stage(host, "nomce")
    host.write("/boot/grub/custom.cfg", "set a=1\n")
    host.write("/boot/grub/.custom.cfg.epyc-new~", "half")
    host.revert()
    assert host.disk() == disk


def test_after_a_fallback_the_hosts_own_panic_timeout_stays(host):
    stage(host, PANIC)
    step(host, "arm")
    host.power_cycle()
    host.write("/proc/sys/kernel/panic", "10\n")
    step(host, "reject", cause="it panicked")
    assert host.read("/proc/sys/kernel/panic") == "10"
