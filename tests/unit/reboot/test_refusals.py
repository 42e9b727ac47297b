"""The hosts that are not rebooted."""

from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.reboot import rules
from ansible_collections.ccx.epyc.plugins.plugin_utils.reboot.hooks import SHIPPED, find_hooks
from ansible_collections.ccx.epyc.plugins.plugin_utils.reboot.procedure import DrainFirst
from tests.support.rebooting import TIMER_RUNS
from tests.support.site import settings

GOOD = {"kernel_args": ["loglevel=6"]}


@pytest.mark.parametrize(
    ("work", "said"),
    [({"guests": [{}, {}]}, "2 guests"), ({"jobs": 1}, "1 job"), ({"jobs": 3, "pods": 12}, "3 jobs, 12 pods")],
)
def test_running_work_needs_a_drain_hook_or_force(work, said):
    state = {"work": {"guests": [], "jobs": 0, "pods": 0, "node_pods": 0, "containers": 0, **work}}
    with pytest.raises(EpycError, match=rf"the host runs {said}\."):
        rules.refuse_running_work(state, settings(reboot_undrain="slurm"))
    rules.refuse_running_work(state, settings(reboot_drain="slurm"))
    rules.refuse_running_work(state, settings(reboot_force="yes"))


def test_work_that_started_after_the_facts_were_read_counts(host):
    host.site(**GOOD)
    procedure = host.procedure()
    procedure.check()
    host.start_job()
    with pytest.raises(EpycError, match="runs 1 job"):
        procedure.run()
    assert host.boots == []


def test_work_that_starts_in_a_failed_trial_is_not_cut_off(host):
    def restart(_seconds):
        host.power_cycle()
        host.start_job()
        host.write("/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n")

    host.site(thp="never", **GOOD)
    procedure = host.procedure()
    procedure.restart = restart
    with pytest.raises(EpycError, match=r"at its next boot .*runs 1 job"):
        procedure.run()
    assert len(host.boots) == 1
    assert "loglevel" not in host.default_line()
    assert "loglevel" in host.facts()["state"]["pending"]


def test_the_fallback_from_a_failed_trial_waits_for_another_drain(host):
    def restart(_seconds):
        host.power_cycle()
        host.start_job()
        host.write("/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n")

    original = host.default_line()
    host.site(thp="never", **GOOD)
    procedure = host.procedure(reboot_drain="slurm")
    procedure.restart = restart
    with pytest.raises(DrainFirst) as pause:
        procedure.run()
    assert (len(host.boots), host.file(TIMER_RUNS).exists()) == (1, False)
    with pytest.raises(EpycError, match=r"(?s)was rebooted into its old command line.*transparent_hugepage"):
        host.procedure(reboot_drain="slurm").resume(pause.value.progress)
    assert host.running_line() == original


def test_the_second_boot_for_a_new_layout_waits_for_another_drain(host):
    def restart(_seconds):
        host.power_cycle()
        host.start_job()

    tuning = {"reserved": "auto", "confine": "none", "isolation": "rcu_nocbs", "reboot_drain": "slurm"}
    host.role("kernel_cmdline", **tuning)
    host.bios = {"smt": True}
    procedure = host.procedure(**tuning)
    procedure.restart = restart
    with pytest.raises(DrainFirst) as pause:
        procedure.run()
    assert len(host.boots) == 1
    host.procedure(**tuning).resume(pause.value.progress)
    assert (len(host.boots), host.facts()["state"]["pending"]) == (2, {})


@pytest.mark.parametrize("reached_by", ["local", "ssh"])
def test_the_controller_is_never_rebooted_and_keeps_its_staged_line(host, reached_by):
    if reached_by == "ssh":
        host.write("/proc/sys/kernel/random/boot_id", Path("/proc/sys/kernel/random/boot_id").read_text())
    host.site(**GOOD)
    procedure = host.procedure(reboot_force=True)
    procedure.is_local = reached_by == "local"
    procedure.hold()
    with pytest.raises(EpycError, match="Ansible itself runs on it"):
        procedure.run()
    assert host.boots == []
    assert host.default_line().endswith("loglevel=6")


def test_without_a_safe_one_shot_boot_a_plain_reboot_needs_its_own_setting(host):
    host.probe["abstraction"] = "lvm"
    with pytest.raises(EpycError, match=r"on lvm.*epyc_reboot_without_trial"):
        host.site_and_reboot(**GOOD, reboot_force=True)
    assert list(host.own_entries()) == ["a-epyc-good"]
    assert not host.reboot(reboot_without_trial=True)["trial"]
    assert host.boots == [host.default_line()]
    assert host.running_line().endswith("loglevel=6")
    assert host.own_entries() == {}


def test_a_host_that_stays_away_has_its_old_line_as_the_default(host):
    def hang(seconds):
        raise EpycError(f"the host did not come back in {seconds} s")

    host.site(**GOOD)
    procedure = host.procedure(reboot_timeout=100, reboot_trial_timeout=50)
    procedure.restart = hang
    with pytest.raises(EpycError, match=r"in 250 s.*reset from the BMC"):
        procedure.run()
    assert "loglevel" not in host.default_line()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_drain_hook_brings_its_undrain_hook(name):
    hooks = find_hooks(settings(reboot_drain=f" {name.title()}"), [])
    assert [Path(path).name for path in hooks.values() if Path(path).is_file()] == [
        f"{name}_drain.yml",
        f"{name}_undrain.yml",
    ]


def test_a_hook_is_looked_for_in_each_folder_and_a_missing_one_is_named(tmp_path):
    (tmp_path / "drain.yml").write_text("")
    folders = [str(tmp_path / "elsewhere"), str(tmp_path)]
    assert find_hooks(settings(reboot_drain="drain.yml"), folders) == {"drain": str(tmp_path / "drain.yml")}
    with pytest.raises(EpycError, match=r"epyc_reboot_undrain is 'back\.yml'"):
        find_hooks(settings(reboot_drain="drain.yml", reboot_undrain="back.yml"), folders)


@pytest.mark.parametrize("batch", [0, -1, "0%", "101%", "half", True])
def test_a_batch_that_ansible_would_take_for_all_hosts_is_refused(batch):
    with pytest.raises(EpycError, match="epyc_reboot_batch"):
        settings(reboot_batch=batch)
