# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts are rebooted one at a time, and the first failure stops the rest."""

import fcntl
import os

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.reboot.turns import turn


def is_taken(folder):
    """As another worker would find it."""
    (path,) = folder.iterdir()
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


def test_each_host_has_its_turn_alone(tmp_path):
    for host in ("one", "two", "three"):
        with turn(str(tmp_path), host):
            assert is_taken(tmp_path)
        assert not is_taken(tmp_path)


def test_the_first_failure_stops_every_later_host(tmp_path):
    with pytest.raises(TimeoutError), turn(str(tmp_path), "one"):
        raise TimeoutError
    for host in ("two", "three"):
        with pytest.raises(EpycError, match="because one failed"), turn(str(tmp_path), host):
            pytest.fail("its turn came")


def test_a_worker_that_is_killed_has_already_left_its_hosts_name(tmp_path):
    with turn(str(tmp_path), "one"):
        assert [path.read_text() for path in tmp_path.iterdir()] == ["one"]


def test_a_child_that_inherited_the_descriptor_does_not_keep_the_turn(tmp_path, monkeypatch):
    copies, flock = [], fcntl.flock

    def inherited(file, operation):
        if operation == fcntl.LOCK_EX:
            copies.append(os.dup(file.fileno()))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", inherited)
    with turn(str(tmp_path), "one"):
        pass
    assert not is_taken(tmp_path)
    os.close(copies.pop())
