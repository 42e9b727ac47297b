# SPDX-License-Identifier: GPL-3.0-or-later
"""What holds for every boot loader."""

import random
import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.loaders import FILE_SYSTEMS, SYSTEMS, Debian, Ostree, Rhel8

every_system = pytest.mark.parametrize("kind", SYSTEMS)
with_files = pytest.mark.parametrize("kind", FILE_SYSTEMS)
PAGES = ["hugepagesz=1G", "hugepages=32", "hugepagesz=2M", "hugepages=1024"]
FOREIGN = [
    *("quiet", "rhgb", "rhgb", "splash", "console=tty0", "console=ttyS0,115200n8", "rd.lvm.lv=vg/root", "iommu=soft"),
    *("crashkernel=1G-4G:192M,4G-:256M", 'dyndbg="file a.c +p"', "mitigations=auto", "net.ifnames=0", "no-kvmclock"),
]
OURS = [
    *(["mitigations=off"], ["iommu=pt"], ["quiet"], ["console=ttyS1"], ['acpi_osi="Windows 2020"'], ["nosmt"]),
    *(["isolcpus=managed_irq,4-63"], PAGES, ["vfio-pci.ids=10de:20b5,10de:1af1"], ["acpi_rev_override=!"]),
]
UNWANTED = ["splash", "rhgb", "net.ifnames=0", "crashkernel", "no_kvmclock", "dyndbg", "console=tty0"]


def unquoted(args):
    return shlex.split(" ".join(args))


def draw(rng):
    add = [arg for group in rng.sample(OURS, rng.randint(1, 5)) for arg in group]
    return add, rng.sample(UNWANTED, rng.randint(0, 2))


def is_unwanted(arg, patterns):
    return arg in patterns or arg.split("=")[0].replace("-", "_") in patterns


@every_system
@pytest.mark.parametrize("seed", range(8))
def test_foreign_arguments_survive_twice_equals_once_and_removing_restores(kind, seed, tmp_path):
    rng = random.Random(seed)
    foreign = rng.sample(FOREIGN, rng.randint(0, 9))
    for_init = ["--", "splash", "3"] if seed % 4 == 0 and kind is not Ostree else []
    system = kind(tmp_path, " ".join(foreign + for_init))
    before, rescue = system.files(), system.rescue()
    for add, remove in (draw(rng), draw(rng)):
        system.apply(add, remove)
        kept = [arg for arg in unquoted(foreign) if not is_unwanted(arg, remove)]
        ours = [arg for arg in unquoted(add) if arg not in kept]
        if kind is Ostree:
            # The tool can only append, so an argument that comes back does so at the end.
            assert sorted(system.line()) == sorted(kept + ours)
        else:
            assert system.line() == kept + ours + for_init
        assert system.rescue() == rescue
        once = system.files()
        assert not system.apply(add, remove)["changed"]
        assert system.files() == once
    assert system.revert()["summary"]["pending"] == {}
    if kind is Ostree:
        assert sorted(system.line()) == sorted(unquoted(foreign))
    else:
        assert system.files() == before


@pytest.mark.parametrize("seed", range(6))
def test_ostree_keeps_the_order_of_arguments_that_it_does_not_take_away(seed, tmp_path):
    rng = random.Random(seed)
    foreign = rng.sample(FOREIGN, 9)
    system = Ostree(tmp_path, " ".join(foreign))
    for add, _ in (draw(rng), draw(rng)):
        system.apply(add)
        assert system.line()[:9] == unquoted(foreign)
    system.revert()
    assert system.line() == unquoted(foreign)


