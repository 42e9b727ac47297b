# SPDX-License-Identifier: GPL-3.0-or-later
"""The parts of the guest harness whose faults would let a scenario pass, or leave a user without a hint."""

import subprocess

import pytest

from tools.testhosts import system
from tools.testhosts.guest import Guest
from tools.testhosts.play import Run
from tools.testhosts.system import HostError

RECAP = """\
TASK [Show] ********************************************************************
a : ok=9 changed=9

PLAY RECAP *********************************************************************
a                          : ok=12   changed=2    unreachable=0    failed=0    skipped=5    rescued=0    ignored=0
b                          : ok=3    changed=1    unreachable=0    failed=1    skipped=0    rescued=0    ignored=0
"""


def test_changes_are_counted_from_the_recap_alone():
    run = Run(2, RECAP)
    assert run.changed == 3
    assert run.recap["b"]["failed"] == 1


def test_a_run_without_a_recap_does_not_pass_for_unchanged():
    with pytest.raises(HostError, match="no recap"):
        _ = Run(4, "ERROR! the playbook could not be found").changed


def test_missing_packages_are_named_with_the_command(monkeypatch, tmp_path):
    for program in ("mmdebstrap", "newuidmap", "ssh-keygen"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setattr(system, "search_path", lambda: str(tmp_path))
    with pytest.raises(HostError, match=r"apt-get install --no-install-recommends podman runc$"):
        system.require("containers")


def test_a_stale_pid_file_ends_no_other_process(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "qemu.pid").write_text(str(bystander.pid))
        Guest("guest", tmp_path).stop()
    assert bystander.returncode == 0
