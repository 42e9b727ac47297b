# SPDX-License-Identifier: GPL-3.0-or-later
"""Our two entries are the default entry's own words, edited, and never take its place."""

import random
import re
import subprocess
import sys

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot import own_words
from ansible_collections.ccx.epyc.plugins.module_utils.boot.line import Edit
from ansible_collections.ccx.epyc.plugins.module_utils.boot.loader import Entry, Line
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support import loaders
from tests.support.menus import TRIAL, arm, equipped

DEFAULTS = "/etc/default/grub"
CONDITIONAL = 'if [ -d / ]; then\n  GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {}"\nfi\n'


def words(system, name):
    text = system.entry_text(f"a-epyc-{name}")
    return re.search(r"(?m)^(?:\s+linux\s+\S+|options)\s+(.*)", text)[1].split()


@pytest.mark.parametrize("kind", [loaders.Debian, loaders.Suse])
def test_an_argument_that_is_set_under_a_condition_is_in_both(kind, tmp_path):
    system = equipped(kind, tmp_path)
    system.write(DEFAULTS, system.read(DEFAULTS) + CONDITIONAL.format("net.ifnames=0"))
    system.generate()
    old = system.menu()[0].split()
    assert "net.ifnames=0" in old
    system.apply(["nosmt"])
    new = system.menu()[0].split()
    assert words(system, "good") == old
    arm(system)
    assert words(system, "trial") == [*new, *TRIAL.split()]