@with_files
@pytest.mark.parametrize("seed", range(2))
def test_on_a_sysroot_the_sources_change_once_and_come_back(kind, seed, tmp_path):
    rng = random.Random(seed)
    system = kind(tmp_path, " ".join(rng.sample(FOREIGN, 6)))
    before, (add, remove) = system.files(), draw(rng)
    add.append("idle=poll")
    result = system.apply(add, remove, host=Sysroot(str(tmp_path)))
    assert result["changed"]
    assert [command.split()[0] for command in result["not_run"]] == list(kind.programs[:1])
    assert not system.apply(add, remove, host=Sysroot(str(tmp_path)))["changed"]
    outcomes = system.verify(add, remove, host=Sysroot(str(tmp_path)))
    assert {outcome["status"] for outcome in outcomes.values()} <= {"ok", "pending_reboot"}
    system.revert(host=Sysroot(str(tmp_path)))
    assert system.files() == before


@every_system
def test_each_count_follows_its_page_size_and_order_matters(kind, tmp_path):
    system = kind(tmp_path)
    system.apply(PAGES)
    assert system.line() == ["quiet", *PAGES]
    system.reboot()
    swapped = ["hugepagesz=1G", "hugepages=1024", "hugepagesz=2M", "hugepages=32"]
    result = system.apply(swapped)
    assert result["changed"]
    assert list(result["summary"]["pending"]) == ["hugepages"]
    assert system.line() == ["quiet", *swapped]


@every_system
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("hugepagesz=1G hugepages=4", PAGES),
        ("hugepagesz=1024M hugepages=4", PAGES),
        ("hugepages=64", PAGES),
        ("hugepages=512", ["default_hugepagesz=1G"]),
        ("default_hugepagesz=2M", ["default_hugepagesz=1G", *PAGES]),
        ("isolcpus=2-3", ["isolcpus=domain,4-7"]),
        ("nohz-full=2-3", ["nohz_full=4-7"]),
        ("isolcpus=nohz,domain,2-3", ["nohz_full=4-7"]),
    ],
)
def test_an_earlier_argument_that_would_win_is_refused_until_it_is_taken_away(kind, theirs, ours, tmp_path):
    system = kind(tmp_path, f"quiet {theirs}")
    before = system.files()
    with pytest.raises(EpycError, match=rf"conflicts with {theirs} in (/etc/|/boot/|the output).*kernel_args_absent"):
        system.apply(ours)
    assert system.files() == before
    system.apply(ours, theirs.split())
    assert system.line() == ["quiet", *ours]
    assert not system.apply(ours, theirs.split())["changed"]


@every_system
def test_a_foreign_pool_of_another_size_stays(kind, tmp_path):
    system = kind(tmp_path, "hugepagesz=2M hugepages=8")
    system.apply(["hugepagesz=1G", "hugepages=8"])
    assert system.line() == ["hugepagesz=2M", "hugepages=8", "hugepagesz=1G", "hugepages=8"]
    system.operator_adds("nomodeset")
    system.revert()
    assert sorted(system.line()) == ["hugepages=8", "hugepagesz=2M", "nomodeset"]
    assert system.line().index("hugepages=8") > system.line().index("hugepagesz=2M")


@with_files
def test_an_untidy_line_is_kept_and_settles(kind, tmp_path):
    line = 'rhgb quiet console=tty0 rhgb quiet console=ttyS0 acpi_osi="Windows 2020" -- emergency'
    system = kind(tmp_path, line)
    system.apply(["iommu=pt"])
    assert system.line() == shlex.split(line.replace(" -- ", " iommu=pt -- "))
    system.reboot()
    result = system.apply(["iommu=pt"])
    assert (result["changed"], result["summary"]["pending"]) == (False, {})


@every_system
@pytest.mark.parametrize("reboots_first", [False, True])
def test_a_kernel_installed_later_gets_the_arguments_and_loses_them_on_revert(kind, reboots_first, tmp_path):
    system = kind(tmp_path, "splash quiet")
    system.apply(["iommu=pt"], ["splash"])
    if reboots_first:
        system.reboot()
    system.add_kernel("6.12.0-1")
    assert system.line() == ["quiet", "iommu=pt"]
    assert not system.apply(["iommu=pt"], ["splash"])["changed"]
    system.revert()
    assert system.line() == (["quiet", "splash"] if kind is Ostree else ["splash", "quiet"])


