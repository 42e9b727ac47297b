# SPDX-License-Identifier: GPL-3.0-or-later
"""A refusal of the command line gives all its causes, each once."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.loaders import DEFAULTS, KERNELS, SYSTEMS, Debian, Live, Rhel8, Rhel9, grubenv
from tests.support.site import Site

THEIRS = "isolcpus=3 nohz_full=3"
OURS = ["nohz_full=2-7", "rcu_nocbs=2-7", "isolcpus=managed_irq,2-7"]


def causes(system, *edit, **options):
    before = system.files()
    with pytest.raises(EpycError) as caught:
        system.apply(*edit, **options)
    assert system.files() == before
    return str(caught.value).splitlines()


def assert_causes(found, *phrases):
    assert len(found) == len(phrases), found
    for cause, phrase in zip(found, phrases, strict=True):
        assert phrase in cause


@pytest.mark.parametrize("kind", SYSTEMS)
@pytest.mark.parametrize("check", [True, False])
def test_two_conflicts_are_two_lines(kind, check, tmp_path):
    found = causes(kind(tmp_path, THEIRS), OURS, check=check)
    assert_causes(found, "nohz_full=2-7 conflicts with nohz_full=3", "managed_irq,2-7 conflicts with isolcpus=3")


def test_latency_beside_foreign_isolation(simulated):
    site = Site(simulated())
    site.write(DEFAULTS, f'GRUB_CMDLINE_LINUX="{THEIRS}"\n')
    with pytest.raises(EpycError) as caught:
        site.role("kernel_cmdline", profile="latency")
    assert_causes(str(caught.value).splitlines(), "with nohz_full=3 in", "with isolcpus=3 in")


def test_a_cause_names_every_file_that_has_it(tmp_path):
    system = Rhel9(tmp_path, "isolcpus=3")
    [cause] = causes(system, OURS)
    assert [cause.count(path) for path in (DEFAULTS, *map(system.entry, KERNELS))] == [1, 1, 1]


def test_causes_of_different_kinds_come_together(tmp_path):
    class ReadOnlyBoot(Live):
        def is_read_only(self, path):
            return path.startswith("/boot")

    system = Debian(tmp_path, "isolcpus=3")
    own = "### BEGIN /etc/grub.d/09_own ###\nmenuentry 'Own' {\n\tlinux /vmlinuz\n}\n"
    system.write(system.config, own + system.read(system.config))
    system.write("/etc/default/grub.d/zzz.cfg", 'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT splash"\n')
    system.path("/usr/sbin/update-grub").unlink()
    found = causes(system, [*OURS, "x=" + "y" * 2000], ["splash"], host=ReadOnlyBoot(system))
    assert_causes(
        found,
        "default entry, 'Own'",
        "the kernel's holds 2047",
        "splash is still on the line, from /etc/default/grub.d/zzz.cfg",
        "conflicts with isolcpus=3",
        "/boot/grub/grub.cfg is on a read-only file system",
        "update-grub is not installed",
    )


def test_what_follows_from_a_cause_is_no_further_cause(tmp_path):
    system = Debian(tmp_path / "cut short", "ds=nocloud;s=x")
    assert_causes(causes(system, OURS), f"{' '.join(OURS)} does not reach the line")
    system = Debian(tmp_path / "put back")
    system.write("/etc/default/grub.d/zzz.cfg", 'GRUB_CMDLINE_LINUX="isolcpus=3"\n')
    assert_causes(causes(system, OURS, ["isolcpus"]), "isolcpus=3 is still on the line")
    system = Rhel8(tmp_path / "no kernelopts")
    system.write(system.environment, grubenv())
    assert_causes(causes(system, OURS), "the entries use $kernelopts")