def test_a_conflict_with_such_an_argument_is_refused_before_any_write(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.write(DEFAULTS, system.read(DEFAULTS) + CONDITIONAL.format("isolcpus=6-7"))
    system.generate()
    with pytest.raises(EpycError, match="conflicts with isolcpus=6-7"):
        system.apply(["isolcpus=2-3"], check=True)
    system.apply(["isolcpus=2-3"], ["isolcpus=6-7"])
    assert system.line() == ["quiet", "isolcpus=2-3"]


def with_tuned(tmp_path, params):
    system = equipped(loaders.Debian, tmp_path)
    system.write(DEFAULTS, system.read(DEFAULTS) + 'GRUB_CMDLINE_LINUX_DEFAULT="quiet \\$tuned_params"\n')
    write = system.write
    header = f'### BEGIN /etc/grub.d/00_tuned ###\nset tuned_params="{params}"\n'
    system.write = lambda path, text: write(path, header + text if path == system.config else text)
    system.generate()
    return system


def test_tuneds_variable_stays_in_both(tmp_path):
    system = with_tuned(tmp_path, "skew_tick=1")
    system.apply(["nosmt"])
    assert words(system, "good")[-2:] == ["quiet", "$tuned_params"]
    arm(system)
    assert words(system, "trial")[-5:-2] == ["quiet", "$tuned_params", "nosmt"]


def test_a_conflict_with_what_tuned_sets_in_the_menu_is_refused(tmp_path):
    system = with_tuned(tmp_path, "isolcpus=6-7 hugepagesz=2M hugepages=100")
    with pytest.raises(EpycError, match=r"(?s)isolcpus=6-7 in \S+grub.cfg \(`set tuned_params`\).*hugepages=100"):
        system.apply(["isolcpus=domain,2-7", "hugepagesz=2M", "hugepages=0:32,1:32"], check=True)


def test_only_the_trial_gets_an_edit_that_the_generator_has_not_seen(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.write(DEFAULTS, system.read(DEFAULTS) + 'GRUB_CMDLINE_LINUX="untried"\n')
    system.apply(["nosmt"])
    assert "untried" not in words(system, "good")
    arm(system)
    assert "untried" in words(system, "trial")


def test_seeded_edits_keep_every_foreign_word_in_its_order():
    for seed in range(500):
        rng = random.Random(seed)
        foreign = [f"f{number}" for number in range(rng.randint(0, 6))]
        known = [word for word in foreign if rng.random() < 0.6]
        ours = ["a=1", "b", "size=1G", "count=2", "size=2M", "count=8"]
        old, new = (tuple(word for word in ours if rng.random() < 0.5) for _ in range(2))
        gone = tuple(word for word in foreign if rng.random() < 0.2)
        tail = rng.choice([[], ["--", "single"]])
        goal = Line("", [*(word for word in known if word not in gone), *new, *tail])
        entry, now = Entry("", [*foreign, *old, *tail]), Line("", [*known, *old, *tail])
        found = own_words.edited(entry, now, goal, Edit(old), Edit(new, gone))
        assert found == [*(word for word in foreign if word not in gone), *new, *tail], seed


@pytest.mark.parametrize("machine", ["0" * 32, "1b" * 16, "a0" * 16, "f" * 32])
def test_ours_come_last_for_the_grubby_that_sorts_by_version(tmp_path, machine):
    system = equipped(loaders.Rhel9, tmp_path)
    system.apply(["nosmt"])
    names = [path.stem.replace(loaders.MACHINE, machine) for path in system.path(system.folder).iterdir()]
    done = subprocess.run(["sort", "-Vr"], input="\n".join(names), capture_output=True, text=True, check=True)
    assert [index for index, name in enumerate(done.stdout.split()) if "epyc" in name] == [len(names) - 1]


@pytest.mark.parametrize("rebooted", [False, True])
def test_the_entry_of_release_1_0_gets_its_new_name(tmp_path, rebooted):
    system = equipped(loaders.Rhel9, tmp_path)
    system.apply(["nosmt"])
    folder = system.path(system.folder)
    (folder / "~a-epyc-good.conf").rename(folder / "a-epyc-good.conf")
    if rebooted:
        system.reboot()
    system.apply(["nosmt"])
    assert [path.name for path in folder.glob("*epyc*")] == ["~a-epyc-good.conf"]


@pytest.mark.parametrize("rebooted", [False, True])
def test_verify_says_when_a_tool_has_given_the_last_good_entry_the_new_line(tmp_path, rebooted):
    system = equipped(loaders.Rhel9, tmp_path)
    system.apply(["nosmt"])
    if rebooted:
        system.reboot()
    path = f"{system.folder}/~a-epyc-good.conf"
    kept = system.read(path)
    system.write(path, kept.replace("quiet", "quiet nosmt"))
    assert system.verify(["nosmt"])["boot menu"]["status"] == "drift"
    system.apply(["nosmt"])
    assert system.read(path) == kept


def test_the_last_good_entry_moves_to_the_new_kernel_once_its_own_is_removed(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.apply(["nosmt"])
    system.reboot()
    system.path(f"/boot/vmlinuz-{system.kernels.pop()}").unlink()
    system.add_kernel("6.12.0-1")
    system.apply(["nosmt"])
    assert "vmlinuz-6.12.0-1" in system.entry_text("a-epyc-good")
    assert "nosmt" not in words(system, "good")


def test_the_removal_of_its_kernel_moves_it_with_no_run_of_ours(tmp_path):
    system = equipped(loaders.Debian, tmp_path)
    system.write("/etc/kernel/postrm.d/zz-update-grub", "")
    system.apply(["nosmt"])
    system.path(f"/boot/vmlinuz-{system.kernels.pop()}").unlink()
    system.add_kernel("6.12.0-1")
    hook = system.path("/etc/kernel/postrm.d/zz-zz-epyc")
    python, *options, program, command = hook.read_text().splitlines()[2].split()[:-1]
    subprocess.run([sys.executable, *options, system.path(program), command, tmp_path], check=True)
    assert "python" in python
    assert "vmlinuz-6.12.0-1" in system.entry_text("a-epyc-good")
    assert "nosmt" not in words(system, "good")
    system.apply([])
    assert not (hook.exists() or system.path(program).exists())


def test_with_a_number_for_the_default_the_trial_boots_that_kernel(tmp_path):
    system = equipped(loaders.Rhel9, tmp_path)
    config = '### BEGIN /etc/grub.d/00_header ###\n   set default="${next_entry}"\n   set default="1"\nblscfg\n'
    system.write("/boot/grub2/grub.cfg", config)
    system.apply(["nosmt"])
    arm(system)
    assert f"linux /vmlinuz-{loaders.KERNELS[-2]}\n" in system.entry_text("a-epyc-trial")


def test_the_menu_that_an_earlier_distribution_left_on_the_efi_partition_is_passed_over(tmp_path):
    system = equipped(loaders.Rhel9, tmp_path)
    system.write("/sys/firmware/efi/runtime", "")
    system.write("/boot/efi/EFI/centos/grub.cfg", "### BEGIN /etc/grub.d/10_linux ###\nmenuentry 'Old' {\n}\n")
    system.path("/etc/grub2-efi.cfg").symlink_to("../boot/grub2/grub.cfg")
    system.apply(["nosmt"])
    assert system.line() == ["quiet", "nosmt"]
    assert arm(system)["armed"]
