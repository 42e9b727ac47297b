# SPDX-License-Identifier: GPL-3.0-or-later
"""Red Hat's grub.cfg sets `$kernelopts` where grubenv does not."""

import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.loaders import DEFAULTS, ROOT, Rhel8, Rhel9, grubenv

CONFIG = "/boot/grub2/grub.cfg"


def menu(line):
    fallback = f'if [ -z "${{kernelopts}}" ]; then\n  set kernelopts="{ROOT} {line} "\nfi\n'
    return f"### BEGIN /etc/grub.d/10_linux ###\n{fallback}\ninsmod blscfg\nblscfg\n"


class Fallback(Rhel8):
    def install(self, line):
        Rhel9.install(self, line)
        self.write_entries("$kernelopts $tuned_params")
        self.write(self.environment, grubenv(boot_success=0))
        self.write(CONFIG, menu(line))

    def variables(self):
        """This much of GRUB's script language is the shell's."""
        found = super().variables()
        script = self.read(CONFIG).replace("set ", "").partition("insmod")[0] + 'printf %s "$kernelopts"'
        done = subprocess.run(["/bin/sh", "-c", script], env=found, capture_output=True, text=True, check=True)
        return {**found, "kernelopts": done.stdout}


@pytest.mark.parametrize("environment", [grubenv(), grubenv(kernelopts="")], ids=["unset", "empty"])
def test_the_fallback_is_edited_and_given_back(environment, tmp_path):
    system = Fallback(tmp_path, "splash quiet")
    system.write(system.environment, environment)
    system.path(CONFIG).chmod(0o600)
    before, edit = system.files("etc", "boot"), (["iommu=pt", 'acpi_osi="Windows 2020"'], ["splash"])
    system.apply(*edit)
    assert system.line() == ["quiet", "iommu=pt", "acpi_osi=Windows 2020"]
    assert system.read(system.environment) == environment
    assert system.path(CONFIG).stat().st_mode & 0o777 == 0o600
    assert not system.apply(*edit)["changed"]
    system.revert()
    assert system.files("etc", "boot") == before


@pytest.mark.parametrize("sets_grubenv", [True, False])
@pytest.mark.parametrize("runs_again", [True, False])
def test_revert_after_grub2_mkconfig(sets_grubenv, runs_again, tmp_path):
    system = Fallback(tmp_path)
    system.apply(["iommu=pt"])
    line = system.shell_variables(system.path(DEFAULTS))[0]
    system.write(CONFIG, "# generated again\n" + menu(line))
    if sets_grubenv:
        system.write(system.environment, grubenv(kernelopts=f"{ROOT} {line}"))
    if runs_again:
        system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    system.revert()
    assert system.line() == ["quiet"]
    assert system.read(CONFIG) == "# generated again\n" + menu("quiet")


@pytest.mark.parametrize("kind", [Rhel8, Rhel9])
def test_a_fallback_that_no_boot_reads_is_left_alone(kind, tmp_path):
    system = kind(tmp_path)
    system.write(CONFIG, menu("quiet"))
    system.apply(["iommu=pt"])
    assert (system.line(), system.read(CONFIG)) == (["quiet", "iommu=pt"], menu("quiet"))


def test_a_conflict_in_the_fallback_names_grub_cfg(tmp_path):
    system = Fallback(tmp_path)
    system.write(CONFIG, menu("isolcpus=1"))
    with pytest.raises(EpycError, match=f"conflicts with isolcpus=1 in {CONFIG}, and"):
        system.apply(["isolcpus=2"])
