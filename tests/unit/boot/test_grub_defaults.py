# SPDX-License-Identifier: GPL-3.0-or-later
"""/etc/default/grub and its drop-ins as people write them. A real shell says what they mean."""

import random
import shlex

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.detect import detect
from ansible_collections.ccx.epyc.plugins.module_utils.boot.shell import Shell
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.loaders import DEFAULTS, Debian, Rhel9, Suse, grubenv

OURS = ["iommu=pt", 'acpi_osi="Windows 2020"']
FORMS = {
    "only the first variable": 'GRUB_CMDLINE_LINUX="a splash b"\n',
    "neither variable": "GRUB_TIMEOUT=5",
    "empty file": "",
    "empty values": "GRUB_CMDLINE_LINUX=\nGRUB_CMDLINE_LINUX_DEFAULT=''\n",
    "single quotes": "GRUB_CMDLINE_LINUX='a'\nGRUB_CMDLINE_LINUX_DEFAULT='splash b=\"c  d\"'\n",
    "no quotes": "GRUB_CMDLINE_LINUX=splash\nGRUB_CMDLINE_LINUX_DEFAULT=quiet\n",
    "escaped quotes": 'GRUB_CMDLINE_LINUX_DEFAULT="splash a=\\"b splash c\\""\n',
    "ends in an escaped quote": 'GRUB_CMDLINE_LINUX_DEFAULT=a=\\"b\\"\n',
    "GRUB's own single quotes": "GRUB_CMDLINE_LINUX_DEFAULT=\"a='b splash c' splash\"\n",
    "appended to": 'GRUB_CMDLINE_LINUX="a splash"\nGRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX x"\n',
    "another variable": 'X="a splash"\nGRUB_CMDLINE_LINUX_DEFAULT="b ${X}"\n',
    "tuned's line": 'GRUB_CMDLINE_LINUX_DEFAULT="a splash"\n'
    'GRUB_CMDLINE_LINUX_DEFAULT="${GRUB_CMDLINE_LINUX_DEFAULT:+$GRUB_CMDLINE_LINUX_DEFAULT }b"\n',
    "continued line": 'GRUB_CMDLINE_LINUX_DEFAULT="a \\\n  splash \\\n  b"\n',
    "several lines": 'GRUB_CMDLINE_LINUX_DEFAULT="a\n  splash\n  b"\n',
    "no final newline": 'GRUB_CMDLINE_LINUX_DEFAULT="a splash"',
    "comments": '# don\'t\n#GRUB_CMDLINE_LINUX="old\n  export GRUB_CMDLINE_LINUX_DEFAULT="a splash" # it\'s "new\n',
    "two on a line": 'GRUB_CMDLINE_LINUX="a"; GRUB_CMDLINE_LINUX_DEFAULT="b splash" GRUB_TIMEOUT=1\n',
    "a command's output": 'GRUB_CMDLINE_LINUX_DEFAULT="$(echo "a" | sed \'s,),,\')"\nGRUB_CMDLINE_LINUX=`echo b`\n',
    "a condition": 'GRUB_CMDLINE_LINUX_DEFAULT="iommu=soft"\nif true; then\n  GRUB_CMDLINE_LINUX_DEFAULT="b"\nfi\n',
    "Latin-1": '# caf\udce9\nGRUB_CMDLINE_LINUX_DEFAULT="a splash"\n',
}
BROKEN = {
    'A=1\nGRUB_CMDLINE_LINUX="quiet\n': 2,
    'A=1\nGRUB_CMDLINE_LINUX="quiet\nGRUB_DISABLE_RECOVERY="true"\nB="c"\n': 2,
    "GRUB_CMDLINE_LINUX='quiet\"\n": 1,
    'A=1\n\nGRUB_CMDLINE_LINUX="a" b=c quiet\n': 3,
    "GRUB_CMDLINE_LINUX=quiet splash\n": 1,
    "A=1\nGRUB_DISTRIBUTOR=`lsb_release\n": 2,
    'A=1\nGRUB_DISTRIBUTOR="$(cat x"\n': 2,
    "A=" + '"${a:-' * 500: 1,
}


def with_defaults(kind, root, text):
    system = kind(root)
    system.write(DEFAULTS, text)
    if kind is not Rhel9:
        system.generate()
    return system


def meaning(system):
    return shlex.split(" ".join(system.shell_variables(system.path(DEFAULTS))))


