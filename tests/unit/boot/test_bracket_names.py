# SPDX-License-Identifier: GPL-3.0-or-later
"""AMD's IOMMU arguments, in the spelling of the kernel's kernel-parameters.txt."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.loaders import SYSTEMS, Debian
from tests.support.site import plan

OURS = ["ivrs_ioapic[10]=00:14.0", "ivrs_hpet[0]=0001:00:14.0", "ivrs_acpihid[00:14.5]=AMD0020:0"]


def test_they_are_planned():
    assert plan(layout(), kernel_args=OURS, kernel_args_absent=["ivrs_ioapic[9]"])["kernel_args"] == OURS


@pytest.mark.parametrize("arg", ["a[=1", "a[]=1", "a[$x]=1", "a[*]=1", "a[1]b=1", "a[1][2]=1"])
def test_other_brackets_in_a_name_are_refused(arg):
    with pytest.raises(EpycError, match="scripts could act on"):
        plan(layout(), kernel_args=[arg])


@pytest.mark.parametrize("kind", SYSTEMS)
def test_brackets_stay_text(kind, tmp_path, monkeypatch):
    # Read as patterns, ours would match this file, and the unwanted one `ivrs_ioapic9=1`.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ivrs_ioapic1=00:14.0").touch()
    theirs = ["ivrs_ioapic9=1", "ivrs_ioapic[9]=00:00.1", "ivrs_ioapic[8]=00:00.2"]
    system = kind(tmp_path, " ".join(theirs))
    system.apply(OURS, ["ivrs_ioapic[9]"])
    assert system.line() == [theirs[0], theirs[2], *OURS]
    system.reboot()
    assert {outcome["status"] for outcome in system.verify(OURS, ["ivrs_ioapic[9]"]).values()} == {"ok"}
    system.revert()
    assert sorted(system.line()) == sorted(theirs)


def test_the_kernel_keeps_the_first_device_for_an_id(tmp_path):
    with pytest.raises(EpycError, match=r"conflicts with ivrs_ioapic\[10\]=00:00.1"):
        Debian(tmp_path, "ivrs_ioapic[10]=00:00.1").apply(OURS)
