# SPDX-License-Identifier: GPL-3.0-or-later
"""Killed runs, full disks and generators that fail."""

import errno
import itertools
import os
import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.loaders import FILE_SYSTEMS, SYSTEMS, Debian, Live, Ostree, Proxmox, Sdbootutil, Suse

FIRST = (["iommu=pt", "idle=poll"], ["splash"])
SECOND = (["iommu=off", "nosmt"], ["quiet"])
ORIGINAL, AFTER_FIRST, AFTER_SECOND = ["splash", "quiet"], ["quiet", "iommu=pt", "idle=poll"], ["splash", *SECOND[0]]
WITH_TOOLS = (Debian, Suse, Sdbootutil, Proxmox, Ostree)


class Killed(BaseException):
    pass


class Faulty(Live):
    """`fault(path)` runs before each write and each command that changes the host."""

    def __init__(self, system, fault):
        super().__init__(system)
        self.fault = fault

    def replace(self, path, content, mode=None):
        self.fault(path)
        super().replace(path, content, mode)

    def remove(self, path):
        if self.exists(path):
            self.fault(path)
        super().remove(path)

    def run(self, argv, timeout=600, stdin=""):
        self.fault(argv[0])
        return super().run(argv, timeout, stdin)


def at_step(step, error):
    steps = itertools.count()

    def fault(_):
        if next(steps) == step:
            raise error

    return fault


def same(system, found, wanted):
    return sorted(found) == sorted(wanted) if isinstance(system, Ostree) else found == wanted


@pytest.mark.parametrize("kind", SYSTEMS)
@pytest.mark.parametrize(
    ("error", "cut", "then"),
    [(Killed(), SECOND, ()), (Killed(), (), FIRST), (OSError(errno.ENOSPC, "No space left on device"), SECOND, SECOND)],
    ids=["killed, then revert", "revert killed", "disk full"],
)
def test_a_run_cut_short_at_any_step_leaves_a_whole_line_and_the_next_one_finishes(kind, error, cut, then, new_root):
    for step in itertools.count():
        system = kind(new_root(), " ".join(ORIGINAL))
        before = system.files("etc", "boot")
        system.apply(*FIRST)
        try:
            system.apply(*cut, host=Faulty(system, at_step(step, error)))
            break
        except (Killed, EpycError):
            pass
        for found in system.lines():
            assert any(same(system, found, whole) for whole in (ORIGINAL, AFTER_FIRST, AFTER_SECOND))
        system.apply(*then)
        assert same(system, system.line(), (ORIGINAL, AFTER_FIRST, AFTER_SECOND)[((), FIRST, SECOND).index(then)])
        system.revert()
        assert system.files("etc", "boot") == before
    assert step >= 3


@pytest.mark.parametrize("kind", WITH_TOOLS)
@pytest.mark.parametrize("fails", [True, False], ids=["fails", "does nothing"])
def test_a_tool_that_goes_wrong_gets_the_old_files_back(kind, fails, tmp_path):
    system = kind(tmp_path, " ".join(ORIGINAL))
    system.apply(*FIRST)
    before, tool = system.files("etc", "boot"), system.tool

    def broken(*argv):
        if argv[0] == "unshare" or argv == ("rpm-ostree", "kargs"):
            return tool(*argv)
        if fails:
            if isinstance(system, Debian):
                system.write(system.config, "### BEGIN /etc/gr")
            raise subprocess.CalledProcessError(1, argv, stderr=b"cannot find a device")
        return None

    system.tool = broken
    with pytest.raises(EpycError, match=("cannot find a device" if fails else "is wrong: ") + ".* are as they were"):
        system.apply(*SECOND)
    assert system.files("etc", "boot") == before
    assert system.line() == AFTER_FIRST
    system.tool = tool
    assert not system.apply(*FIRST)["changed"]


@pytest.mark.parametrize("kind", [Sdbootutil, Proxmox])
def test_entries_that_a_tool_wrote_wrongly_are_written_again_from_the_old_line(kind, tmp_path):
    system = kind(tmp_path)
    template = system.template
    system.template = lambda: template().replace("iommu=pt", "iommu=p")
    with pytest.raises(EpycError, match="iommu=pt does not reach the line"):
        system.apply(["iommu=pt"])
    assert system.line() == ["quiet"]


@pytest.mark.parametrize("kind", [kind for kind in FILE_SYSTEMS if kind not in (Sdbootutil, Proxmox)])
def test_a_read_only_boot_is_refused_before_any_write(kind, tmp_path):
    system = kind(tmp_path)
    before, host = system.files(), system.host()
    host.is_read_only = lambda path: path.startswith("/boot")
    with pytest.raises(EpycError, match=r"/boot/\S+ is on a read-only file system"):
        system.apply(["iommu=pt"], host=host)
    assert system.files() == before


@pytest.mark.parametrize("kind", [Debian, Suse])
def test_grub_is_not_regenerated_onto_a_full_disk(kind, tmp_path, monkeypatch):
    system = kind(tmp_path)
    before = system.files()
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((4096, 4096, 1000, 2, 0, 0, 0, 0, 0, 255)))
    with pytest.raises(EpycError, match=r"grub\.cfg is full"):
        system.apply(["iommu=pt"])
    assert (system.files(), system.commands) == (before, [])
