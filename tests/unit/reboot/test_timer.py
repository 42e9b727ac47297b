# SPDX-License-Identifier: GPL-3.0-or-later
"""The timer's units, read as systemd reads them. tests/vm lets the real systemd run them."""

import configparser
import re
import shlex
import subprocess

import pytest

from tests.support.rebooting import Killed
from tests.support.site import HOST_PYTHON

GOOD = {"kernel_args": ["loglevel=6"]}
# From systemd.time(7).
SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def arm(host, **values):
    def die(_seconds):
        raise Killed

    host.site(**GOOD)
    procedure = host.procedure(**values)
    procedure.restart = die
    with pytest.raises(Killed):
        procedure.run()


def unit(host, kind):
    parser = configparser.ConfigParser(delimiters="=", interpolation=None)
    parser.optionxform = str
    parser.read_string(host.read(f"/etc/systemd/system/epyc-trial.{kind}"))
    return parser


def seconds(span):
    number, suffix = re.fullmatch(r"(\d+) *([a-z]*)", span).groups()
    return int(number) * SECONDS[suffix]


@pytest.mark.parametrize("timeout", [90, 1200])
def test_the_timer_ends_the_trial_the_given_seconds_after_the_kernel_started(host, timeout):
    arm(host, reboot_trial_timeout=timeout)
    timer = unit(host, "timer")["Timer"]
    moments = {key: seconds(span) for key, span in timer.items() if key.startswith("On")}
    assert moments == {"OnBootSec": timeout, "OnUnitInactiveSec": 60}
    # Left alone, systemd may be a minute late.
    assert seconds(timer["AccuracySec"]) <= 1
    assert timer.get("Unit", "epyc-trial.service") == "epyc-trial.service"


def reboots(host):
    """Run the service's command on the host, and say whether systemd would then reboot."""
    service = unit(host, "service")
    assert (service["Unit"].get("SuccessAction"), service["Unit"].get("FailureAction")) == (None, "reboot")
    # Without a limit, a command that hangs would keep the host in its trial.
    assert (service["Service"]["Type"], "TimeoutStartSec" in service["Service"]) == ("oneshot", True)
    argv = shlex.split(service["Service"]["ExecStart"])
    if argv[1:]:
        argv = [HOST_PYTHON, *argv[1:3], host.file(argv[3]), *argv[4:], host.root]
    return subprocess.run(argv, capture_output=True).returncode != 0


def test_the_timer_waits_for_running_work_but_not_for_a_command_that_fails(host):
    arm(host)
    assert reboots(host)
    host.start_job()
    assert not reboots(host)
    host.write("/var/lib/epyc/trial.pyz", "damaged")
    assert reboots(host)


def test_with_force_the_timer_reboots_under_running_work(host):
    arm(host, reboot_force=True)
    host.start_job()
    assert reboots(host)


WATCHDOG = "/etc/systemd/system.conf.d/epyc-trial.conf"


def fit_watchdog(host, **values):
    for name, value in {"state": "inactive", "nowayout": "0", "identity": "SP5100 TCO timer", **values}.items():
        host.write(f"/sys/class/watchdog/watchdog0/{name}", f"{value}\n")


def test_a_free_watchdog_guards_the_trial_and_nothing_after_it(host):
    fit_watchdog(host)
    disk = host.disk()
    arm(host)
    assert re.search(r"(?m)^RuntimeWatchdogSec=[1-9]", host.read(WATCHDOG))
    host.power_cycle()
    host.reboot()
    assert not host.file(WATCHDOG).exists()
    host.revert()
    assert {path for path in host.disk() if path not in disk} == set()


@pytest.mark.parametrize("values", [{"state": "active"}, {"nowayout": "1"}, {"identity": "Software Watchdog"}])
def test_a_watchdog_that_is_in_use_or_could_not_be_stopped_is_left_alone(host, values):
    fit_watchdog(host, **values)
    arm(host)
    assert not host.file(WATCHDOG).exists()


@pytest.mark.parametrize("kind", ["timer", "service"])
def test_the_units_work_in_a_boot_that_ends_in_emergency_mode_and_in_no_later_boot(host, kind):
    arm(host)
    parsed = unit(host, kind)
    assert (parsed["Unit"]["DefaultDependencies"], parsed["Unit"]["IgnoreOnIsolate"]) == ("no", "yes")
    assert not {"After", "Requires", "Wants"} & set(parsed["Unit"])
    assert "Install" not in parsed


@pytest.mark.parametrize(("config", "usual"), [("", "0"), ("CONFIG_X=y\nCONFIG_PANIC_TIMEOUT=-1\nCONFIG_Y=y\n", "-1")])
def test_after_the_trial_a_panic_does_what_the_kernel_was_built_to_do(host, config, usual):
    host.write(f"/boot/config-{host.read('/proc/sys/kernel/osrelease')}", config)
    host.site_and_reboot(**GOOD)
    assert host.read("/proc/sys/kernel/panic") == usual


def test_after_the_trial_the_hosts_own_sysctl_for_panics_is_applied_again(host):
    program = "/usr/lib/systemd/systemd-sysctl"
    host.write(program, "")
    host.site_and_reboot(**GOOD)
    assert host.commands.count(f"{program} --prefix=kernel.panic") == 1


def test_a_panic_timeout_that_someone_set_during_the_trial_stays(host):
    arm(host)
    host.power_cycle()
    host.write("/proc/sys/kernel/panic", "60\n")
    host.reboot(**GOOD)
    assert host.read("/proc/sys/kernel/panic") == "60"
