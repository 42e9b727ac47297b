# SPDX-License-Identifier: GPL-3.0-or-later
"""The timer's units, read as systemd reads them. tests/vm lets the real systemd run them."""

import configparser
import re

import pytest

from tests.support.rebooting import Killed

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
    assert {key: seconds(span) for key, span in timer.items() if key.startswith("On")} == {"OnBootSec": timeout}
    # Left alone, systemd may be a minute late.
    assert seconds(timer["AccuracySec"]) <= 1
    assert timer.get("Unit", "epyc-trial.service") == "epyc-trial.service"


def test_the_timers_service_reboots_however_its_command_ends(host):
    arm(host)
    service = unit(host, "service")
    assert (service["Unit"].get("SuccessAction"), service["Unit"].get("FailureAction")) == ("reboot", "reboot")
    # Neither action is taken while the service stays active.
    assert dict(service["Service"]) == {"Type": "oneshot", "ExecStart": "/bin/true"}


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
