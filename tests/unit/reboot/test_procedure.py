# SPDX-License-Identifier: GPL-3.0-or-later
"""No reboot unasked or in vain, and no confirmation of a host that does not verify."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import Staged
from tests.support.rebooting import TIMER_RUNS

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
ISOLATED = {"reserved": {"per": "node", "cores": 1}, "isolation": ["nohz_full"]}


@pytest.fixture
def host(new_host):
    return new_host(ccxs=2, cores_per_ccx=2)


def stage(host, **values):
    host.role("kernel_cmdline", **(values or {"kernel_args": ["nomce"]}))


def step(host, name, **args):
    assert not host.target().call("trial", step=name, seconds=90, **args).get("failed")


def enter_trial(host, **values):
    stage(host, **values)
    step(host, "arm")
    host.power_cycle()
    host.boots.clear()


def drift_after_boot(host, procedure):
    def restart(_seconds):
        host.power_cycle()
        host.write(THP, "[always] madvise never\n")

    procedure.restart = restart


@pytest.mark.parametrize("then", [None, "hold", "arm"])
def test_no_reason_reboots_a_host_unasked(host, then):
    stage(host)
    if then:
        step(host, then)
    procedure = host.procedure(asked=False)
    procedure.also, procedure.for_firmware = {"driver": "it is in use"}, True
    procedure.firmware = lambda: pytest.fail("the BMC was asked")
    assert (procedure.run(), host.boots) == ({"changed": False, "rebooted": False}, [])


def test_a_host_is_rebooted_only_for_a_reason(host):
    procedure = host.procedure()
    procedure.firmware = lambda: Staged("IommuSupport=Disabled", changes_layout=False)
    assert (procedure.run()["rebooted"], host.boots) == (False, [])
    procedure = host.procedure()
    procedure.also = {"driver": "it is in use"}
    result = procedure.run()
    assert (result["changed"], result["rebooted"], result["trial"], len(host.boots)) == (True, True, False, 1)
    assert result["reasons"] == {"driver": "it is in use"}


def test_a_trial_that_does_not_verify_is_not_left_by_a_reboot_unasked(host):
    enter_trial(host, thp="never")
    host.write(THP, "[always] madvise never\n")
    with pytest.raises(EpycError, match=r"at its next boot \(no reboot was asked for"):
        host.procedure(asked=False).run()
    assert (host.boots, host.file(TIMER_RUNS).exists(), "nomce" in host.default_line()) == ([], False, False)


def test_the_line_for_a_new_layout_is_not_booted_unasked(host):
    host.bios = {"nps": 2}
    enter_trial(host, **ISOLATED)
    assert not host.procedure(asked=False, **ISOLATED).run()["rebooted"]
    assert (host.boots, host.file(TIMER_RUNS).exists()) == ([], False)


def test_work_that_starts_after_the_first_boot_stops_the_second(host):
    def restart(_seconds):
        host.power_cycle()
        host.start_job()

    stage(host, **ISOLATED)
    host.bios = {"nps": 2}
    procedure = host.procedure(**ISOLATED)
    procedure.restart = restart
    with pytest.raises(EpycError, match="runs 1 job"):
        procedure.run()
    assert len(host.boots) == 1


def test_a_layout_that_changes_in_every_boot_gets_two_boots_and_no_more(host):
    def restart(_seconds):
        assert len(host.boots) < 2
        host.bios = {"nps": 1 if host.boots else 2}
        host.power_cycle()

    stage(host, **ISOLATED)
    procedure = host.procedure(**ISOLATED)
    procedure.restart = restart
    with pytest.raises(EpycError, match="does not verify"):
        procedure.run()
    assert len(host.boots) == 2


@pytest.mark.parametrize("cause", ["runs 1 job", "on lvm", "failed its trial boot"])
def test_the_check_before_a_drain_refuses_what_the_reboot_would(host, cause):
    stage(host)
    if cause == "runs 1 job":
        host.start_job()
    elif cause == "on lvm":
        host.probe["abstraction"] = "lvm"
    else:
        step(host, "arm")
        step(host, "reject", cause="it did not verify")
    for action in (host.procedure().check, host.reboot):
        with pytest.raises(EpycError, match=cause):
            action()
    assert host.boots == []


def test_running_work_does_not_keep_a_trial_from_being_confirmed(host):
    enter_trial(host)
    host.start_job()
    procedure = host.procedure()
    procedure.check()
    assert not procedure.run()["rebooted"]
    assert (host.file(TIMER_RUNS).exists(), "nomce" in host.default_line()) == (False, True)


@pytest.mark.parametrize("cause", ["runs 1 job", "on lvm"])
def test_a_refused_reboot_for_the_bios_leaves_the_line_as_it_is(host, cause):
    stage(host, **ISOLATED)
    if cause == "runs 1 job":
        host.start_job()
    else:
        host.probe["abstraction"] = "lvm"
    disk, procedure = host.disk(), host.procedure(**ISOLATED)
    procedure.firmware = lambda: Staged("NumaNodesPerSocket=2", changes_layout=True)
    with pytest.raises(EpycError, match=cause):
        procedure.run()
    assert (host.boots, host.disk()) == ([], disk)


def test_a_host_is_not_rebooted_if_its_loader_did_not_take_the_trial(host):
    stage(host)
    execute = host.execute
    host.execute = lambda program, *args: program == "grub-reboot" or execute(program, *args)
    with pytest.raises(EpycError, match="did not set next_entry"):
        host.reboot()
    assert (host.boots, "nomce" in host.default_line()) == ([], False)


def test_a_host_that_does_not_verify_after_a_plain_reboot_fails_and_stays_up(host):
    host.role("memory", thp="never")
    procedure = host.procedure()
    procedure.also = {"driver": "it is in use"}
    drift_after_boot(host, procedure)
    with pytest.raises(EpycError, match="does not verify after its reboot"):
        procedure.run()
    assert len(host.boots) == 1


def test_what_settles_late_gets_a_second_look(host):
    host.role("memory", thp="never")
    stage(host)
    procedure = host.procedure()
    drift_after_boot(host, procedure)
    procedure.pause = lambda _seconds: host.write(THP, "always madvise [never]\n")
    assert procedure.run()["trial"]
    assert (len(host.boots), "nomce" in host.default_line()) == (1, True)


def test_a_trial_boot_that_lacks_the_new_argument_is_not_confirmed(host):
    def restart(_seconds):
        host.power_cycle()
        host.write("/proc/cmdline", host.running_line().replace(" nomce", ""))

    stage(host)
    procedure = host.procedure()
    procedure.restart = restart
    with pytest.raises(EpycError, match="failed its trial boot"):
        procedure.run()
    assert "nomce" not in host.default_line()


def test_waiting_for_the_start_up_leaves_half_of_the_timer_to_verify_in(host, monkeypatch):
    waits, open_host = [], host._open

    def watched(root):
        live = open_host(root)
        query = live.query

        def ask(argv, timeout=60, stdin=""):
            if list(argv) == ["systemctl", "is-system-running", "--wait"]:
                waits.append(timeout)
            return query(argv, timeout, stdin)

        live.query = ask
        return live

    stage(host)
    monkeypatch.setattr(host, "_open", watched)
    host.reboot(reboot_trial_timeout=90)
    assert waits == [45]


def test_no_host_is_drained_for_a_bios_change_after_which_its_line_could_not_be_planned(host):
    stage(host, **ISOLATED)
    procedure = host.procedure()
    procedure.firmware = lambda: Staged("NumaNodesPerSocket=2", changes_layout=True)
    with pytest.raises(EpycError, match="cannot plan again"):
        procedure.check()
