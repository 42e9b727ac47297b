# SPDX-License-Identifier: GPL-3.0-or-later
"""Files from real systems are edited correctly, or refused with their cause."""

import re
import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.loaders import CMDLINE, DEFAULTS, Debian, Rhel8, Rhel9, Sdbootutil, Suse, SystemdBoot
from tests.support.site import Site

OURS = ["iommu=pt", "hugepagesz=1G", "hugepages=32"]
BROKEN = {"rhel-broken-quote-1": 6, "rhel-broken-quote-2": 1}


def samples(shared, folder):
    found = sorted((shared / "boot" / folder).iterdir())
    assert found
    return found


def round_trip(system, check):
    before = system.files()
    system.apply(OURS, ["quiet"])
    check()
    assert not system.apply(OURS, ["quiet"])["changed"]
    system.revert()
    assert system.files() == before


def edited(args):
    return [arg for arg in args if arg != "quiet"] + OURS


@pytest.mark.parametrize("kind", [Debian, Suse, Rhel9])
def test_default_grub(kind, shared, new_root):
    for sample in samples(shared, "default-grub"):
        system = kind(new_root())
        # These ask files that the test machine need not have.
        system.write(DEFAULTS, sample.read_text().replace("/etc/system-release", "/dev/null"))
        if sample.name in BROKEN:
            with pytest.raises(EpycError, match=f"grub, line {BROKEN[sample.name]}: a quote is misplaced"):
                system.apply(OURS)
            continue

        def variables(system=system):
            return [shlex.split(text) for text in system.shell_variables(system.path(DEFAULTS))]

        always, usual = variables()

        def check(system=system, always=always, usual=usual):
            if kind is Rhel9:
                assert variables() == [edited(always), [arg for arg in usual if arg != "quiet"]]
            else:
                assert system.line() == edited(always + usual)

        if kind is not Rhel9:
            system.generate()
        round_trip(system, check)


def test_grub_drop_ins(shared, tmp_path):
    system = Debian(tmp_path)
    for sample in samples(shared, "grub.d"):
        system.write(f"/etc/default/grub.d/{sample.name.partition('-')[2]}", sample.read_bytes())
    system.generate()
    system.apply(OURS)
    assert system.line() == ["console=tty1", "console=ttyS0", "crashkernel=512M-:192M", *OURS]


@pytest.mark.parametrize("kind", [Rhel8, SystemdBoot])
def test_entries(kind, shared, new_root):
    for sample in samples(shared, "bls"):
        system, text = kind(new_root()), sample.read_text()
        if "$kernelopts" in text and kind is SystemdBoot:
            continue
        for path in system.path(system.folder).iterdir():
            path.unlink()
        path = f"{system.folder}/entry.conf"
        system.write(path, text)
        if "rescue" in sample.name:
            with pytest.raises(EpycError, match="has no entry for a Linux kernel"):
                system.apply(OURS)
            assert system.read(path) == text
            continue
        if "$kernelopts" not in text:
            text = re.sub("(?m)^options (.*)", lambda match: f"options {' '.join(edited(match[1].split()))}", text)

        def check(system=system, path=path, text=text):
            assert system.read(path) == text

        round_trip(system, check)


def test_grubenv(shared, new_root):
    for sample in samples(shared, "grubenv"):
        text = sample.read_text()
        system = (Rhel8 if "kernelopts" in text else Rhel9)(new_root())
        system.write(system.environment, text)
        variables = system.variables()
        if "kernelopts" in text:
            variables["kernelopts"] += f" {' '.join(OURS)}"

        def check(system=system, variables=variables, text=text):
            assert system.variables() == variables
            assert len(system.read(system.environment)) == len(text)
            assert all(OURS[0] in line for line in system.menu())

        round_trip(system, check)


def test_kernel_cmdline(shared, new_root):
    for sample in samples(shared, "kernel-cmdline"):
        system = Sdbootutil(new_root())
        system.write(CMDLINE, sample.read_text())
        system.tool("sdbootutil", "update-all-entries")

        def check(system=system, sample=sample):
            assert system.menu()[0].split() == edited(sample.read_text().split())

        round_trip(system, check)


def test_an_entry_is_read_as_grubby_reads_it(shared, tmp_path):
    shown = dict(
        re.findall(r'(?m)^(\w+)="(.*)"', (shared / "boot/grubby/rhel9-info-all.txt").read_text().split("index=1")[0])
    )
    system = Rhel9(tmp_path)
    for path in system.path(system.folder).iterdir():
        path.unlink()
    system.write(f"{system.folder}/{shown['id']}.conf", (shared / "boot/bls/rhel9.conf").read_text())
    result = system.apply(["iommu=pt"], host=Sysroot(str(tmp_path)), check=True)
    assert result["diff"][0]["before"] == f"root={shown['root']} {shown['args']}\n"


def test_a_menu_that_grub_generated(machine):
    site = Site(machine("qemu-debian12"))
    before = site.tree()
    run = site.role("kernel_cmdline", mitigations="off")
    running = site.read("/proc/cmdline").partition(" ")[2]
    assert run.results[0]["diff"][0]["after"] == f"{running} mitigations=off\n"
    site.revert()
    assert site.tree() == before