@with_files
@pytest.mark.parametrize("runs_again", [False, True])
def test_revert_keeps_what_others_added_since(kind, runs_again, tmp_path):
    system = kind(tmp_path, "console=tty0 splash quiet")
    system.apply(["iommu=pt", *PAGES], ["splash"])
    system.operator_adds("nomodeset")
    if runs_again:
        edited = system.lines()
        system.apply(["iommu=pt", *PAGES], ["splash"])
        assert system.lines() == edited
    system.revert()
    assert system.line() == ["console=tty0", "splash", "quiet", "nomodeset"]
    assert not [path for path, text in system.files("etc", "boot").items() if text and b"iommu" in text]


def test_revert_finds_our_arguments_where_grubby_has_spelt_out_kernelopts(tmp_path):
    system = Rhel8(tmp_path, "splash quiet")
    system.apply(["iommu=pt"], ["splash"])
    system.operator_adds_to(system.kernels[0], "nokaslr")
    system.revert()
    assert system.lines() == [["splash", "quiet"], ["splash", "quiet", "nokaslr"]]


@with_files
def test_a_later_argument_that_overrides_ours_is_outdone_again(kind, tmp_path):
    system = kind(tmp_path)
    system.apply(["iommu=pt"])
    system.operator_adds("iommu=soft")
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=soft", "iommu=pt"]
    system.revert()
    assert system.line() == ["quiet", "iommu=soft"]


@every_system
def test_a_line_that_would_not_fit_is_refused_before_writing(kind, tmp_path):
    system = kind(tmp_path, "quiet " + "x" * 400)
    before = system.files()
    cpus = ",".join(map(str, range(4, 440, 2)))
    with pytest.raises(EpycError, match="holds 1024" if kind is Rhel8 else "holds 2047"):
        system.apply([f"nohz_full={cpus}", f"rcu_nocbs={cpus}"])
    assert system.files() == before


@pytest.mark.parametrize("arg", ["a=$(id)", "a=`id`", "a;b", "a\nb", "a='b'", 'a="$b"', "a=b\\", "a|b", "#a", "--"])
def test_the_host_refuses_an_argument_that_a_script_could_act_on(arg, tmp_path):
    system = Debian(tmp_path)
    before = system.files()
    with pytest.raises(EpycError, match="not a kernel argument that can be written"):
        system.apply([arg])
    assert system.files() == before


@every_system
def test_check_mode_shows_the_change_and_writes_nothing(kind, tmp_path):
    system = kind(tmp_path)
    before = system.files()
    result = system.apply(["iommu=pt"], ["quiet"], check=True)
    assert result["changed"]
    assert set(result["summary"]["pending"]) == {"iommu", "quiet"}
    assert (result["diff"][0]["before"].split()[-1], result["diff"][0]["after"].split()[-1]) == ("quiet", "iommu=pt")
    assert system.files() == before


@every_system
def test_verify_names_an_argument_that_the_next_boot_has_lost(kind, tmp_path):
    system = kind(tmp_path)
    system.apply(["iommu=pt", "idle=poll"])
    system.reboot()
    assert {outcome["status"] for outcome in system.verify(["iommu=pt", "idle=poll"]).values()} == {"ok"}
    for path, text in system.files().items():
        if text and not path.startswith(("/etc", "/var", "/proc")):
            system.write(path, text.replace(b" iommu=pt", b""))
    outcomes = system.verify(["iommu=pt", "idle=poll"])
    assert (outcomes["iommu"]["status"], outcomes["idle"]["status"]) == ("drift", "ok")
    assert "next boot" in outcomes["iommu"]["detail"]
    assert system.apply(["iommu=pt", "idle=poll"])["changed"]
    assert sorted(system.line()) == ["idle=poll", "iommu=pt", "quiet"]