@pytest.mark.parametrize("kind", [Debian, Suse])
@pytest.mark.parametrize("form", FORMS)
def test_everything_in_the_file_survives(kind, form, tmp_path):
    system = with_defaults(kind, tmp_path, FORMS[form])
    before, theirs = system.files(), system.line()
    system.apply(OURS, ["splash"])
    assert system.line() == [arg for arg in theirs if arg != "splash"] + ["iommu=pt", "acpi_osi=Windows 2020"]
    assert not system.apply(OURS, ["splash"])["changed"]
    system.revert()
    assert system.files() == before


@pytest.mark.parametrize("form", FORMS)
def test_our_marks_come_out_of_a_file_that_was_edited_since(form, tmp_path):
    system = with_defaults(Suse, tmp_path, FORMS[form])
    theirs = system.line()
    system.apply(OURS, ["splash"])
    system.write(DEFAULTS, f"GRUB_TIMEOUT=9\n{system.read(DEFAULTS)}")
    system.revert()
    assert system.line() == theirs
    assert system.read(DEFAULTS).startswith("GRUB_TIMEOUT=9\n")


@pytest.mark.parametrize("kind", [Debian, Suse, Rhel9])
@pytest.mark.parametrize("text", BROKEN, ids=range(len(BROKEN)))
def test_a_broken_quote_is_refused_with_its_file_and_line(kind, text, tmp_path):
    system = kind(tmp_path)
    system.write(DEFAULTS, text)
    before = system.files()
    with pytest.raises(EpycError, match=f"/etc/default/grub, line {BROKEN[text]}: "):
        system.apply(OURS)
    assert system.files() == before


@pytest.mark.parametrize("kind", [Debian, Suse])
@pytest.mark.parametrize(
    ("value", "cause"),
    [("ds=nocloud;s=x", "does not reach"), ("quiet #old", "does not reach"), ('a=\\"b', '" is never closed')],
)
def test_a_value_that_would_swallow_our_arguments_is_refused(kind, value, cause, tmp_path):
    system = kind(tmp_path)
    system.write(DEFAULTS, f'GRUB_CMDLINE_LINUX_DEFAULT="{value}"\n')
    with pytest.raises(EpycError, match=cause) as refusal:
        system.apply(OURS, check=True)
    assert DEFAULTS in str(refusal.value)


@pytest.mark.parametrize("kind", [Debian, Suse, Rhel9])
def test_ours_go_before_a_double_dash_in_either_variable(kind, tmp_path):
    for index, text in enumerate(['GRUB_CMDLINE_LINUX="a -- b"\n', 'GRUB_CMDLINE_LINUX_DEFAULT="a -- b"\n']):
        system = with_defaults(kind, tmp_path / str(index), text)
        system.apply(["iommu=pt"])
        found = meaning(system) if kind is Rhel9 else system.line()
        assert found.index("iommu=pt") < found.index("--")


@pytest.mark.parametrize("name", ["50-cloudimg-settings.cfg", "provider.cfg", "zz-a.cfg"])
def test_a_drop_in_that_resets_the_variable_does_not_lose_ours(name, tmp_path):
    system = Debian(tmp_path)
    system.write(f"/etc/default/grub.d/{name}", 'GRUB_CMDLINE_LINUX_DEFAULT="console=ttyS0"\n')
    system.apply(["iommu=pt"])
    assert system.line() == ["console=ttyS0", "iommu=pt"]


def test_a_conflict_names_the_drop_in_that_has_it(tmp_path):
    system = Debian(tmp_path)
    system.write("/etc/default/grub.d/dpdk.cfg", 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX isolcpus=1"\n')
    with pytest.raises(EpycError, match=r"conflicts with isolcpus=1 in /etc/default/grub\.d/dpdk\.cfg"):
        system.apply(["isolcpus=2-3"], check=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('GRUB_CMDLINE_LINUX_DEFAULT="quiet"\n', r"does not reach the line; see /etc/default/grub\.d/zzz\.cfg"),
        ('true && GRUB_CMDLINE_LINUX_DEFAULT="quiet"\n', "after `update-grub`.*are as they were"),
    ],
    ids=["foreseen", "read back"],
)
def test_a_drop_in_after_ours_that_resets_the_variable_fails_the_run(text, message, tmp_path):
    system = Debian(tmp_path)
    system.write("/etc/default/grub.d/zzz.cfg", text)
    before = system.files("etc", "boot")
    with pytest.raises(EpycError, match=message):
        system.apply(["iommu=pt"])
    assert system.files("etc", "boot") == before


def test_the_drop_in_follows_later_edits_without_another_run(tmp_path):
    system = Debian(tmp_path, "quiet splash")
    system.apply(["iommu=pt"], ["splash", "mem_encrypt"])
    system.write(DEFAULTS, 'GRUB_CMDLINE_LINUX="mem-encrypt=on a"\nGRUB_CMDLINE_LINUX_DEFAULT="splash b splashy"\n')
    system.generate()
    assert system.line() == ["a", "b", "splashy", "iommu=pt"]


def test_the_variables_that_replace_dom0s_line_get_the_arguments_too(tmp_path):
    system = Debian(tmp_path)
    system.write("/etc/default/grub.d/xen.cfg", 'GRUB_CMDLINE_LINUX_XEN_REPLACE_DEFAULT="console=hvc0"\n')
    system.apply(["iommu=pt"])
    system.write("/dom0", 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX_XEN_REPLACE_DEFAULT"')
    assert system.shell_variables(*system.sourced(), system.path("/dom0")) == [
        "console=hvc0 iommu=pt",
        "quiet iommu=pt",
    ]


def test_a_default_entry_written_by_hand_is_refused(tmp_path):
    system = Debian(tmp_path)
    custom = "### BEGIN /etc/grub.d/40_custom ###\nmenuentry 'Mine' {\n\tlinux /vmlinuz root=/dev/vda2\n}\n"
    system.write(system.config, f'set default="${{saved_entry}}"\n{system.read(system.config)}{custom}')
    assert system.apply(["iommu=pt"], check=True)["changed"]
    system.write("/boot/grub/grubenv", "# GRUB Environment Block\nsaved_entry=Mine\n####")
    with pytest.raises(EpycError, match=r"'Mine', comes from /etc/grub\.d/40_custom"):
        system.apply(["iommu=pt"], check=True)


@pytest.mark.parametrize("kind", [Debian, Suse])
def test_windows_line_ends_and_a_byte_order_mark_are_kept(kind, tmp_path):
    system = kind(tmp_path)
    text = '\ufeff# Mine\r\nGRUB_CMDLINE_LINUX_DEFAULT="quiet"\r\nGRUB_TIMEOUT=5\r\n'
    system.write(DEFAULTS, text)
    result = system.apply(["iommu=pt"], host=Sysroot(str(tmp_path)))
    assert result["diff"][0]["after"] == "root=/dev/vda2 ro quiet iommu=pt\n"
    assert system.read(DEFAULTS) == (text if kind is Debian else text.replace("quiet", "quiet iommu=pt"))


@pytest.mark.parametrize("seed", range(40))
def test_variables_are_read_as_a_shell_reads_them(seed, tmp_path):
    rng = random.Random(seed)
    names = ["GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT", "X"]
    inside = [
        "a",
        " ",
        "b=c",
        '\\"',
        "\\$",
        "\\\\",
        "\\n",
        "'",
        "#",
        ";",
        "\\\n",
        "${X}",
        "${X:-d e}",
        "${X:+$X }",
        "(f)",
    ]
    bare = ["g", "\\ ", "\\'", "'h \"$i\\ '", "${GRUB_CMDLINE_LINUX}", "${X-j}", "k#", "''"]

    def part():
        return rng.choice(bare) if rng.random() < 0.4 else '"{}"'.format("".join(rng.choices(inside, k=4)))

    ends = ["\n", "; ", " # it's\n", "\n\n", "\nunset X\n"]
    text = "".join(f"{rng.choice(names)}={''.join(part() for _ in range(3))}{rng.choice(ends)}" for _ in range(6))
    system = Suse(tmp_path)
    system.write(DEFAULTS, text)
    shell = Shell().source(DEFAULTS, text)
    assert [shell.text(name) for name in names[:2]] == system.shell_variables(system.path(DEFAULTS))


@pytest.mark.parametrize("choice", ["2", "gnulinux-5.14.0-70-advanced", "Linux 5.14.0-70 (advanced)", "${saved_entry}"])
def test_the_default_entry_is_the_one_that_an_ordinary_boot_takes(choice, tmp_path):
    system = Debian(tmp_path)
    header = f'if [ "${{next_entry}}" ] ; then\n   set default="${{next_entry}}"\nelse\n   set default="{choice}"\nfi\n'
    system.write(system.config, header + system.read(system.config))
    system.write("/boot/grub/grubenv", grubenv(saved_entry="2", next_entry="0"))
    assert detect(system.host()).default_entry().kernel == "/vmlinuz-5.14.0-70"
